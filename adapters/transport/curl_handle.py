"""One libcurl handle, which carries one request after another."""

import re
import ssl
import time
from collections.abc import Mapping
from functools import lru_cache
from http import HTTPStatus
from string import whitespace

import pycurl

from agentcron.adapters.transport.curl_route import Route
from agentcron.adapters.transport.headers import check_headers
from agentcron.adapters.transport.limits import MAX_HEAD_BYTES, MAX_IDLE_SEC
from agentcron.adapters.transport.proxy import Proxy, log_refusal, tunnel_share_ms
from agentcron.core.ports.transport import Failure, Reply, Request

_ABORT = 0
"""From a callback, any count but that of the bytes it was given ends the transfer."""

_END_OF_HEAD = re.compile(rb"\n\r?\n")
_SUPPRESS_CONNECT_HEADERS = 265  # pycurl has no name for this option, or for the next error.
_E_TOO_LARGE = 100
_FAILURES: Mapping[int, Failure] = {
    pycurl.E_OPERATION_TIMEDOUT: "timeout",
    pycurl.E_SSL_CONNECT_ERROR: "tls_error",
    pycurl.E_PEER_FAILED_VERIFICATION: "tls_error",
    pycurl.E_SSL_CACERT_BADFILE: "tls_error",
    pycurl.E_UNSUPPORTED_PROTOCOL: "invalid_response",
    pycurl.E_FTP_WEIRD_SERVER_REPLY: "invalid_response",  # Of any protocol, despite the name.
    pycurl.E_WRITE_ERROR: "invalid_response",
    _E_TOO_LARGE: "invalid_response",
}


class Handle:
    """Setting an option costs about as much as a system call, so only what changed is set."""

    def __init__(self, ca_bundle: str | None) -> None:
        self.curl = _new_curl(ca_bundle)
        self.curl.setopt(pycurl.HEADERFUNCTION, self._on_head_line)
        self.curl.setopt(pycurl.WRITEFUNCTION, self._on_body)
        self.curl.setopt(pycurl.PREREQFUNCTION, self._on_connected)
        self._send_count = 0
        """Past one, libcurl was stopped from sending the request again."""
        self._is_reloaded = False
        self._route: Route | None = None
        self._proxy: Proxy | None = None
        self._untried: list[str] = []
        """Through a proxy: the address that it is being asked for, and those still to ask for."""
        self._path = self._method = ""
        self._head = self._body = b""
        self._body_room_bytes = 0

    def load(self, request: Request, route: Route, path: str, ends_sec: float) -> None:
        """Raises ValueError for a header that cannot be sent."""
        setopt = self.curl.setopt
        setopt(pycurl.HTTPHEADER, _header_option(request.headers))
        if self._is_reloaded:
            setopt(pycurl.FRESH_CONNECT, False)
        if route is not self._route:
            setopt(pycurl.URL, route.origin)
            setopt(pycurl.CONNECT_TO, route.connect_to)
            self._route = route
        if route.proxy is not self._proxy:
            self._use_proxy(route.proxy)
        if route.proxy:
            self._untried = list(route.connect_to)
            self._aim_tunnel(ends_sec)
        if route.resolve:
            setopt(pycurl.RESOLVE, [route.resolve])  # Each time, since the entry expires.
        if path != self._path:
            setopt(pycurl.REQUEST_TARGET, path)  # In the URL, libcurl would normalise it.
            self._path = path
        if request.method != self._method:
            setopt(pycurl.CUSTOMREQUEST, request.method)
            self._method = request.method
        if request.body or request.method == "POST":
            setopt(pycurl.POSTFIELDS, request.body)
        else:
            setopt(pycurl.HTTPGET, True)
        self._send_count, self._is_reloaded = 0, False
        self._body_room_bytes = request.max_reply_bytes

    def reload(self, error: int, ends_sec: float) -> bool:
        """Get ready to start again, if the failure calls for that, and say whether it does."""
        if self._send_count > 1 and error == pycurl.E_ABORTED_BY_CALLBACK:
            self.curl.setopt(pycurl.FRESH_CONNECT, True)
            self._send_count, self._is_reloaded = 0, True
            return True
        if not (self._route and self._proxy) or self._send_count:
            return False
        if (status := self.curl.getinfo(pycurl.HTTP_CONNECTCODE)) >= HTTPStatus.MULTIPLE_CHOICES:
            log_refusal(status)
        if len(self._untried) == 1 or _FAILURES.get(error) == "tls_error":
            return False
        self._route.connect_to.sort(key=self._untried.pop(0).__eq__)
        self._aim_tunnel(ends_sec)
        return True

    def reply(self, request_id: str, duration_ms: int, error: int) -> Reply:
        """Once the final head is whole, its status stands whatever libcurl's `error` is."""
        (status, headers), body = _final_head(self._head), self._body
        self._head = self._body = b""  # The handle may lie idle for long.
        if status:
            is_whole = error == pycurl.E_OK or self._ended_by_closing(error, headers)
            return Reply(request_id, duration_ms, status, None, headers, body, is_whole)
        failure = _FAILURES.get(error, "connection_error")
        if failure == "invalid_response" and not self._send_count:
            failure = "connection_error"  # It was the proxy's.
        is_unsent = not self._send_count and not self._is_reloaded
        return Reply(request_id, duration_ms, failure=failure, is_unsent=is_unsent)

    def _use_proxy(self, proxy: Proxy | None) -> None:
        url = proxy and proxy.url
        self.curl.setopt(pycurl.PROXY, url.origin if url else "")
        self.curl.setopt(pycurl.PROXYPORT, url.port if url else 0)  # The origin omits port 80.
        self.curl.setopt(pycurl.PROXYHEADER, proxy.header_lines if proxy else [])
        self.curl.setopt(pycurl.CONNECTTIMEOUT_MS, 0)
        self._proxy = proxy

    def _aim_tunnel(self, ends_sec: float) -> None:
        share_ms = tunnel_share_ms(ends_sec - time.monotonic())
        self.curl.setopt(pycurl.CONNECT_TO, self._untried[:1])
        self.curl.setopt(pycurl.CONNECTTIMEOUT_MS, share_ms if len(self._untried) > 1 else 0)

    def _ended_by_closing(self, error: int, headers: Mapping[str, str]) -> bool:
        """Many TLS servers end a body of no stated length without TLS's own goodbye."""
        is_framed = "content-length" in headers or "transfer-encoding" in headers
        is_closed = error == pycurl.E_RECV_ERROR and not self.curl.getinfo(pycurl.OS_ERRNO)
        return is_closed and not is_framed

    def _on_connected(self, *_: object) -> int:
        # When a kept connection dies, libcurl would go on to as many as five other kept ones.
        self._send_count += 1
        return pycurl.PREREQFUNC_OK if self._send_count == 1 else pycurl.PREREQFUNC_ABORT

    def _on_head_line(self, line: bytes) -> int | None:
        if len(self._head) + len(line) > MAX_HEAD_BYTES:
            return _ABORT
        self._head += line
        return None

    def _on_body(self, piece: bytes) -> int | None:
        self._body += piece[: self._body_room_bytes]
        self._body_room_bytes -= len(piece)
        return _ABORT if self._body_room_bytes < 0 else None


