"""The demo's webhook receiver. It uses `agentcron.receiver`, as yours can."""

import json
import queue
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from agentcron.receiver import VerificationError, answer_challenge, verify_trigger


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
    try:
        verify_trigger(raw_body, headers, hmac_secret)
    except VerificationError:
        return False
    return True


class _Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        at_sec = time.time()
        raw_body = self.rfile.read(int(self.headers["Content-Length"]))
        body = json.loads(raw_body)
        if answer := answer_challenge(raw_body):
            status, reply = 200, answer["challenge"]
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
