import json

import pytest
import urllib3

from tests.entrypoints.targets.rig import AWKWARD
from tests.presets.real_programs import TOKEN

pytestmark = [pytest.mark.integration, pytest.mark.agents, pytest.mark.timeout(600)]


def test_an_agents_answer_is_handed_on_to_a_real_ntfy(program, real_url, monkeypatch):
    monkeypatch.setenv("ITS_TOKEN", TOKEN)
    url, prompt = real_url("ntfy"), f"{AWKWARD} note-echo"
    program.ensure_target("it", preset="a2a", url=real_url("a2a"), token_env="ITS_TOKEN")
    program.ensure_target("phone", notify=f"{url.replace('http', 'ntfy')}/alerts?mode=private")
    program.once("it", prompt=prompt, then="phone")
    program.wait(60)
    lines = urllib3.request("GET", f"{url}/alerts/json?poll=1").data.splitlines()
    assert [json.loads(line)["message"] for line in lines] == [prompt]


@pytest.mark.parametrize("word", ["word", "слово", "言葉", "🙂", '"\\"'])
def test_a_long_answer_reaches_a_real_ntfy_whole(program, real_url, word):
    url, topic = real_url("ntfy"), word.encode().hex()
    words = [word] * (6000 // len(f"{word} ".encode()))
    program.ensure_target("it", command=["cat"])
    program.ensure_target("phone", notify=f"{url.replace('http', 'ntfy')}/{topic}?mode=private")
    run = program.once("it", prompt=" ".join(words), then="phone")
    assert run["handed_on"][0]["status"] == "succeeded"
    lines = urllib3.request("GET", f"{url}/{topic}/json?poll=1").data.splitlines()
    assert " ".join(json.loads(line)["message"] for line in lines).split() == words
