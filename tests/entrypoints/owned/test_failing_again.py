from tests.support.owners import OwnerWorld
from tests.support.world import DAY, MINUTE, reply


def test_old_failures_that_fail_again_do_not_disable_the_job():
    world = OwnerWorld()
    path = world.ada.job("daily", {"cron": "0 9 * * *"})
    world.on_trigger = lambda _: reply(404)
    world.run(12 * DAY)
    assert world.ada.resend()["count"] == 12
    world.run(MINUTE)
    job = world.ada.call("GET", path).json
    assert (len(world.triggers), job["status"], job["consecutive_failures"]) == (24, "active", 12)
