"""A World's console on a loopback port, and the browser that visits it."""

import shutil
import threading
from contextlib import contextmanager
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.util import shift_path_info

import pytest
from playwright.sync_api import sync_playwright

from tests.support.console import login_link

CHROMIUM_NEEDED = (
    "These tests need Chromium on PATH. Install it, for example with `apt-get install chromium`."
)
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
DESKTOP, PHONE = {"width": 1200, "height": 800}, {"width": 375, "height": 720}


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    def log_message(self, *args):
        pass


class Site:
    def __init__(self, world, public_url):
        self.world, self.url = world, f"{public_url}/console"

    def sign_in(self, page, member=None):
        """As the operator, if there is no member."""
        page.goto(login_link(self.world.engine, member))
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("button", name="Sign out").wait_for()


@contextmanager
def serving(world, prefix=""):
    """Makes the server's address the world's public URL. A prefix is one segment, as /cron."""

    def mounted(environ, start_response):
        if prefix and f"/{shift_path_info(environ)}" != prefix:
            start_response("404 Not Found", [])
            return []
        return world.client.app(environ, start_response)

    with make_server("127.0.0.1", 0, mounted, _Server, _Quiet) as server:
        public_url = f"http://127.0.0.1:{server.server_port}{prefix}"
        world.engine.deployment.public_url = public_url
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield Site(world, public_url)
        finally:
            server.shutdown()


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.fail(CHROMIUM_NEEDED)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=OFFLINE_FLAGS)
        yield browser
        browser.close()
