import json

import pytest

from tests.entrypoints.spending.rig import PRESET, spends
from tests.entrypoints.targets.rig import Program, Server


@pytest.fixture
def preset(tmp_path):
    (tmp_path / "paid.toml").write_text(PRESET)
    return str(tmp_path / "paid.toml")


@pytest.fixture
def agent():
    with Server() as agent:
        agent.answers = [spends(100)]
        yield agent


@pytest.fixture
def program(agent, preset):
    """Its target "agent" reports tokens and cost. `told()` is what its target "phone" got."""
    program = Program(allow_networks="127.0.0.1/32")
    program.declare = lambda name="agent", **caps: program.ensure_target(
        name, preset=preset, url=agent.url, **caps
    )
    program.declare()
    with Server() as phone:
        program.ensure_target("phone", url=phone.url, body={"text": "{{prompt}}"})
        program.told = lambda: [json.loads(got.text)["text"] for got in phone.got]
        yield program
        program.stop()
