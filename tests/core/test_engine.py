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
