"""A webhook receiver on loopback that records what arrives and answers as it is told."""

import hashlib
import hmac
import json
import queue
import threading
import time
from dataclasses import dataclass
from datetime import datetime
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from tests.support.reference import check_webhook

PATIENCE_SEC = 30


@dataclass(frozen=True)
class Arrival:
    at_ms: float
    path: str
    headers: Message
    raw_body: bytes

    @property
    def body(self):
        return json.loads(self.raw_body)

    @property
    def delay_ms(self):
        scheduled_at = datetime.fromisoformat(self.body["scheduled_at"])
        return self.at_ms - round(scheduled_at.timestamp() * 1000)

    def is_signed_with(self, secret):
        prefix = "v1:{X-Cronjob-Timestamp}:{X-Cronjob-Delivery-Id}:".format_map(self.headers)
        digest = hmac.new(secret.encode(), prefix.encode() + self.raw_body, hashlib.sha256)
        return f"v1={digest.hexdigest()}" in self.headers["X-Cronjob-Signature"].split(", ")


class Receiver(ThreadingTCPServer):
    """Use it as a context manager. With `tls`, an `ssl.SSLContext`, it speaks https."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, *, tls=None, host="127.0.0.1"):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_address[1]}/hook"
        self.echoes = True
        self.statuses = []  # For the coming triggers; 200 once these run out.
        self.may_answer = threading.Event()  # Cleared, it keeps triggers in flight.
        self.may_answer.set()
        self.challenges = queue.Queue()
        self.triggers = queue.Queue()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    def next_challenge(self):
        return _checked(self.challenges.get(timeout=PATIENCE_SEC))

    def next_trigger(self):
        return _checked(self.triggers.get(timeout=PATIENCE_SEC))


def _checked(arrival):
    check_webhook(dict(arrival.headers), arrival.body)
    return arrival


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw_body = self.rfile.read(int(self.headers["Content-Length"]))
        arrival = Arrival(time.time_ns() / 1e6, self.path, self.headers, raw_body)
        receiver, status, reply = self.server, 200, {}
        if arrival.body["type"] == "url_verification":
            reply = {"challenge": arrival.body["challenge"]} if receiver.echoes else {}
            receiver.challenges.put(arrival)
        else:
            status = receiver.statuses.pop(0) if receiver.statuses else 200
            receiver.triggers.put(arrival)
            receiver.may_answer.wait()
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
