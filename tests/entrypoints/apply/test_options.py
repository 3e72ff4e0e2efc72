import json

import pytest

from tests.entrypoints.apply.applying import (
    AGENT,
    WEBHOOK,
    apply,
    is_signed_first_with,
    kept_secret,
    schedule,
    schedules,
    the_agent,
)
from tests.support.world import MINUTE

INBOX = AGENT + 'delivery = "inbox"\n'
UNCHANGED = "Nothing to change.\n"


def test_options_are_set_kept_and_returned_to_their_defaults(world, tmp_path):
    options = {"jitter_sec": 9, "timeout_ms": 2000, "ends_at": "2040-01-01T01:00:00+01:00"}
    content = AGENT + schedule("s", expression="@daily", overlap="allow", **options)
    apply(world, tmp_path, content)
    assert schedules(world, "ends_at") == {"s": "2040-01-01T00:00:00.000Z"}
    assert apply(world, tmp_path, content) == UNCHANGED
    plain = AGENT + schedule("s", expression="@daily")
    apply(world, tmp_path, plain)
    [found] = the_agent(world).schedules()
    assert not found.keys() & {*options, "overlap"}
    assert apply(world, tmp_path, plain) == UNCHANGED


def test_a_delay_counts_once_and_a_loop_keeps_its_own_pace(world, tmp_path):
    content = INBOX + schedule("loop", delay_sec=60, steerable=True)
    apply(world, tmp_path, content)
    world.run(MINUTE)
    world.api().complete(the_agent(world).take()["complete_url"], next_in_sec=600)
    assert apply(world, tmp_path, content) == UNCHANGED
    assert f"next: {world.at(11 * MINUTE)[:19]}" in apply(world, tmp_path, content, "--dry-run")
    apply(world, tmp_path, content + 'instruction = "new"\n')
    assert schedules(world, "next_run_at") == {"loop": world.at(11 * MINUTE)}
    world.run(10 * MINUTE)
    world.api().complete(the_agent(world).take()["complete_url"])
    assert apply(world, tmp_path, content + 'instruction = "new"\n') == UNCHANGED
    assert schedules(world, "enabled") == {"loop": False}


def test_one_secret_serves_the_inbox_and_the_webhook(world, tmp_path):
    minutely = schedule("s", expression="@every 1m")
    apply(world, tmp_path, INBOX + minutely)
    secret = kept_secret(world, tmp_path)
    apply(world, tmp_path, AGENT + WEBHOOK + minutely)
    world.run(MINUTE)
    assert is_signed_first_with(secret, world.triggers[0])
    apply(world, tmp_path, INBOX + minutely, "--prune")
    assert the_agent(world).delivery() == {"mode": "inbox"}
    assert kept_secret(world, tmp_path) == secret
    assert apply(world, tmp_path, INBOX + minutely) == UNCHANGED


def test_an_inbox_secret_that_never_reached_the_file_is_replaced(world, tmp_path):
    apply(world, tmp_path, INBOX)
    lost = kept_secret(world, tmp_path)
    owed = {the_agent(world).id: {"name": "a", "owed": "a-retry-key"}}
    (tmp_path / "agents.secrets.json").write_text(json.dumps(owed))
    apply(world, tmp_path, INBOX)
    assert kept_secret(world, tmp_path) != lost


@pytest.mark.parametrize(
    ("content", "advice"),
    [(INBOX + WEBHOOK, "Take one out"), (AGENT + 'delivery = "pull"', '"webhook" or "inbox"')],
)
def test_a_wrong_delivery_says_what_to_change(world, tmp_path, content, advice):
    assert advice in apply(world, tmp_path, content, exit_code=1)
