"""Running `agentcron apply` against a served world."""

import json

from click.testing import CliRunner

from agentcron.core.wire.signing import header_signature
from agentcron.entrypoints.cli.main import main
from tests.entrypoints.client.served import API_KEY
from tests.support.world import WEBHOOK_URL

AGENT = '[[agents]]\nname = "a"\n'
WEBHOOK = f'[agents.webhook]\nurl = "{WEBHOOK_URL}"\n'


def schedule(key, **fields):
    lines = [f"{n} = {json.dumps(v)}\n" for n, v in {"schedule_key": key, **fields}.items()]
    return "[[agents.schedules]]\n" + "".join(lines)


def apply(world, directory, content, *options, exit_code=0, **environment):
    file = directory / "agents.toml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    world.requests.clear()
    environment = {"AGENTCRON_URL": world.url, "AGENTCRON_API_KEY": API_KEY, **environment}
    result = CliRunner().invoke(
        main, ["apply", str(file), *options], env=environment, catch_exceptions=False
    )
    assert result.exit_code == exit_code, result.output
    return result.output if exit_code else result.stdout


def writes_but_marks(world):
    return [request for request in world.writes if request.path != "/v1/file-marks"]


def the_agent(world):
    [agent] = world.api().agents()
    return world.api().agent(agent["id"])


def schedules(world, field):
    return {found["schedule_key"]: found[field] for found in the_agent(world).schedules()}


def kept_secret(world, directory):
    entries = json.loads((directory / "agents.secrets.json").read_text())
    return entries[the_agent(world).id]["hmac_secret"]


def is_signed_first_with(secret, trigger):
    headers = trigger.headers
    timestamp, delivery_id = int(headers["X-Cronjob-Timestamp"]), headers["X-Cronjob-Delivery-Id"]
    signature = header_signature(secret, timestamp, delivery_id, trigger.body)
    return headers["X-Cronjob-Signature"].startswith(f"v1={signature}")
