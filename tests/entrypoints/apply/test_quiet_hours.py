from datetime import date

from tests.entrypoints.apply.with_store import apply, world

JOB = """
[[targets]]
name = "chat"
url = "http://10.1.2.3"

[[jobs]]
key = "often"
schedule = "every 2 hours"
timezone = "Europe/Berlin"
target = "chat"
"""
QUIET = 'active_hours = "9am-6pm"\nskip_holidays = "Germany"\nskip_dates = [2040-12-24]\n'
SAID = "only within 09:00-18:00, skipping holidays in DE and 2040-12-24 (Europe/Berlin)"

__all__ = ["apply", "world"]


def test_a_file_sets_quiet_hours_and_takes_them_off(world, apply):
    assert SAID in apply(JOB + QUIET)
    assert apply(JOB + QUIET) == "Nothing to change.\n"
    apply(JOB)
    assert "active_hours" not in world.api().job_by_key("often")


def test_the_client_sets_what_a_file_does(world, apply):
    apply(JOB)
    client, schedule = world.api(), {"phrase": "every 2 hours", "timezone": "Europe/Berlin"}
    quiet = {"active_hours": "9-18", "skip_holidays": "de", "skip_dates": [date(2040, 12, 24)]}

    job = client.ensure_job("often", schedule, target="chat", **quiet)

    assert job["schedule_description"].endswith(SAID)
    assert client.preview(schedule, **quiet)["description"].endswith(SAID)
    assert "skip_dates" not in client.job(job["job_id"]).edit(skip_dates=None)
