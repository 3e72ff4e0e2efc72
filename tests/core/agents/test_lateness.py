from tests.support.agents import AgentWorld
from tests.support.world import HOUR, MINUTE


def test_time_spent_inactive_is_not_the_schedulers_lateness():
    world = AgentWorld()
    agent = world.api.live_agent()
    agent.request_schedule("timer", kind="once", expression=None, run_at=world.at(MINUTE))
    agent.post("deactivate/")
    world.run(HOUR // 2)
    agent.post("activate/")
    world.run()
    assert world.fired("timer") == [world.at(MINUTE)]
    assert world.status()["status"] == "ok"
