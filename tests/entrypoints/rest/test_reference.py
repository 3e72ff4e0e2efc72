"""Other tests hold their replies against the reference in passing. This one says if it could."""

from tests.support import reference
from tests.support.world import MINUTE, WEBHOOK_URL, World, reply


class NotingWorld(World):
    def __init__(self):
        super().__init__()
        self.checked = set()

    def call(self, method, path, *more, **named):
        result = super().call(method, path, *more, **named)
        self.checked.add(reference.check_response(method, path, result.status_code, result.json))
        return result


@reference.needed
def test_a_reply_of_every_operation_matches_the_reference():
    world = NotingWorld()
    world.call("POST", "/", {"webhook_url": WEBHOOK_URL, "schedule": {"cron": "@daily"}})
    job = world.job()
    world.run(MINUTE)
    job.detail()
    job.call("PATCH", body={"max_runs": 99})
    for action in "/pause", "/resume", "/rotate-secret":
        job.call("POST", action)
    job.token = job.call("POST", "/rotate-token").json["management_token"]
    job.read()
    job.call("GET", "/stats")
    job.call("DELETE")
    world.status()

    world.on_challenge = lambda _: reply()
    pending = world.pending_job()
    world.run(MINUTE)
    pending.resend()
    world.run()
    pending.verify()

    paths = reference.document()["paths"].values()
    assert world.checked == {it["operationId"] for path in paths for it in path.values()}
