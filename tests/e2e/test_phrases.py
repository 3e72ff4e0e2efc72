import pytest

from tests.support.person import Person

pytestmark = pytest.mark.integration


def test_the_commands_say_what_they_understood_and_can_move_it_to_another_zone(tmp_path):
    with Person(tmp_path) as person:
        said = person.run("add", "a", "Every other Friday at 9 a.m.", "--", "true")
        assert "a: At 09:00, every 2 weeks, on Friday (Asia/Tokyo)" in said
        shown = person.run("job", "edit", "a", "--timezone", "Europe/Berlin")
        assert "At 09:00, every 2 weeks, on Friday (Europe/Berlin)" in shown
        assert "Every other Friday at 9 a.m." in shown

        person.run("job", "edit", "a", "FREQ=DAILY;BYHOUR=7")
        assert "At 07:00, every day (UTC)" in person.run("job", "edit", "a", "-z", "UTC")
        with_zone = "DTSTART;TZID=America/Chicago:20200106T080000 RRULE:FREQ=DAILY"
        assert "(America/Chicago)" in person.run("job", "edit", "a", with_zone)

        person.run("add", "b", "0 9 LW * *", "--", "true")
        assert "on the last weekday of the month (Asia/Tokyo)" in person.run("job", "list")
        assert "(Asia/Tokyo)" in person.run("preview", "tomorrow at 9")
        [first] = person.json("preview", "tomorrow at 9")["occurrences"]
        assert first["local"].endswith("T09:00:00+09:00")
