"""The guard is a pure function: nothing here opens a socket."""

from ipaddress import ip_network

import pytest

from agentcron.core.base.errors import Refusal
from agentcron.core.wire.addresses import AddressGuard

NOT_PUBLIC = """
    0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.2 168.63.129.16 169.254.169.254
    172.16.0.0 172.31.255.255 192.0.0.9 192.0.2.1 192.88.99.1 192.168.1.1 198.19.0.1 198.51.100.1
    203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1
    ::ffff:100.64.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:db8::1 2002:7f00:1::
    3fff::1 5f00::1 fd00:ec2::254 fe80::1%eth0 fec0::1 ff02::1 example.com 127.1
"""
PUBLIC = """
    1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0
    223.255.255.255 2001:200::1 2a00::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1
"""


def guard(networks=""):
    return AddressGuard([ip_network(network) for network in networks.split()])


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_refuses_what_is_not_a_public_address(address):
    assert not guard().allows(address, "https")


@pytest.mark.parametrize("address", PUBLIC.split())
def test_a_public_address_needs_https(address):
    assert guard().allows(address, "https")
    assert not guard("10.0.0.0/8").allows(address, "http")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_allowed_networks_open_themselves_and_nothing_else(scheme):
    lan = guard("10.1.0.0/16 fd00::/64")
    for address in ("10.1.2.3", "::ffff:10.1.2.3", "64:ff9b::10.1.2.3", "fd00::1"):
        assert lan.allows(address, scheme)
    for address in ("10.2.0.0", "127.0.0.1", "fd00:0:0:1::1"):
        assert not lan.allows(address, scheme)


@pytest.mark.parametrize(
    ("networks", "url"),
    [
        ("", "https://example.com"),
        ("", "https://localhost.example.com"),
        ("", "https://11.0.0.1"),
        ("10.0.0.0/8", "http://agent.lan"),
        ("127.0.0.0/8", "http://localhost:9000"),
        ("::1/128", "http://localhost:9000"),
    ],
)
def test_creation_accepts_what_may_be_allowed_when_sent_to(networks, url):
    assert guard(networks).check_url(url).origin == url


@pytest.mark.parametrize(
    ("networks", "url", "reason", "advice"),
    [
        ("", "http://example.com", "https_required", "https"),
        ("10.0.0.0/8", "http://11.0.0.1", "https_required", "https"),
        ("", "https://10.0.0.1", "private_address", "10.0.0.1/32"),
        ("", "https://[::ffff:10.0.0.1]", "private_address", "10.0.0.1/32"),
        ("", "http://[::1]", "private_address", "::1/128"),
        ("", "http://LOCALHOST:9000", "private_address", "127.0.0.1/32"),
        ("10.0.0.0/8", "https://app.localhost.", "private_address", "127.0.0.1/32"),
    ],
)
def test_creation_refuses_and_names_the_setting(networks, url, reason, advice):
    with pytest.raises(Refusal, match="AGENTCRON_ALLOW_NETWORKS") as refused:
        guard(networks).check_url(f"{url}/secret")
    assert refused.value.details["reason"] == reason
    assert advice in refused.value.message
    assert "secret" not in refused.value.message
