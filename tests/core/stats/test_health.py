from tests.support.world import DAY, HOUR, MINUTE, SECOND, World


def test_the_heartbeat(world):
    assert world.status()["scheduler"]["state"] == "not_started"
    assert world.status()["degraded_reasons"] == ["scheduler_stale"]
    world.tick(5 * SECOND)
    assert (world.status()["status"], world.status()["scheduler"]["state"]) == ("ok", "ok")
    assert world.status()["scheduler"]["max_tick_gap_sec_1h"] == 1
    world.downtime(40 * SECOND)
    assert world.status()["scheduler"]["state"] == "stale"
    world.tick(SECOND)
    assert world.status()["scheduler"]["max_tick_gap_sec_1h"] == 41
    assert world.status()["host_pause"]["last"] is None


def test_lateness_degrades_for_an_hour(world):
    world.job(max_runs=1)
    world.downtime(MINUTE + 31 * SECOND)
    world.run()
    assert world.status()["degraded_reasons"] == ["late_p95", "late_last"]
    world.run(HOUR + SECOND)
    assert world.status()["status"] == "ok"
    assert world.status()["deliveries"]["last_first_delay_ms"] == 31 * SECOND
    world.run(DAY)
    assert world.status()["deliveries"]["last_first_delay_ms"] is None


def test_misses_degrade_above_the_allowed_count():
    for allowed, reasons in ((1, ["missed"]), (2, [])):
        world = World(allowed_misses=allowed)
        world.job(catchup_policy="skip")
        world.downtime(3 * MINUTE)
        world.run()
        assert world.status()["degraded_reasons"] == reasons


def test_a_host_pause_is_recorded_and_blamed(world):
    job = world.job(catchup_policy="skip")
    world.clock.advance(3 * MINUTE + 10 * SECOND)
    world.run(MINUTE)
    assert job.runs("status", "late_cause") == [
        ("missed", "host_pause"),
        ("succeeded", "host_pause"),
        ("succeeded", None),
    ]
    late = job.call("GET", "/stats").json["late"]
    assert late == {"count": 1, "host_pause": 1, "missed_host_pause": 2}
    pauses = world.status()["host_pause"]
    assert (pauses["count_1h"], pauses["last"]["duration_ms"]) == (1, 190 * SECOND)
    job.call("POST", "/pause")
    world.run(3 * DAY)
    pauses = world.status()["host_pause"]
    assert (pauses["count_24h"], pauses["last"]["source"]) == (0, "tick")


def test_a_tick_five_seconds_late_is_no_pause(world):
    world.run()
    world.clock.advance(5 * SECOND)
    world.run()
    assert world.status()["host_pause"]["last"] is None


def test_a_heartbeat_from_the_future_is_stale(world):
    world.run()
    world.clock.set(world.start_ms - HOUR)
    assert world.status()["scheduler"]["state"] == "stale"
