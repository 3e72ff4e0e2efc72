import pytest

from agentcron.core.console.target_uses import TARGETS_PER_PAGE
from tests.support.console import signed_in
from tests.support.owners import SOON, OwnerWorld, declare
from tests.support.world import HOUR, MINUTE, World, reply


@pytest.fixture
def world():
    return OwnerWorld()


def test_with_none_it_says_which_command_to_run(world):
    newcomer = signed_in(world, world.authority.member(name="eve"))
    for path in "/targets", "/jobs/new":
        assert "agentcron target grant" in newcomer.get(path).text
        assert "agentcron target add" in signed_in(World()).get(path).text


def test_each_visitor_sees_their_own_targets_and_jobs_and_no_address(world):
    eve = world.authority.member(name="eve")
    declare(world, "hook", eve.id)
    declare(world, "private", command=["echo", "a-private-argument"])
    world.ada.job("digest", SOON)
    world.owner(eve).job("diary")
    world.run(MINUTE)
    ada, hers, all_ = (signed_in(world, it).get("/targets") for it in (world.member, eve, None))
    assert "hook Webhook Succeeded 55 s ago digest" in ada.text and "diary" not in ada.text
    assert "hook Webhook No recent run diary" in hers.text and "private" not in hers.text
    assert "private Command No recent run No job" in all_.text and "diary" in all_.text
    for hidden in "10.1.2.3", "private-", world.secret:
        assert hidden not in all_.html + ada.html
    assert signed_in(world, token=world.job().token).get("/targets").status == 403


def test_an_outcome_is_that_of_the_target_that_was_called(world):
    for name in "phone", "other":
        declare(world, name, world.member.id)
    world.ada.job("digest", on_failure="phone")
    replies = iter([reply(400), reply(200)])
    world.on_trigger = lambda _: next(replies)
    world.run(HOUR + MINUTE)
    tab = signed_in(world, world.member)
    text = tab.get("/targets").text
    assert "hook Webhook Failed" in text and "phone Webhook Succeeded" in text
    world.ada.put("digest", target="other")
    assert "other Webhook No recent run digest" in tab.get("/targets").text


def test_the_operator_sees_how_a_members_finished_timer_went(world):
    world.on_trigger = lambda _: reply(404)
    world.ada.job("reminder", SOON)
    world.run(MINUTE)
    assert "hook Webhook Failed 55 s ago reminder" in signed_in(world).get("/targets").text


def test_a_long_list_has_pages(world):
    for number in range(TARGETS_PER_PAGE):
        declare(world, f"a{number:02}")
    tab = signed_in(world)
    first = tab.get("/targets")
    second = tab.get(first.values("a", "href")[-1].removeprefix("/console"))
    assert "hook Webhook" not in first.text and "hook Webhook" in second.text
