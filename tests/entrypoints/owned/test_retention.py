import pytest

from agentcron.core.base.errors import CannotStart
from agentcron.entrypoints.config.settings import Settings
from tests.support.owners import SOON, OwnerWorld, declare
from tests.support.world import DAY, HOUR, MINUTE, reply


@pytest.mark.parametrize("days", [2, 90])
def test_all_that_a_run_leaves_is_kept_for_the_days_that_are_set(days):
    world = OwnerWorld(retention_days=days)
    world.on_trigger = lambda request: reply(body=b"an answer")
    path = world.ada.job("once", SOON)
    world.run(MINUTE)
    [run] = world.ada.listed("runs")
    world.downtime(days * DAY - HOUR)
    assert world.ada.listed("runs", "status=succeeded") == [run]
    assert world.ada.call("GET", f"{path}/runs?status=succeeded").json["runs"]
    detail = f"{path}/runs/{run['run_id']}"
    assert world.ada.call("GET", detail).json["result"]["text"] == "an answer"

    world.downtime(2 * HOUR)
    assert f"kept for {days} days" in world.ada.call("GET", detail).json["message"]
    assert world.ada.call("GET", f"{path}/stats?window=30d").json["runs"] == 0
    world.store.sweep(now_ms=world.clock.now_ms(), limit=1000)
    assert [row.key for row in world.store.dump() if run["run_id"] in row.key[1]] == []


def test_a_hand_on_that_outlasts_its_result_fails_and_sends_no_empty_prompt():
    world = OwnerWorld(retention_days=1)
    declare(world, "next", world.member.id)
    world.on_trigger = lambda request: reply(503 if world.triggers[1:] else 200, b"an answer")
    path = world.ada.job("once", SOON, then="next")
    world.run(6000)
    sent = len(world.triggers)
    world.downtime(2 * DAY)
    world.run(MINUTE)
    condition = world.ada.call("GET", f"{path}/condition").json
    assert (len(world.triggers), condition["cause"]) == (sent, "hand_on_result_expired")


def test_the_setting_has_limits():
    name = "AGENTCRON_RETENTION_DAYS"
    assert Settings.from_environment({name: " 7 "}).policy().retention_ms == 7 * DAY
    for text in ("0", "3651", "7d"):
        with pytest.raises(CannotStart, match="from 1 to 3650"):
            Settings.from_environment({name: text})
