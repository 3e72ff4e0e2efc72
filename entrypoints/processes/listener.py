"""The API's listening socket, and the public URL that follows from it."""

import errno
import ipaddress
import os
import re
import socket
from contextlib import suppress

from agentcron.core.base.errors import CannotStart
from agentcron.entrypoints.config.settings import Settings

_BIND = re.compile(r"(?:http://)?(?:(?:\[(?P<v6>.+)\]|(?P<host>[^:/]+)):)?(?P<port>[0-9]{1,5})/?")
_BACKLOG = 2048


def listen(bind: str) -> socket.socket:
    match = _BIND.fullmatch(bind.strip())
    if not match or int(match["port"]) > 65535:
        raise CannotStart(
            f"--bind must be HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080, not {bind!r}."
        )
    address = (match["v6"] or match["host"] or "127.0.0.1", int(match["port"]))
    family = socket.AF_INET6 if match["v6"] else socket.AF_INET
    try:
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except OSError as problem:
        if problem.errno == errno.EADDRINUSE:
            advice = "the port is in use. Stop what is using it, or choose another with --bind"
        elif problem.errno == errno.EACCES:
            advice = f"{os.strerror(problem.errno)}. Give --bind a port above 1023"
        else:
            advice = "give --bind an address that this machine has"
        raise CannotStart(f"Cannot listen on {bind}: {advice}.") from None


def listen_on_loopback(last_url: str | None) -> socket.socket:
    """At the same port as last time if that is free, so that saved addresses stay right."""
    with suppress(CannotStart):
        return listen(last_url or "0")
    return listen("0")


def local_url(host: str, port: int) -> str:
    """Where a client on this machine reaches a socket with that address."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def public_url(settings: Settings, host: str, port: int) -> str:
    address = ipaddress.ip_address(host)
    if not address.is_loopback:
        settings.check_exposure(f"it listens on {host}")
    if address.is_unspecified and not settings.public_url:
        raise CannotStart(
            f"With --bind on {host}, the service cannot tell its own address. Set "
            f"AGENTCRON_PUBLIC_URL to where clients reach it, such as http://localhost:{port}."
        )
    return settings.public_url or local_url(host, port)
