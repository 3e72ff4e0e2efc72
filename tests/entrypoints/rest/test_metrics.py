from prometheus_client.parser import text_string_to_metric_families

from tests.support.world import DAY, MINUTE, SECOND, World, refusal, reply


def scrape(world):
    text = world.client.simulate_get("/metrics", headers={"Authorization": "Bearer t"}).text
    return {
        (sample.name.removeprefix("agentcron_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_it_needs_its_token(world):
    assert refusal(world.call("GET", "/metrics")) == (404, "not_found")
    assert refusal(World(metrics_token="t").call("GET", "/metrics", token="x"))[0] == 401


def test_counts_span_workers_and_outlive_the_log():
    world = World(metrics_token="t")
    world.on_trigger = lambda _: reply(500 if len(world.triggers) == 1 else 200)
    world.job(max_runs=2)
    world.run(2 * MINUTE - 10 * SECOND)
    world.downtime(12 * SECOND)
    world.run(40 * DAY)
    found = scrape(world)
    assert found["runs_total", "succeeded"] == found["attempts_total", "succeeded"] == 2
    assert found["attempts_total", "retryable"] == 1
    assert [found["first_delay_seconds_bucket", le] for le in ("1.0", "2.5", "+Inf")] == [1, 2, 2]
    assert found[("first_delay_seconds_sum",)] == 2
    assert found[("heartbeat_timestamp_seconds",)] == world.clock.now_ms() / 1000


def test_the_backlog_counts_what_is_unclaimed_and_what_waits_for_a_slot():
    world = World(metrics_token="t", sends_per_host=1)
    world.on_trigger = lambda _: None
    for _ in range(5):
        world.job()
    assert scrape(world)[("backlog_jobs",)] == 0
    world.downtime(MINUTE)
    assert scrape(world)[("backlog_jobs",)] == 5
    world.tick(2 * SECOND)
    assert scrape(world)[("backlog_jobs",)] == 4