@lru_cache(maxsize=64)  # In a burst, one receiver's heads are often the same.
def _final_head(received: bytes) -> tuple[int | None, Mapping[str, str]]:
    """Splits what libcurl has already checked and unfolded. A 1xx or a trailer is left out."""
    for head in _END_OF_HEAD.split(received)[:-1]:
        first, *lines = head.decode("latin-1").split("\n")
        status = first.partition(" ")[2].lstrip()[:3]
        if status.isdecimal() and int(status) >= HTTPStatus.OK:
            fields = (line.partition(":") for line in lines)
            return int(status), {name.lower(): value.strip() for name, _, value in fields}
    return None, {}


def _header_option(headers: Mapping[str, str]) -> list[bytes]:
    """To libcurl, `Name:` means to leave out a header of its own, and `Name;` an empty value."""
    check_headers(headers)
    lines = [
        (f"{name}: {value}" if value.strip(whitespace) else f"{name};").encode()
        for name, value in headers.items()
    ]
    return [*lines, b"Accept:", b"Content-Type:", b"Expect:"]


def _new_curl(ca_bundle: str | None) -> pycurl.Curl:
    curl = pycurl.Curl()
    curl.setopt(pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS)
    curl.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1)
    curl.setopt(pycurl.SSLVERSION, pycurl.SSLVERSION_TLSv1_2)
    curl.setopt(pycurl.PROXY, "")
    curl.setopt(pycurl.NOPROXY, "")  # With these two, no variable of the environment counts.
    curl.setopt(pycurl.HTTPPROXYTUNNEL, True)
    curl.setopt(_SUPPRESS_CONNECT_HEADERS, True)  # Or a proxy's 200 could pass for the receiver's.
    curl.setopt(pycurl.NOSIGNAL, True)
    curl.setopt(pycurl.HTTP_CONTENT_DECODING, False)
    curl.setopt(pycurl.MAXAGE_CONN, MAX_IDLE_SEC)
    curl.setopt(pycurl.USERAGENT, "")
    # libcurl keeps the parsed roots between connections only if they come from a file alone.
    roots_file, roots_directory = (ca_bundle, None) if ca_bundle else _system_roots()
    if roots_file:
        curl.setopt(pycurl.CAINFO, roots_file)
        curl.unsetopt(pycurl.CAPATH)
    elif roots_directory:
        curl.setopt(pycurl.CAPATH, roots_directory)
        curl.unsetopt(pycurl.CAINFO)
    return curl


@lru_cache(maxsize=1)
def _system_roots() -> tuple[str | None, str | None]:
    """Python's, because the libcurl in a wheel knows only the paths of the system that built it."""
    paths = ssl.get_default_verify_paths()
    return paths.cafile, paths.capath
