"""Reading a request and writing an answer, with Falcon."""

import ipaddress
import re
import socket
from urllib.parse import urlsplit

import falcon

from agentcron.core.base import json_text
from agentcron.core.base.errors import Refusal, invalid
from agentcron.entrypoints.operations.operation import Answer, too_large

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}

_WITH_PORT = re.compile(r"^(?:\[(.*)\](?::[0-9]+)?|([0-9.]+):[0-9]+)$")


def read_body(req: falcon.Request, limit_bytes: int) -> bytes:
    if (req.content_length or 0) <= limit_bytes:
        # A chunked body has no length, and reads as empty through `bounded_stream`.
        stream = req.stream if req.get_header("Transfer-Encoding") else req.bounded_stream
        try:
            body = stream.read(limit_bytes + 1)
        except OSError:
            raise invalid("body", "The body was cut off or badly chunked. Send it again.") from None
        if len(body) <= limit_bytes:
            return body
    raise too_large(limit_bytes)


def bearer_token(req: falcon.Request) -> str | None:
    words = (req.get_header("Authorization") or "").split(maxsplit=1)
    return words[1].strip() if len(words) == 2 and words[0].lower() == "bearer" else None


def client_address(req: falcon.Request, trusted_proxies: int) -> str:
    """The caller's address, by which limits are counted.

    Each trusted proxy appends one hop. The client may have written all those before.
    """
    hops = [*(req.get_header("X-Forwarded-For") or "").split(","), req.remote_addr]
    hop = hops[max(0, len(hops) - 1 - trusted_proxies)].strip() or req.remote_addr
    try:
        address = ipaddress.ip_address(_WITH_PORT.sub(r"\1\2", hop))
    except ValueError:
        return req.remote_addr
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    # One subscriber has a whole /64.
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def has_hung_up(req: falcon.Request) -> bool:
    """Whether the client has gone. WSGI cannot say, but gunicorn hands over the socket."""
    sock = req.env.get("gunicorn.socket")
    try:
        return sock is not None and sock.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT) == b""
    except (BlockingIOError, ValueError):  # Still there, or TLS, which allows no peek.
        return False
    except OSError:
        return True


def refuse_foreign_origin(req: falcon.Request, public_url: str) -> None:
    """Refuse a write that comes from another site's page.

    Any web page can make its visitor's browser post to a service on loopback.
    """
    scheme, authority, *_ = urlsplit(public_url.lower())
    own = f"{scheme}://{authority.removesuffix(_DEFAULT_PORTS.get(scheme, ''))}"
    if (req.get_header("Origin") or own).lower() != own:
        raise Refusal(
            "forbidden", f"A web page may write here only from {own}. Call from a server instead."
        )


def write_answer(resp: falcon.Response, answer: Answer) -> None:
    resp.status = answer.status
    resp.set_headers({"Cache-Control": "no-store", **answer.headers})
    if answer.body is None:
        resp.delete_header("Content-Type")
    elif isinstance(answer.body, str):
        resp.content_type, resp.text = falcon.MEDIA_TEXT, answer.body
    else:
        resp.content_type = falcon.MEDIA_JSON
        resp.data = json_text.encode(answer.body)
