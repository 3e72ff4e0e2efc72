from datetime import timedelta

from agentcron import ManualClock, Scheduler


def test_the_report_runs_every_weekday_of_2027():
    scheduler = Scheduler("memory://", clock=ManualClock())  # It starts on 1 January 2027.
    triggers = []
    scheduler.handler("report")(triggers.append)
    weekdays = {"cron": "0 9 * * MON-FRI", "timezone": "America/New_York"}
    scheduler.ensure_job("report", weekdays, handler="report")

    scheduler.advance(timedelta(days=365))

    assert len(triggers) == 261
    assert {trigger["sent_at"][11:16] for trigger in triggers} == {"13:00", "14:00"}
