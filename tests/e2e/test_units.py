"""The systemd samples, as far as they can be run without systemd."""

import shlex
from configparser import ConfigParser

import pytest

from tests.support.service import CHECKOUT, Service

pytestmark = pytest.mark.integration

SAMPLES = CHECKOUT / "docs/deploy"


def start_unit(name, state_directory):
    unit = ConfigParser()
    unit.read(SAMPLES / name)
    assert unit["Service"]["EnvironmentFile"] == "/etc/agentcron.env"
    lines = (SAMPLES / "agentcron.env").read_text().splitlines()
    settings = dict(line.removeprefix("AGENTCRON_").split("=") for line in lines if line[0] != "#")
    store_url = settings.pop("STORE").replace("/var/lib/agentcron", str(state_directory))
    _, command, *options = shlex.split(unit["Service"]["ExecStart"])
    assert options == ([] if command == "worker" else ["--bind", "127.0.0.1:8080"])
    return Service(command, store_url, state_directory, settings=settings | {"ALLOW_NETWORKS": ""})


def test_the_units_start_with_the_sample_settings_and_stop_cleanly(tmp_path):
    with start_unit("agentcron.service", tmp_path) as service:
        document = service.wait_until_ready().call("GET", "/openapi.json")
        assert document["servers"][0]["url"] == "https://cron.example.com"
        with start_unit("agentcron-worker.service", tmp_path) as worker:
            worker.child("worker")
            assert (worker.stop(), service.stop()) == (0, 0)
    assert (tmp_path / "agentcron.db").exists()
    assert not service.events("unknown setting")
