from agentcron.core.jobs.destination import Destination
from agentcron.core.jobs.endpoints import new_endpoint
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.jobs.spec import Spec
from agentcron.core.management.keyed import ensure_job
from agentcron.core.schedules.schedule import Interval
from tests.support.world import MINUTE, WEBHOOK_URL


def test_with_no_endpoint_triggers_wait_until_there_is_one(world):
    spec = Spec(schedule=Interval(60, world.start_ms), settings=DeliverySettings())
    world.engine.transact(lambda tx: ensure_job(tx, "a", spec, Destination("inbox")))
    world.run(MINUTE)
    assert not world.triggers
    world.engine.transact(
        lambda tx: ensure_job(
            tx, "a", spec, Destination(endpoint=new_endpoint(tx, WEBHOOK_URL, None))
        )
    )
    world.run()
    assert world.sent("run_number") == [1]
    world.engine.transact(lambda tx: ensure_job(tx, "a", spec, Destination("inbox")))
