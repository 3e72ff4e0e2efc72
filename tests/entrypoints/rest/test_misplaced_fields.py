"""The right field in the wrong place is understood, or its sender is told where it goes."""

import pytest

from tests.core.subjects import JobSubject, new_world
from tests.support.mcp import tool


@pytest.fixture
def it():
    return JobSubject(new_world(), inbox=True, steerable=True)


@pytest.mark.parametrize(
    ("path", "body", "advice"),
    [
        ("/settings", {"schedule": {"interval_sec": 60, "jitter_sec": 5}}, "beside schedule"),
        ("/settings", {"delay_sec": 5}, "inside schedule"),
        ("/settings", {"webhook_url": "https://new.example/"}, "PUT /v1/jobs/{id}/webhook"),
        ("/settings", {"status": "paused"}, "Pause or resume"),
        ("", {"steerable": True}, "PATCH /v1/jobs/{id}/settings"),
    ],
)
def test_a_refusal_says_where_the_field_goes(it, path, body, advice):
    result = it.handle.call("PATCH", path, body)
    assert result.status_code == 400
    assert advice in result.json["message"]


def test_a_tool_says_so_too(world):
    assert "inside schedule" in tool(world, "create_job", delay_sec=5)["message"]
    assert "edit_job" in tool(world, "update_job", name="new")["message"]


@pytest.mark.parametrize("name", ["wait_sec", "lease_sec"])
def test_a_duration_in_the_url_is_not_ignored(it, name):
    it.until(60)
    result = it.handle.call("POST", f"/inbox?{name}=20")
    assert (result.status_code, result.json.get("field")) == (400, name)
    assert it.take()["trigger"]["attempt"] == 1


def test_a_report_may_wrap_its_steering_as_a_reply_does(it):
    it.until(60)
    url, wrapped = it.take()["complete_url"], {"next_in_sec": 500}
    twice = {"status": "succeeded", "next_in_sec": 90, "cronjob": wrapped}
    assert it.post(url, twice).status_code == 400
    assert it.complete(url, cronjob=wrapped, note="beside")["steering"]["note_saved"]
    assert it.next() == 560
