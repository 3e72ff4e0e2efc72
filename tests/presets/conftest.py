"""`agent` is a preset's target on the real program, or on the replies recorded from it.

RECORD_REPLIES=1 make test-agents records them again.
"""

import os
from contextlib import ExitStack
from functools import cache
from unittest.mock import patch

import pytest

from tests.entrypoints.targets.conftest import program, server  # noqa: F401
from tests.presets.agent import FIELDS, Agent, program_of
from tests.presets.mock_model import MockModel
from tests.presets.real_programs import COMMANDS, environment_of, serving
from tests.presets.recording import Transcript, recorded, write_player


@pytest.fixture(scope="session")
def model():
    with MockModel() as model:
        yield model


@pytest.fixture(scope="session")
def real_url(model, tmp_path_factory):
    """Gives a real server's origin, and starts the server the first time."""
    with ExitStack() as stack:
        yield cache(
            lambda name: stack.enter_context(serving(name, tmp_path_factory.mktemp(name), model))
        )


@pytest.fixture
def agent(request, program, monkeypatch, tmp_path, tmp_path_factory):  # noqa: F811
    (preset, is_real), test = request.param, request.node.originalname
    name, transcript = program_of(preset), Transcript(monkeypatch)
    fields, home = dict(FIELDS.get(preset, {})), tmp_path / "home"
    environment, model = {"PATH": f"{tmp_path}:{os.defpath}"}, None
    if name in COMMANDS:
        fields["cwd"] = tmp_path / "work"
        fields["cwd"].mkdir()
        home.mkdir()
    if is_real:
        model = request.getfixturevalue("model")
        model.heard.clear()
        model.models.clear()
        if name in COMMANDS:
            environment = environment_of(name, home, model) | COMMANDS[name](home, model.url)
            fields["env"] = list(environment)
        else:
            fields["url"] = request.getfixturevalue("real_url")(name)
    else:
        replies = [exchange["reply"] for exchange in recorded(preset, test)]
        if name in COMMANDS:
            write_player(tmp_path / name, replies)
        else:
            player = request.getfixturevalue("server")
            player.answers = [(reply["status"], reply["body"]) for reply in replies]
            fields["url"] = player.url

    def declare(token, **changes):
        with patch.dict(os.environ, environment | {"ITS_TOKEN": token}, clear=True):
            token_env = None if preset == "opencode" else "ITS_TOKEN"
            program.ensure_target("it", preset=preset, token_env=token_env, **fields | changes)

    yield Agent(preset, program, declare, transcript, model, home, fields.get("cwd"))
    if not is_real:
        assert transcript.sent == [exchange["sent"] for exchange in recorded(preset, test)]
    elif os.environ.get("RECORD_REPLIES") and name != "a2a":
        transcript.save(preset, name, test, tmp_path_factory.getbasetemp())
