"""An embedding program with real commands and sockets, on the manual clock."""

import json
import sys
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from agentcron import ManualClock, Scheduler

SOON = {"delay_sec": 1}
HOURLY = {"interval_sec": 3600}
AWKWARD = "-rf \"q\" 'q' $(touch x) `y` \\n\nnew line {{job}} é & = ? #"


def python(code, *arguments):
    return [sys.executable, "-c", code, *arguments]


class Program(Scheduler):
    def __init__(self, store="memory://", **options):
        self.clock = ManualClock()
        super().__init__(store, clock=self.clock, **options)

    def wait(self, seconds):
        self.advance(timedelta(seconds=seconds))

    def once(self, target, key="job", **fields):
        """Run a one-time job on the target, and return its run."""
        self.ensure_job(key, SOON, target=target, **fields)
        self.wait(2)
        return self.last(key)

    def last(self, key="job"):
        return self.runs(key)[0]


class Server(ThreadingHTTPServer):
    """An agent's server. It gives each of `answers` in turn, and then the last again and again."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.answers, self.got = [(200, "fine")], []
        self.unsent_bytes = 0
        """How much more than it sends each answer promises."""
        self.may_answer = threading.Event()
        self.may_answer.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A worker that has stopped waiting has closed its end."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, text = (
            self.server,
            self.rfile.read(int(self.headers["Content-Length"] or 0)).decode(),
        )
        server.got.append(
            SimpleNamespace(method=self.command, path=self.path, headers=self.headers, text=text)
        )
        server.may_answer.wait()
        status, body = server.answers.pop(0) if len(server.answers) > 1 else server.answers[0]
        if status is None:
            return
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content) + server.unsent_bytes))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST

    def log_message(self, *_):
        pass
