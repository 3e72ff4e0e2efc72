"""How libcurl is held to the addresses that were vetted."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from agentcron.adapters.transport.proxy import Proxy
from agentcron.core.wire.urls import Url


class Route(NamedTuple):
    """An origin, tied to vetted addresses. libcurl reuses a connection only for the same route."""

    origin: str
    connect_to: list[str]
    """Several only for a proxy, which is asked for one at a time. One that fails goes last."""
    resolve: str | None = None
    proxy: Proxy | None = None


def route_to(target: Url, addresses: Sequence[str], proxy: Proxy | None) -> Route:
    direct = proxy.direct(addresses) if proxy else addresses
    hosts = [f"[{each}]" if ":" in each else each for each in direct or addresses]
    if not direct:
        return Route(target.origin, [f"::{host}:" for host in hosts], proxy=proxy)
    if len(hosts) == 1:
        return Route(target.origin, [f"::{hosts[0]}:"])
    # CONNECT_TO takes one host, so the list gets a name in libcurl's cache. The label is too long
    # for DNS, so nothing else can ever answer for it.
    alias = hashlib.sha256(" ".join(sorted(hosts)).encode()).hexdigest() + ".invalid"
    return Route(target.origin, [f"::{alias}:"], f"+{alias}:{target.port}:{','.join(hosts)}")
