"""The main flows as deployed: real processes and stores, behind nginx with HTTPS and a prefix.

The browser runs no script, and is worked by keyboard alone.
"""

import re
import ssl
import subprocess
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.e2e.conftest import postgres_server, redis_server  # noqa: F401
from tests.e2e.test_transfer import AGENTCRON
from tests.entrypoints.watches.rig import Site
from tests.support.nginx import Nginx
from tests.support.servers import Certificates
from tests.support.service import SECRET_KEY, Service, clean_environment, eventually

pytestmark = pytest.mark.integration

_IS_PAST_THE_HEADER = "it => it.closest('main') && !document.querySelector('[autofocus], :focus')"


class PrefixedNginx(Nginx):
    """Serves the sample under /cron, and nothing outside it."""

    def _write_files(self, upstream):
        super()._write_files(upstream)
        sample, anchor = self._directory / "sample.conf", "    location / {"
        assert anchor in sample.read_text()
        rules = "    rewrite ^/cron(/.*)$ $1 last;\n    return 404;\n"
        sample.write_text(sample.read_text().replace(anchor, rules + anchor))


class NewsSite(Site):
    def __init__(self, certificates):
        super().__init__()
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificates.file)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}/news"
        self.ca_bundle = str(certificates.authority_file)

    def publish(self, headline):
        self.put(f"<h1>{headline}</h1>", path="/news", content_type="text/html")


@pytest.fixture
def source(tmp_path):
    with NewsSite(Certificates(tmp_path / "source")) as site:
        site.publish("All quiet")
        yield site


@pytest.fixture(params=["postgres", "redis"])
def deployed(request, source, tmp_path):
    store_url = request.getfixturevalue(f"{request.param}_server").fresh_url()

    def run(*arguments):
        settings = {"AGENTCRON_STORE": store_url, "AGENTCRON_SECRET_KEY": SECRET_KEY}
        environment = clean_environment() | settings
        return subprocess.check_output([*AGENTCRON, *arguments], env=environment, text=True)

    with PrefixedNginx() as nginx:
        url = f"{nginx.url}/cron"
        settings = {
            "PUBLIC_URL": url,
            "TRUSTED_PROXIES": "1",
            "REGISTRATION_TOKEN": "a-token-that-only-this-test-ever-uses",
            "CA_BUNDLE": source.ca_bundle,
            "RUN_COMMANDS": "true",
        }
        with Service("serve", store_url, tmp_path, settings=settings) as service:
            nginx.start(service.wait_until_ready().address)
            yield SimpleNamespace(url=f"{url}/console", run=run)


class Keyboard:
    def __init__(self, page):
        self.page = page

    def reach(self, target):
        element = target.element_handle()
        if element.evaluate(_IS_PAST_THE_HEADER):
            self.page.keyboard.press("Tab")
            self.page.keyboard.press("Enter")  # On "Skip to the content".
        for _ in range(60):
            if element.evaluate("it => it.matches(':focus-visible')"):
                return
            self.page.keyboard.press("Tab")
        pytest.fail(f"Tab never reached {target}")

    def press(self, role, name):
        self.follow(self.page.get_by_role(role, name=name, exact=True))

    def follow(self, target):
        self.reach(target)
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")

    def fill(self, name, text):
        self.reach(self.page.locator(f"#{name}"))
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(text)


def test_a_job_is_made_run_edited_and_deleted(browser, deployed, source):
    deployed.run("target", "add", "echo", "--", "cat")
    link = re.search(r"https://\S+", deployed.run("admin", "login-link", "--operator"))[0]
    with browser.new_context(java_script_enabled=False, ignore_https_errors=True) as context:
        page = context.new_page()
        keys, main = Keyboard(page), page.locator("main")
        page.goto(link)
        keys.press("button", "Sign in")

        keys.press("link", "New job")
        keys.fill("name", "news")
        keys.fill("when", "0 9 29 2 *")
        keys.fill("timezone", "Berlin")
        keys.reach(page.locator("#target"))
        page.keyboard.press("ArrowDown")
        keys.fill("prompt", "Read this.\nBe brief.")
        keys.fill("watch", source.url)
        keys.fill("select", "h1")
        keys.press("button", "Create the job")
        expect(page.get_by_role("alert")).to_contain_text("Time zone")
        keys.fill("timezone", "Europe/Berlin")
        keys.press("button", "Show the next times")
        expect(main).to_contain_text("09:00 CET")
        keys.press("button", "Create the job")
        expect(page.get_by_role("status")).to_have_text("The job is created.")
        job_url, runs = page.url, page.locator("main a[href*='/runs/run_']")

        def ended_runs():
            html = context.request.get(job_url).text()
            return (
                0 if re.search(">(Checking|Running|Waiting)<", html) else html.count("/runs/run_")
            )

        eventually(ended_runs)
        source.publish("Comet sighted")
        keys.press("button", "Run now")
        eventually(lambda: ended_runs() >= 2)
        page.reload()
        keys.follow(runs.first)
        expect(main).to_contain_text(re.compile(r"Read this\.\nBe brief\..*Comet sighted", re.S))

        keys.press("link", "Targets")
        expect(page.get_by_role("row", name="echo")).to_contain_text("Succeeded")
        keys.press("link", "news")
        keys.press("link", "Edit")
        keys.fill("prompt", "Be thorough.")
        keys.press("button", "Save")
        expect(main).to_contain_text("Be thorough.")

        keys.press("link", "Delete")
        keys.press("button", "Delete the job")
        expect(page.get_by_role("status")).to_have_text("news is deleted.")

        page.goto(f"{deployed.url}/jobs?q={'x' * 5000}")
        expect(page.get_by_role("alert")).to_contain_text("too long")
        expect(page.get_by_role("heading", level=1)).to_have_text("Jobs")
