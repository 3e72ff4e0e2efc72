import json

import pytest

from agentcron import Refusal
from tests.entrypoints.targets.rig import AWKWARD, HOURLY, SOON, Program, Server

DAY_SEC = 86_400


@pytest.fixture
def phone(program):
    with Server() as phone:
        program.ensure_target("phone", notify=phone.url.replace("http", "json"))
        phone.messages = lambda: [json.loads(got.text)["message"] for got in phone.got]
        yield phone


@pytest.fixture
def agent(program, server):
    program.ensure_target("agent", url=server.url)
    return server


def test_a_result_reaches_a_phone_as_it_is_and_the_log_says_so(program, agent, phone):
    agent.answers = [(200, AWKWARD)]
    run = program.once("agent", "news", then="phone")
    assert (phone.messages(), json.loads(phone.got[0].text)["title"]) == ([AWKWARD], "news")
    assert run["handed_on"] == [
        {"purpose": "then", "target": "phone", "status": "succeeded", "attempts": 1, "error": None}
    ]
    assert [job["key"] for job in program.jobs()] == ["news"]


def test_a_result_is_the_prompt_of_a_second_agent(program, agent):
    agent.answers = [(200, AWKWARD)]
    program.ensure_target(
        "second", url=agent.url, body=["{{result}}", "{{prompt}}", "{{payload.n}}"]
    )
    program.once("agent", then="second", payload={"n": 7})
    assert json.loads(agent.got[1].text) == [AWKWARD, AWKWARD, "7"]


@pytest.mark.parametrize("text", ["", " \n", "NO_REPLY", "[SILENT]\n", "HEARTBEAT_OK"])
def test_a_result_that_says_nothing_is_not_handed_on(program, agent, phone, text):
    agent.answers = [(200, text)]
    run = program.once("agent", then="phone")
    assert (run["status"], "handed_on" in run, phone.got) == ("succeeded", False, [])


def test_while_a_hand_on_is_retried_the_job_is_failing_and_the_agent_is_left_alone(
    program, agent, phone
):
    phone.answers = [(500, "")]
    program.once("agent", then="phone")
    program.wait(3600)
    condition = program.condition("job")
    assert (condition["state"], condition["cause"]) == ("failing", "hand_on_not_notified")
    phone.answers = [(200, "")]
    program.wait(2 * 3600)
    assert program.last()["handed_on"][0]["status"] == "succeeded"
    assert (program.condition("job")["state"], len(agent.got)) == ("finished", 1)


def test_a_hand_on_is_committed_with_its_result(server, tmp_path):
    """The worker that ends the run cannot hand it on, and so it is as if it had died just then."""
    url = f"sqlite:///{tmp_path}/a.db"
    first = Program(url, settings={"AGENTCRON_RUN_COMMANDS": "false"})
    first.ensure_target("agent", url=server.url)
    first.ensure_target("file", command=["sh", "-c", "cat > heard"], cwd=str(tmp_path))
    assert first.once("agent", then="file")["handed_on"][0]["status"] == "pending"
    Program(url).wait(60)
    assert ((tmp_path / "heard").read_text(), len(server.got)) == ("fine", 1)


def test_a_failure_is_told_at_once_and_then_once_a_day(program, agent, phone):
    agent.answers = [(500, "out of credit")]
    program.ensure_job("job", {"interval_sec": 4 * 3600}, target="agent", on_failure="phone")
    program.wait(4 * 3600 + 1)
    [message] = phone.messages()
    assert "job" in message and "http_500" in message and message.endswith("out of credit")
    program.wait(DAY_SEC - 2)
    assert len(phone.got) == 1
    program.wait(2)
    assert len(phone.got) == 2


def test_a_missed_run_is_told(program, agent, phone):
    program.ensure_job("job", SOON, target="agent", on_failure="phone", catchup_policy="skip")
    program.clock.advance(3_600_000)
    program.wait(1)
    assert "was missed (catchup_skipped)" in phone.messages()[0]


def test_a_result_that_cannot_be_handed_on_is_told(program, agent, phone):
    program.ensure_target("second", command=["false"])
    program.once("agent", then="second", on_failure="phone")
    assert "hand_on_command_failed" in phone.messages()[0]
    assert program.condition("job")["cause"] == "hand_on_command_failed"


def test_a_job_that_no_longer_hands_on_stops_failing(program, agent):
    program.ensure_target("second", command=["false"])
    for then, state in (("second", "failing"), (None, "fine")):
        program.ensure_job("job", HOURLY, target="agent", then=then)
        program.wait(3601)
        assert program.condition("job")["state"] == state


def test_a_result_is_not_taken_for_markup_by_a_service_that_reads_html(program, agent, phone):
    agent.answers = [(200, "<b>1<2")]
    program.ensure_target("chat", notify=phone.url.replace("http", "json") + "?format=html")
    program.once("agent", then="chat")
    assert phone.messages() == ["&lt;b&gt;1&lt;2"]


@pytest.mark.parametrize("words", [8000, 50_000])
def test_a_long_result_comes_in_a_few_messages_that_the_service_takes(program, agent, phone, words):
    agent.answers = [(200, f"first {'word ' * words}last")]
    program.once("agent", then="phone")
    messages = phone.messages()
    assert max(map(len, messages)) <= 32_768 and len(messages) <= 6
    assert messages[0].startswith("first") and messages[-1].endswith("last")
    assert ("[…]" in "".join(messages)) == (words > 8000)


def test_a_handlers_long_result_keeps_its_start_and_its_end(program):
    program.handler("work")(lambda _: f"first {'x' * 300_000} last")
    program.ensure_job("job", SOON, handler="work")
    program.wait(2)
    result = program.last()["result"]
    assert result["truncated"] and result["text"].split()[::4] == ["first", "last"]


def test_what_a_handler_returns_is_its_result(program, phone):
    program.handler("work")(lambda trigger: f"{trigger['prompt']} done")
    program.ensure_job("job", SOON, handler="work", prompt="It is", then="phone", timeout_sec=600)
    program.wait(2)
    assert (program.last()["result"]["text"], phone.messages()) == ("It is done", ["It is done"])


def test_an_unknown_target_is_refused_with_the_nearest_name(program, agent, phone):
    with pytest.raises(Refusal, match="Did you mean 'phone'"):
        program.ensure_job("job", HOURLY, target="agent", then="phones")


def test_declaring_the_same_again_writes_nothing(program, agent, phone):
    fields = {"target": "agent", "prompt": "Hi", "then": "phone", "labels": {"a": "b"}}
    before = program.ensure_job("job", HOURLY, **fields)
    program.wait(60)
    assert program.ensure_job("job", HOURLY, **fields) == before
    assert fields.items() <= before.items()
