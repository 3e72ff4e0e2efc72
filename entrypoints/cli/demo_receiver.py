"""The demo's webhook receiver. Like yours, it needs nothing from agentcron."""

import hashlib
import hmac
import json
import queue
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

_MAX_CLOCK_SKEW_SEC = 300


@dataclass(frozen=True)
class Arrival:
    at_sec: float
    headers: Message
    body: dict[str, Any]
    answer: int


class Receiver(ThreadingTCPServer):
    """Echoes challenges, refuses a bad signature, and fails each run's first attempt."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/hook"
        self.hmac_secret = ""
        self.arrivals: queue.Queue[Arrival] = queue.Queue()


def is_authentic(hmac_secret: str, headers: Message, raw_body: bytes) -> bool:
    timestamp = headers["X-Cronjob-Timestamp"]
    signed = f"v1:{timestamp}:{headers['X-Cronjob-Delivery-Id']}:".encode() + raw_body
    expected = "v1=" + hmac.new(hmac_secret.encode(), signed, hashlib.sha256).hexdigest()
    offered = headers["X-Cronjob-Signature"].split(",")
    is_fresh = abs(time.time() - int(timestamp)) <= _MAX_CLOCK_SKEW_SEC
    return is_fresh and any(hmac.compare_digest(expected, one.strip()) for one in offered)


class _Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        at_sec = time.time()
        raw_body = self.rfile.read(int(self.headers["Content-Length"]))
        body = json.loads(raw_body)
        if body["type"] == "url_verification":
            status, reply = 200, body["challenge"]
        elif not is_authentic(self.server.hmac_secret, self.headers, raw_body):
            status, reply = 401, "bad signature"
        elif body["attempt"] == 1:
            status, reply = 503, "not ready"
        else:
            status, reply = 200, "done"
        self.send_response(status)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply.encode())
        self.server.arrivals.put(Arrival(at_sec, self.headers, body, status))

    def log_message(self, format: str, *args: object) -> None:
        """The story does the talking."""
