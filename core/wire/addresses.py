"""The address guard: where a webhook may be sent."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from agentcron.core.wire.urls import Url, parse_url, url_refused

# A table, because `is_global` passes several of these and differs between Python versions.
_NOT_PUBLIC = tuple(
    ip_network(network)
    for network in (
        "0.0.0.0/8",  # this host
        "10.0.0.0/8",  # private
        "100.64.0.0/10",  # carrier-grade NAT
        "127.0.0.0/8",  # loopback
        "168.63.129.16/32",  # Azure's platform services
        "169.254.0.0/16",  # link-local, and cloud metadata
        "172.16.0.0/12",  # private
        "192.0.0.0/24",  # protocol assignments
        "192.0.2.0/24",  # documentation
        "192.88.99.0/24",  # 6to4 relays
        "192.168.0.0/16",  # private
        "198.18.0.0/15",  # benchmarking
        "198.51.100.0/24",  # documentation
        "203.0.113.0/24",  # documentation
        "224.0.0.0/3",  # multicast, reserved and broadcast
        "::/3",  # this and the next two: all that is not global unicast
        "4000::/2",
        "8000::/1",
        "2001::/23",  # protocol assignments, with Teredo
        "2001:db8::/32",  # documentation
        "2002::/16",  # 6to4
        "3fff::/20",  # documentation
    )
)
_CARRIERS_OF_IPV4 = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))
_LOOPBACK = ("127.0.0.1", "::1")


class AddressGuard:
    """Allows https to public addresses, and http or https to those in `allow_networks`."""

    def __init__(self, allow_networks: Sequence[IPv4Network | IPv6Network] = ()) -> None:
        self._allow_networks = tuple(allow_networks)

    @property
    def allows_private(self) -> bool:
        return bool(self._allow_networks)

    def allows(self, address: str, scheme: str) -> bool:
        """Whether a connection may be made to this IP address. Anything else is refused."""
        destination = _destination(address)
        if destination is None:
            return False
        if any(destination in network for network in self._allow_networks):
            return True
        return scheme == "https" and not any(destination in network for network in _NOT_PUBLIC)

    def check_url(self, url: str) -> Url:
        """Refuse what is sure to be refused when sent to. Other names wait for their lookup."""
        target = parse_url(url)
        addresses = _addresses_known_without_dns(target)
        if any(self.allows(address, target.scheme) for address in addresses):
            return target
        if addresses and not self.allows(addresses[0], "https"):
            raise url_refused(
                "private_address",
                f"{target.host} is not a public address. Use a public https URL, or add "
                f"{ip_network(str(_destination(addresses[0])))} to the server's "
                "AGENTCRON_ALLOW_NETWORKS.",
            )
        if target.scheme == "http" and (addresses or not self._allow_networks):
            raise url_refused(
                "https_required",
                "Use an https URL. Plain http goes only to the networks in the server's "
                "AGENTCRON_ALLOW_NETWORKS.",
            )
        return target


ANY_ADDRESS = AddressGuard([ip_network("0.0.0.0/0"), ip_network("::/0")])
"""For an address that the operator has declared, and no job can change."""


def _destination(address: str) -> IPv4Address | IPv6Address | None:
    """Where packets for this address end up, or None if it is not an address."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return None
    if any(parsed in network for network in _CARRIERS_OF_IPV4):
        return IPv4Address(parsed.packed[-4:])
    return parsed


def _addresses_known_without_dns(target: Url) -> Sequence[str]:
    if target.host.removesuffix(".").rpartition(".")[2] == "localhost":
        return _LOOPBACK
    return (target.host,) if target.is_address else ()
