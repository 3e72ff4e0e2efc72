from datetime import datetime, timedelta
from itertools import pairwise

from poll_feed import poll

from agentcron import ManualClock, Scheduler


def test_it_backs_off_while_nothing_changes_and_shows_each_line_once(tmp_path, capsys):
    feed = tmp_path / "feed.txt"
    feed.write_text("one\n")
    scheduler = Scheduler("memory://", clock=ManualClock())
    looks = []

    @scheduler.handler("poll")
    def look(trigger):
        looks.append(datetime.fromisoformat(trigger["sent_at"]))
        return {"cronjob": poll(trigger)}

    scheduler.ensure_job(
        "feed", {"delay_sec": 1}, handler="poll", steerable=True, payload={"feed": str(feed)}
    )
    scheduler.advance(timedelta(minutes=10))
    feed.write_text("one\ntwo\nthr")
    scheduler.advance(timedelta(minutes=190))

    gaps_in_minutes = [(b - a) // timedelta(minutes=1) for a, b in pairwise(looks)]
    assert gaps_in_minutes == [1, 2, 4, 8, 1, 2, 4, 8, 16, 32, 60, 60]
    assert capsys.readouterr().out == "new: one\nnew: two\n"
