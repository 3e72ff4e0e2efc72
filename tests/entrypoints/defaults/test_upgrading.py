"""What was stored under the defaults of an earlier release."""

from tests.release.conftest import folder, known, on_sqlite, stage, store, url
from tests.support.agents import Api

__all__ = ["folder", "known", "stage", "store", "url"]


@on_sqlite
def test_a_stored_schedule_shows_no_setting_that_a_schedule_cannot_have(stage, known):
    shown = []
    for key in known["api_keys"].values():
        api = Api(stage, key)
        for agent in api.call("GET", "/agents/").json.get("results", ()):
            shown += api.call("GET", f"/agents/{agent['id']}/schedules/").json["results"]
    assert shown
    assert not any("catchup_window_sec" in schedule for schedule in shown)
    assert not any("retry_away_sec" in schedule for schedule in shown)
