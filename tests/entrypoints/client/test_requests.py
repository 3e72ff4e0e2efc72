import socket
import traceback

import pytest

from agentcron import client as api
from agentcron.entrypoints.client import keyed
from tests.entrypoints.client.served import API_KEY, lose_answer, refuse, served
from tests.support.world import MINUTE, WEBHOOK_URL


def is_write(request):
    return request.is_write


def a_schedule(world):
    client = world.api()
    agent = client.agent(client.create_agent("a")["id"])
    return agent.schedule(agent.create_schedule("s", expression="@every 1m")["id"])


def test_a_write_whose_answer_is_lost_is_repeated_under_one_key(world):
    world.fail(2, lose_answer)
    created = world.api().create_agent("a")
    assert len(world.writes) == 3
    assert len({request.headers["Idempotency-Key"] for request in world.writes}) == 1
    assert [agent["id"] for agent in world.api().agents()] == [created["id"]]


def test_each_call_has_its_own_key_unless_given_one(world):
    def create(**key):
        return world.api().create_job(WEBHOOK_URL, {"interval_sec": 60}, **key)["job_id"]

    assert create() != create()
    assert create(idempotency_key="k" * 32) == create(idempotency_key="k" * 32)


@pytest.mark.parametrize("fault", [lose_answer, refuse(503, "storage_unavailable")])
def test_a_write_with_no_key_is_not_repeated(world, fault):
    made = world.job()
    world.fail(1, fault)
    with pytest.raises((api.NoAnswer, api.StorageUnavailable)) as raised:
        world.api().job(made.id, made.token).rotate_secret()
    assert len(world.requests) == 1
    assert getattr(raised.value, "may_have_happened", True)


def test_a_write_that_never_left_is_repeated_a_bounded_number_of_times(waits):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        client = api.Client(f"http://127.0.0.1:{unlistening.getsockname()[1]}", retries=2)
        with pytest.raises(api.NoAnswer, match="refused") as raised:
            client.job("job_1", "token").pause()
    assert len(waits) == 2
    assert not raised.value.may_have_happened


def test_it_waits_as_told_unless_that_is_too_long(world, waits):
    made = world.job()
    job = world.api(max_wait_sec=10).job(made.id, made.token)
    world.fail(2, refuse(429, "rate_limited", {"Retry-After": "7"}))
    assert job.pause()["status"] == "paused"
    world.fail(1, refuse(429, "rate_limited", {"Retry-After": "11"}))
    with pytest.raises(api.RateLimited) as raised:
        job.resume()
    assert (waits, raised.value.details) == ([7, 7], {"retry_after_sec": 11})


def test_a_proxys_error_page_is_retried_and_never_quoted(world, waits):
    world.fail(9, lambda _: (502, {}, f"<html>{API_KEY}".encode()))
    with pytest.raises(api.UnexpectedResponse) as raised:
        list(world.api().agents())
    assert (raised.value.status, len(waits)) == (502, 3)
    assert API_KEY not in repr(raised.value)


def test_a_closed_gate_is_not_retried(waits):
    with (
        served(configuration_enabled=False) as world,
        pytest.raises(api.ConfigurationUnavailable, match="API_CONFIGURATION_ENABLED"),
    ):
        a_schedule(world)
    assert waits == []


def test_a_firing_between_read_and_write_is_read_again(world):
    schedule = a_schedule(world)
    world.fail(1, lambda answer: (world.run(MINUTE), answer())[1], is_write)
    assert schedule.update(name="new")["name"] == "new"
    assert [request.method for request in world.requests] == ["GET", "PATCH", "GET", "PATCH"]


def test_rereading_is_bounded(world):
    schedule = a_schedule(world)
    world.fail(99, refuse(412, "configuration_revision_conflict"), is_write)
    with pytest.raises(api.ConfigurationRevisionConflict):
        schedule.disable()
    assert len(world.writes) == keyed.REREADS + 1


def test_a_pinned_etag_is_never_replaced(world):
    schedule = a_schedule(world)
    schedule.get()
    world.run(MINUTE)
    with pytest.raises(api.ConfigurationRevisionConflict):
        schedule.update(name="new", etag=schedule.etag)
    with pytest.raises(ValueError, match="Give etag"):
        schedule.update(name="new", idempotency_key="k")
    assert schedule.get()["name"] == "s"


def test_pages_are_read_from_the_given_origin_whatever_the_links_say(world, monkeypatch):
    monkeypatch.setattr(keyed, "PAGE_SIZE", 2)
    with served() as other:
        client = world.api()
        for name in "abcde":
            client.create_agent(name)

        def link_elsewhere(answer):
            status, _, body = answer()
            return status, {}, body.replace(b"https://cron.example", other.url.encode())

        world.fail(9, link_elsewhere)
        assert [agent["name"] for agent in client.agents()] == list("abcde")
    assert (len(world.requests), other.requests) == (3, [])


def test_a_jobs_runs_follow_the_cursor(world):
    made = world.job()
    world.run(205 * MINUTE)
    runs = world.api().job(made.id, made.token).runs()
    assert [run["run_number"] for run in runs] == list(range(205, 0, -1))


def test_a_redirect_is_not_followed(world):
    with served() as other:
        world.fail(1, lambda _: (307, {"Location": f"{other.url}/api/v1/agents/"}, b""))
        with pytest.raises(api.UnexpectedResponse, match="redirect"):
            world.api().create_agent("a")
    assert other.requests == []


def test_an_id_cannot_name_another_resource(world):
    schedule = a_schedule(world)
    [agent] = world.api().agents()
    with pytest.raises(api.NotFound):
        world.api().agent(agent["id"]).schedule(f"{schedule.id}?").get()
    with pytest.raises(ValueError, match="blank"):
        world.api().agent(agent["id"]).schedule("..")


def test_no_secret_shows(world):
    secret = "hunter" + "2"
    client = world.api(api_key=f" {secret}\r\n", registration_token=secret)
    shown = [client, client.job("j", secret), client.job_setup("j", secret), client.agent("a")]
    for attempt in (
        lambda: list(client.agents()),
        lambda: client.job("j", f"{secret}\nx"),
        lambda: api.Client(f"http://me:{secret}@127.0.0.1"),
        lambda: api.Client(f"http://me:{secret}"),
    ):
        with pytest.raises((api.Unauthorized, ValueError)) as raised:
            attempt()
        shown += traceback.format_exception(raised.value)
    assert secret not in repr(shown)
