"""A site to watch over a real socket, and a program whose handler notes each change."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from tests.entrypoints.targets.rig import Program

MINUTELY = {"interval_sec": 60}


def rss(*numbers, built="Mon", words="About"):
    items = "".join(
        f"<item><guid>{n}</guid><title>Post {n}</title><link>/posts/{n}</link>"
        f"<description>&lt;p&gt;{words} {n}&lt;/p&gt;</description></item>"
        for n in numbers
    )
    return (
        f'<rss version="2.0"><channel><lastBuildDate>{built}</lastBuildDate>{items}</channel></rss>'
    )


class Site(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        self.url, self.pages, self.got = f"http://{host}:{self.server_address[1]}", {}, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A worker that has read enough has closed its end."""

    def put(self, body, status=200, path="/", **headers):
        body = body.encode() if isinstance(body, str) else body
        self.pages[path] = status, body, {k.replace("_", "-"): v for k, v in headers.items()}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.got.append(SimpleNamespace(path=self.path, headers=self.headers))
        status, body, headers = self.server.pages[self.path.partition("?")[0]]
        asked = self.headers["If-None-Match"] or self.headers["If-Modified-Since"]
        if asked and asked in (headers.get("etag"), headers.get("last-modified")):
            status, body = 304, b""
        self.send_response(status)
        for name, text in (headers | {"content-length": len(body)}).items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Watcher(Program):
    def __init__(self, store="memory://", **options):
        super().__init__(store, allow_networks="127.0.0.1/32", **options)
        self.changes, self.is_broken = [], False

        @self.handler("agent")
        def agent(trigger):
            if self.is_broken:
                raise RuntimeError
            self.changes.append(trigger.get("change"))

    def watch(self, url=None, *, job=None, **watch):
        """Set the watch, and return the run of its first check."""
        job = {"retry_max_attempts": 1, **(job or {})}
        job |= {} if "target" in job else {"handler": "agent"}
        self.ensure_job("job", MINUTELY, watch=watch | ({"url": url} if url else {}), **job)
        self.wait(0)
        return self.last()

    def next_change(self):
        """What the next occurrence delivers, if anything."""
        self.changes.clear()
        self.wait(60)
        assert len(self.changes) <= 1
        return self.changes[0] if self.changes else None

    def next_titles(self):
        change = self.next_change()
        return [entry["title"] for entry in change["entries"]] if change else []

    def next_failure(self):
        assert self.next_change() is None
        assert self.condition("job")["state"] == "failing"
        return self.last()["final_reason"]
