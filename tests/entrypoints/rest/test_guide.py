import hashlib
import hmac
import re

from agentcron.entrypoints.operations.catalog import OPERATIONS
from tests.support.world import PUBLIC_URL, World


def guide(world):
    return world.client.simulate_get("/llms.txt").text


def test_it_is_served_at_the_root_with_this_deployments_url_and_limits():
    world = World(creates_per_minute=7)
    root = world.client.simulate_get("/")
    assert (root.text, root.headers["Content-Type"]) == (guide(world), "text/plain; charset=utf-8")
    assert f"POST {PUBLIC_URL}/v1/jobs" in root.text
    assert "7 new jobs a minute" in root.text
    assert "registration token" not in root.text
    assert "registration token" in guide(World(registration_token="sesame"))


def test_it_stays_small_enough_to_read_whole(world):
    assert len(guide(world)) < 16_000


def test_every_path_that_it_names_is_served(world):
    served = {re.sub(r"\{\w+\}", "{}", op.path) for op in OPERATIONS.values()}
    named = re.findall(r"(/(?:api/)?v1/[\w/{}-]+)", guide(world))
    assert len(named) > 15
    assert {re.sub(r"\{\w+\}", "{}", path) for path in named} <= served


def test_the_vector_holds_by_the_rule_as_written(world):
    vector = dict(re.findall(r"^    ([\w -]+): (.*)$", guide(world), re.MULTILINE))

    def sign(version, body):
        signed = f"{version}:{vector['timestamp']}:{vector['delivery_id']}:{body}"
        return hmac.new(vector["hmac_secret"].encode(), signed.encode(), hashlib.sha256).hexdigest()

    assert vector["X-Cronjob-Signature"] == "v1=" + sign("v1", vector["raw body"])
    assert vector["in-body signature"] == sign("v1b", vector["canonical body"])
    assert "\n## Signature\n" in guide(world)
