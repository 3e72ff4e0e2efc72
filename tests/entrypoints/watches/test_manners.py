import gzip

import pytest

from agentcron import Refusal
from tests.entrypoints.watches.rig import Site


@pytest.mark.parametrize(
    "validator", [{"etag": '"1"'}, {"last_modified": "Mon, 01 Jan 2024 00:00:00 GMT"}]
)
def test_it_asks_for_little_and_only_for_what_is_new(watcher, site, validator):
    site.put("", 301, location="/moved")
    site.put(gzip.compress(b"hello"), path="/moved", content_encoding="gzip", **validator)
    assert watcher.watch(site.url)["result"]["text"].endswith("hello")

    assert watcher.next_change() is None

    assert watcher.last()["check"]["status_code"] == 304
    asked = site.got[0].headers
    assert (asked["User-Agent"], "gzip" in asked["Accept-Encoding"]) == ("agentcron", True)


def test_it_waits_for_as_long_as_it_is_asked_to(watcher, site):
    site.put("", 429, retry_after="150")
    watcher.watch(site.url)
    site.put("fine")

    assert [watcher.next_failure(), watcher.next_failure()] == ["check_retry_after"] * 2
    assert len(site.got) == 1
    assert watcher.next_change() is None
    assert watcher.condition("job")["state"] == "fine"


def test_credentials_follow_a_redirect_only_within_their_origin(watcher, site):
    headers = {"Authorization": "Bearer s3cret", "X-Team": "blue"}
    watcher.ensure_target("api", url=site.url, method="GET", headers=headers)
    with Site() as other:
        site.put("", 302, location="/near")
        site.put("", 307, path="/near", location=other.url)
        other.put("", 302, location=f"{site.url}/back")
        site.put("fine", path="/back")

        assert watcher.watch(target="api")["check"]["result"] == "first"

    seen = [(it.headers["Authorization"], it.headers["X-Team"]) for it in site.got + other.got]
    assert seen == [("Bearer s3cret", "blue")] * 2 + [(None, None)] * 2


def test_a_redirect_meets_the_address_guard_and_a_limit(watcher, site):
    with Site("127.0.0.2") as private:
        watcher.ensure_target("api", url=site.url, method="GET")
        site.put("", 302, location=private.url)
        assert watcher.watch(target="api")["final_reason"] == "check_ssrf_blocked"
        with pytest.raises(Refusal, match="declare"):
            watcher.watch(private.url)
        assert private.got == []

    site.put("", 302, location="file:///notes.txt")
    assert watcher.next_failure() == "check_redirected"
    site.put("", 302, location="/")
    site.got.clear()
    assert (watcher.next_failure(), len(site.got)) == ("check_too_many_redirects", 6)


def test_retry_after_on_a_good_reply_fails_no_check(watcher, site):
    site.put("old", retry_after="3600", etag="1")
    watcher.watch(site.url)
    assert watcher.next_change() is None
    site.put("new")

    assert watcher.next_change()["text"] == "-old\n+new"
