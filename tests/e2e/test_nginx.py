"""The service behind docs/deploy/nginx.conf."""

import json
import os
import re
import subprocess
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from itertools import count
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from tests.e2e.test_transfer import AGENTCRON
from tests.support.nginx import Nginx
from tests.support.receiver import PATIENCE_SEC
from tests.support.service import SECRET_KEY, Service, clean_environment, eventually

pytestmark = pytest.mark.integration

MIB = 2**20
CREATES_PER_MINUTE = 5


class Site:
    def __init__(self, nginx, service, store_url):
        self.nginx, self.service, self.store_url = nginx, service, store_url

    def connect(self, source="127.0.0.1"):
        return HTTPSConnection(
            "127.0.0.1",
            self.nginx.port,
            context=self.nginx.tls,
            source_address=(source, 0),
            timeout=PATIENCE_SEC,
        )

    def call(self, method, url, body=None, headers=(), source="127.0.0.1"):
        with closing(self.connect(source)) as connection:
            raw = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method, url.removeprefix(self.nginx.url), raw, dict(headers))
            response = connection.getresponse()
            text = response.read().decode()
        is_json = response.headers.get_content_type() == "application/json"
        content = json.loads(text) if is_json else text
        return SimpleNamespace(status=response.status, headers=response.headers, body=content)

    def create(self, delay_sec, **more):
        body = {"delivery": "inbox", "schedule": {"delay_sec": delay_sec}}
        return self.call("POST", "/v1/jobs", body, **more)

    def inbox(self, delay_sec=2):
        """The path and headers that take the trigger of a new job, once it falls due."""
        job = self.create(delay_sec).body
        return f"/v1/jobs/{job['job_id']}/inbox", bearer(job["management_token"])

    def admin(self, *arguments):
        settings = {"AGENTCRON_STORE": self.store_url, "AGENTCRON_SECRET_KEY": SECRET_KEY}
        command = [*AGENTCRON, "admin", *arguments]
        return subprocess.check_output(command, env=clean_environment() | settings, text=True)

    def sign_in_link(self):
        return re.search(r"https://\S+", self.admin("login-link", "--operator"))[0]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def running_site(directory, user=None):
    store_url = f"sqlite:///{directory}/agentcron.db"
    with Nginx(user) as nginx:
        settings = {
            "PUBLIC_URL": nginx.url,
            "TRUSTED_PROXIES": "1",
            "ALLOW_NETWORKS": "",
            "CREATES_PER_MINUTE": str(CREATES_PER_MINUTE),
        }
        with Service("serve", store_url, directory, settings=settings) as service:
            nginx.start(service.wait_until_ready().address)
            yield Site(nginx, service, store_url)


@pytest.fixture(scope="module", params=[None, "nobody"], ids=["as this user", "as nobody"])
def site(request, tmp_path_factory):
    if request.param and os.geteuid() != 0:
        pytest.skip("this user is not root already")
    yield from running_site(tmp_path_factory.mktemp("site"), request.param)


@pytest.fixture
def site_of_its_own(tmp_path):
    yield from running_site(tmp_path)


def test_a_long_poll_waits_and_its_links_lead_back_through_nginx(site):
    path, headers = site.inbox()
    (trigger,) = site.call("POST", path, {"wait_sec": 30}, headers).body["triggers"]
    assert trigger["complete_url"].startswith(f"{site.nginx.url}/v1/completions/")
    assert site.call("POST", trigger["complete_url"], {"status": "succeeded"}).status == 200


def test_a_long_poll_whose_client_has_left_takes_nothing(site):
    path, headers = site.inbox()
    with closing(site.connect()) as connection:
        connection.request("POST", path, '{"wait_sec": 30}', headers)
        site.call("GET", "/status")
    later_path, later_headers = site.inbox(delay_sec=3)
    assert site.call("POST", later_path, {"wait_sec": 30}, later_headers).body["triggers"]
    (trigger,) = site.call("POST", path, {"wait_sec": 5}, headers).body["triggers"]
    assert json.loads(trigger["body"])["attempt"] == 1


def test_limits_follow_the_real_address(site):
    claimed = ({"X-Forwarded-For": f"198.51.100.{number}"} for number in count())
    # Enough to fill a window even if one ends meanwhile.
    statuses = [
        site.create(3600, headers=next(claimed), source="127.0.0.2").status
        for _ in range(2 * CREATES_PER_MINUTE + 1)
    ]
    assert 429 in statuses
    assert site.create(3600, source="127.0.0.3").status == statuses[0] != 429


def test_a_body_that_is_too_large_is_refused_in_json(site):
    by_service, by_nginx = (
        site.call("POST", "/v1/jobs", b" " * size) for size in (MIB // 2 + 1, MIB + 1)
    )
    assert (by_service.status, by_nginx.status) == (413, 413)
    assert by_service.body["error"] == by_nginx.body["error"] == "payload_too_large"
    assert "limit" in by_service.body and "limit" not in by_nginx.body


def test_the_console_gets_large_uploads(site):
    signed_out = site.call("POST", "/console/integrations", b" " * 7 * MIB)
    assert "Content-Security-Policy" in signed_out.headers
    assert site.call("POST", "/console/integrations", b" " * 9 * MIB).status == 413


def test_an_operator_signs_in(site):
    page = site.call("GET", site.sign_in_link())
    form = dict(re.findall(r'name="(csrf|token)" value="([^"]*)"', page.body))
    headers = {
        "Cookie": page.headers["Set-Cookie"].partition(";")[0],
        "Content-Type": "application/x-www-form-urlencoded",
        "Origin": site.nginx.url,
    }
    signed_in = site.call("POST", "/console/sign-in", urlencode(form), headers)
    assert (signed_in.status, signed_in.headers["Location"]) == (303, "/console/")
    assert "Secure" in signed_in.headers["Set-Cookie"]


def test_answers_are_not_compressed(site):
    answer = site.call("GET", "/openapi.json", headers={"Accept-Encoding": "gzip"})
    assert answer.body["servers"][0]["url"] == site.nginx.url
    assert "max-age" in answer.headers["Strict-Transport-Security"]


def test_no_token_is_logged_even_when_the_service_is_down(site_of_its_own):
    site, (path, headers) = site_of_its_own, site_of_its_own.inbox()
    (trigger,) = site.call("POST", path, {"wait_sec": 30}, headers).body["triggers"]
    link, urls = site.sign_in_link(), [trigger["complete_url"], trigger["renew_url"]]

    def use_them():
        statuses = {site.call("POST", url, {}).status for url in urls}
        assert site.call("POST", urls[0], b" " * (MIB + 1)).status == 413
        return statuses | {site.call("GET", link).status}

    assert 502 not in use_them()
    assert site.service.stop() == 0
    assert use_them() == {502}
    with closing(HTTPConnection("127.0.0.1", site.nginx.plain_port)) as plain:
        plain.request("GET", link.removeprefix(site.nginx.url))
        assert plain.getresponse().headers["Location"].startswith("https://")

    eventually(lambda: '"/console/sign-in" 308' in site.nginx.logs)
    logs = site.nginx.logs + site.service.log
    assert 'POST "/v1/completions/-" 502' in logs
    assert link.rpartition("=")[2] not in logs
    assert urls[0].rpartition(".")[2] not in logs
