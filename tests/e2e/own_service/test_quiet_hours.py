import pytest

pytestmark = pytest.mark.integration


def test_add_and_edit_keep_quiet_hours(person):
    quiet = ("--active-hours", "9am-6pm", "--skip-holidays", "de-by", "--skip-dates", "2040-12-24")
    refused = person.run("add", "late", "daily at 18:00", *quiet, "--", "true", status=1)
    assert "no occurrence" in refused

    job = person.json("add", "often", "hourly", "--timezone", "UTC", *quiet, "--", "true")
    assert (job["skip_holidays"], job["skip_dates"]) == ("DE-BY", ["2040-12-24"])
    assert all("09" <= at[11:13] < "18" for at in job["condition"]["next_runs"])

    edited = person.json("job", "edit", "often", "--active-hours", "")
    assert ("active_hours" in edited, edited["skip_holidays"]) == (False, "DE-BY")
