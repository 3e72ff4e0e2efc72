"""A deleted job takes with it the targets that were declared for it alone."""

import pytest

from agentcron.core.management.declaring_targets import declare_for_job
from agentcron.core.targets.declared import TARGETS, name_for_job
from agentcron.entrypoints.config.target_recipes import build_recipe
from tests.support.owners import HOOK_URL, SOON, OwnerWorld, grant


@pytest.fixture
def world():
    world = OwnerWorld()
    for role, fields in ("job", {"webhook": HOOK_URL}), ("watch", {"url": HOOK_URL}):
        declare_for_job(world.engine, "news", build_recipe({}, **fields), role)
        grant(world, name_for_job("news", role), world.member.id)
    return world


def targets(world):
    return world.engine.transact(lambda tx: {target.name for target in tx.scan(TARGETS)})


def test_its_own_go_and_a_shared_one_stays(world):
    path = world.ada.job("news", target="job:news", watch={"target": "watch:news"}, then="hook")
    world.ada.call("DELETE", path)
    assert targets(world) == {"hook"}


def test_a_finished_job_keeps_its_own_until_it_is_deleted(world):
    path = world.ada.job("news", SOON, target="job:news")
    world.run(60_000)
    assert world.ada.call("GET", path).json["status"] == "completed"
    assert "job:news" in targets(world)
    world.ada.call("DELETE", path)
    assert "job:news" not in targets(world)


def test_one_that_another_job_uses_stays(world):
    path = world.ada.job("news", target="job:news")
    world.ada.job("other", target="job:news")
    world.ada.call("DELETE", path)
    assert "job:news" in targets(world)
