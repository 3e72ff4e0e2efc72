from agentcron.core.jobs.job_repository import JOBS
from tests.support.stores import FlakyStore
from tests.support.world import World


def test_of_two_racing_claims_one_wins():
    world = World(FlakyStore())
    job = world.pending_job()
    world.run()
    answers = []

    def rival():
        world.store.before_commit = lambda: None
        answers.append(job.poll().json)

    world.store.before_commit = rival
    answers.append(job.poll().json)
    assert ["hmac_secret" in answer for answer in answers] == [True, False]


def test_a_secret_whose_commit_reported_an_error_is_still_handed_over():
    world = World(FlakyStore())
    job = world.pending_job()
    world.run()
    world.store.loses_reply_to = lambda changes: True
    token = job.poll().json["management_token"]
    assert job.call("GET", token=token).status_code == 200


def test_of_two_racing_creations_one_gets_the_last_of_the_allowance():
    world = World(FlakyStore(), creates_per_minute=1, pending_per_host=0)

    def rival():
        world.store.before_commit = lambda: None
        world.pending_job()

    world.store.before_commit = rival
    assert world.request_job().status_code == 429


def test_a_scan_keeps_its_bounds_on_every_page(world):
    ids = sorted(world.pending_job().id for _ in range(7))
    tx = world.engine.begin(world.start_ms)
    for reverse in (False, True):
        jobs = tx.scan(JOBS, after=ids[0], before=ids[-1], reverse=reverse, page_size=2)
        assert [job.id for job in jobs] == sorted(ids[1:-1], reverse=reverse)
