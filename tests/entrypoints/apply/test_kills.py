from itertools import count

import pytest

from agentcron.entrypoints.client.connection import Connection
from tests.entrypoints.apply.applying import (
    AGENT,
    WEBHOOK,
    apply,
    is_signed_first_with,
    kept_secret,
    schedule,
    schedules,
)
from tests.entrypoints.client.served import served
from tests.support.world import DAY, MINUTE

EARLIER = AGENT + schedule("s", expression="@daily") + schedule("old", expression="@daily")
WANTED = AGENT + 'charter = "c"\n' + WEBHOOK + schedule("s", expression="@every 1m")


class Killed(BaseException):
    pass


def is_killed_at(point, world, directory):
    """Each write has two points: before it is sent, and before its answer is used."""
    points, send = count(), Connection._send_once

    def cut_off(*arguments):
        if arguments[1] == "GET":
            return send(*arguments)
        if next(points) == point:
            raise Killed
        try:
            return send(*arguments)
        finally:
            if next(points) == point:
                raise Killed

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Connection, "_send_once", cut_off)
        try:
            apply(world, directory, WANTED, "--prune")
        except Killed:
            return True
    return False


def check_rerun_finishes(world, directory):
    apply(world, directory, WANTED, "--prune")
    world.run(MINUTE)
    assert schedules(world, "expression") == {"s": "@every 1m"}
    assert is_signed_first_with(kept_secret(world, directory), world.triggers[-1])
    assert apply(world, directory, WANTED, "--prune") == "Nothing to change.\n"


@pytest.mark.parametrize("earlier", [None, EARLIER], ids=["new", "edit"])
@pytest.mark.parametrize("pause_ms", [0, 2 * DAY], ids=["at once", "once receipts have expired"])
def test_a_run_killed_at_any_point_finishes_when_run_again(tmp_path, earlier, pause_ms):
    for point in count():
        (directory := tmp_path / str(point)).mkdir()
        with served() as world:
            if earlier:
                apply(world, directory, earlier)
            if not is_killed_at(point, world, directory):
                break
            world.downtime(pause_ms)
            check_rerun_finishes(world, directory)
    assert point >= 10


def test_the_rerun_may_be_killed_too(tmp_path):
    for point in count():
        (directory := tmp_path / str(point)).mkdir()
        with served() as world:
            assert is_killed_at(5, world, directory)
            assert world.requests[-1].method == "PUT"
            if not is_killed_at(point, world, directory):
                break
            check_rerun_finishes(world, directory)
    assert any("rotate-secret" in request.path for request in world.writes)


@pytest.mark.parametrize("suffix", ["/agents/", "/webhook/", "/schedules/"])
def test_a_killed_runs_request_may_land_during_the_rerun(world, tmp_path, suffix):
    def overtaken(answer):
        request = world.requests[-1]
        world.answer(request._replace(headers=request.headers | {"Idempotency-Key": "earlier"}))
        return answer()

    world.fail(1, overtaken, lambda request: request.is_write and request.path.endswith(suffix))
    check_rerun_finishes(world, tmp_path)
