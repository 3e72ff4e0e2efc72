import json
import socket
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from agentcron import Refusal
from agentcron.core.maintenance.synchronizing import sync_schedules
from agentcron.core.ports.transport import Reply
from agentcron.core.targets.request import RequestTarget
from agentcron.receiver import verify_trigger
from tests.entrypoints.targets.rig import AWKWARD, HOURLY, SOON, Program

DAY_SEC = 86_400


def test_a_server_that_wants_its_own_json_and_a_token_is_woken(program, server, monkeypatch):
    monkeypatch.setenv("ITS_TOKEN", "sk-very-private\n")
    server.answers = [(200, {"reply": {"text": "It is sk-very-private."}})]
    body = '{"message": "{{prompt}}", "n": 1.10}'
    program.ensure_target(
        "it", url=server.url, body=body, token_env="ITS_TOKEN", result="reply.text"
    )
    run = program.once("it", prompt=AWKWARD)
    [got] = server.got
    assert json.loads(got.text)["message"] == AWKWARD and got.text.endswith("1.10}")
    assert got.headers["Authorization"] == "Bearer sk-very-private"
    assert got.headers["Content-Type"] == "application/json"
    assert run["result"] == {"text": "It is [secret].", "truncated": False}
    assert "very-private" not in repr([run, program.job("job"), program.targets()])


def test_a_prompt_stays_one_part_of_a_url_or_a_form(program, server):
    program.ensure_target(
        "it",
        url=server.url + "/say/{{prompt}}?q={{prompt}}",
        method="put",
        headers={"Content-Type": "application/x-www-form-urlencoded"},
        body="text={{prompt}}",
    )
    program.once("it", prompt=AWKWARD + "/..")
    [got] = server.got
    url = urlsplit(got.path)
    texts = [
        unquote(url.path.split("/")[2]),
        *parse_qs(url.query)["q"],
        *parse_qs(got.text)["text"],
    ]
    assert (got.method, texts) == ("PUT", [AWKWARD + "/.."] * 3)


@pytest.mark.parametrize(
    ("fields", "prompt"),
    [({"path": "/a/{{prompt}}/b"}, ".."), ({"X-Say": "{{prompt}}"}, "a\r\nB: c")],
)
def test_a_prompt_that_would_leave_its_place_is_not_sent(program, server, fields, prompt):
    program.ensure_target("it", url=server.url + fields.pop("path", ""), headers=fields)
    assert program.once("it", prompt=prompt)["final_reason"] == "value_does_not_fit"
    assert server.got == []


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((500, "broke"), "http_500"),
        ((504, ""), "http_504"),
        ((None, ""), "connection_error"),
        ((401, "who?"), "token_refused"),
        ((200, "<html>"), "unexpected_answer"),
        ((200, {"other": 1}), "unexpected_answer"),
    ],
)
def test_work_that_may_have_begun_is_not_repeated(program, server, answer, cause):
    server.answers = [answer]
    program.ensure_target("it", url=server.url, result="text")
    program.once("it")
    program.wait(DAY_SEC)
    assert (program.last()["final_reason"], len(server.got)) == (cause, 1)


def test_an_agent_that_is_away_is_tried_until_it_is_back(program, server):
    server.answers = [(503, ""), (429, ""), (502, "")] * 3 + [(200, "back")]
    program.ensure_target("it", url=server.url)
    program.once("it")
    program.wait(DAY_SEC)
    assert (program.last()["result"]["text"], len(server.got)) == ("back", 10)


def test_an_agent_that_is_off_for_days_never_has_its_job_disabled(program):
    with socket.socket() as bound_but_not_listening:
        bound_but_not_listening.bind(("127.0.0.1", 0))
        program.ensure_target(
            "it", url=f"http://127.0.0.1:{bound_but_not_listening.getsockname()[1]}"
        )
        program.ensure_job("job", {"interval_sec": 7200}, target="it", retry_base_sec=3600)
        program.wait(3 * DAY_SEC)
    assert program.runs("job")[1]["attempts"] > 1
    assert (program.job("job")["status"], program.condition("job")["state"]) == (
        "active",
        "failing",
    )


def test_declaring_an_address_opens_it_to_no_other_job(program, server):
    program.ensure_target("it", url=server.url)
    with pytest.raises(Refusal, match="not a public address"):
        program.ensure_job("job", SOON, webhook_url=server.url)


def test_the_session_is_one_for_a_job_that_keeps_it_and_new_otherwise(program, server):
    program.ensure_target("it", url=server.url + "/{{job}}", body="{{session}}")
    program.ensure_job("keeps", HOURLY, target="it", session="keep")
    program.ensure_job("fresh", HOURLY, target="it")
    program.wait(2 * 3600)
    sessions = [
        {got.text for got in server.got if got.path == path} for path in ("/keeps", "/fresh")
    ]
    assert list(map(len, sessions)) == [1, 2]


def test_a_declared_webhook_signs_all_its_jobs_with_one_secret_and_gets_no_challenge(server):
    program = Program()
    secret = program.ensure_target("it", webhook=server.url)["hmac_secret"]
    assert "hmac_secret" not in program.ensure_target("it", webhook=server.url + "/moved")
    for key in "ab":
        run = program.once("it", key, prompt=AWKWARD)
    triggers = [
        verify_trigger(got.text, got.headers, secret, now_sec=program.clock.now_ms() / 1000)
        for got in server.got
    ]
    assert [trigger["prompt"] for trigger in triggers] == [AWKWARD] * 2
    assert (run["result"]["text"], program.hmac_secret("a")) == ("fine", secret)
    assert program.job("a")["timeout_sec"] == 10


def test_nothing_of_a_target_a_prompt_or_a_result_is_stored_in_the_clear(server, tmp_path):
    program = Program(f"sqlite:///{tmp_path}/a.db")
    server.answers = [(200, "private answer")]
    program.ensure_target("it", url=server.url + "/private-path", headers={"X-Key": "private key"})
    assert program.once("it", prompt="private prompt")["result"]["text"] == "private answer"
    assert not any(b"private" in path.read_bytes() for path in tmp_path.glob("a.db*"))


@pytest.mark.parametrize("failure", ["tls_error", "connection_error", "timeout"])
@pytest.mark.parametrize("is_unsent", [True, False])
def test_only_a_request_that_never_left_is_free_to_repeat(failure, is_unsent):
    reply = Reply("id", 1, failure=failure, is_unsent=is_unsent)
    assert RequestTarget().judge(None, None, reply).was_away == is_unsent


def test_an_answer_that_breaks_off_is_kept_and_is_no_success(program, server):
    server.answers, server.unsent_bytes = [(200, "It is safe to")], 100
    program.ensure_target("it", url=server.url)
    run = program.once("it", then="it")
    assert (run["final_reason"], len(server.got)) == ("answer_cut_off", 1)
    assert run["result"] == {"text": "It is safe to", "truncated": True}


def test_an_answer_that_is_only_too_long_is_a_success(program, server):
    server.answers = [(200, "x" * 5_000_000)]
    program.ensure_target("it", url=server.url)
    run = program.once("it")
    assert (run["status"], run["result"]["truncated"]) == ("succeeded", True)


def task(state, text=""):
    artifacts = [{"parts": [{"text": text}]}]
    return 200, {"result": {"id": "t", "status": {"state": state}, "artifacts": artifacts}}


@pytest.mark.parametrize(
    ("state", "ending"), [("COMPLETED", ("succeeded", None)), ("WORKING", ("failed", "timeout"))]
)
def test_a_task_is_asked_about_after_a_sleep_past_its_timeout(program, server, state, ending):
    server.answers = [task("TASK_STATE_WORKING")]
    program.ensure_target("it", preset="a2a", url=server.url)
    program.once("it")
    server.answers = [task(f"TASK_STATE_{state}", "done")]
    program.clock.advance(8 * 3_600_000)
    program.wait(1)
    assert (program.last()["status"], program.last()["final_reason"]) == ending
    assert sum("SendMessage" in got.text for got in server.got) == 1


@pytest.mark.parametrize(
    ("path", "body", "echoed"),
    [
        ("/?api_key=very%2Bprivate", "", "very%2Bprivate"),
        ("/?api_key=very%2Bprivate", "", "very+private"),
        ("/bot1234:AAEvery9private0xK2w/send", "", "bot1234:AAEvery9private0xK2w"),
        ("/", '{"auth": {"accessToken": "very-private"}, "q": "{{prompt}}"}', "very-private"),
        ("/", "password=very-private&q={{prompt}}", "very-private"),
    ],
)
def test_a_token_is_hidden_wherever_in_the_request_it_was(program, server, path, body, echoed):
    server.answers = [(404, f"Cannot POST {echoed}")]
    program.ensure_target("it", url=server.url + path, body=body)
    assert program.once("it")["result"]["text"] == "Cannot POST [secret]"


def test_a_webhooks_token_is_hidden_in_its_answer(program, server):
    server.answers = [(200, "Got /?token=very-private")]
    program.ensure_target("it", webhook=f"{server.url}/?token=very-private")
    run = program.once("it")
    assert run["result"]["text"] == "Got /?token=[secret]" and "very-private" not in repr(run)


def test_ordinary_words_are_not_taken_for_secrets(program, server):
    text = "climate by Lovelace, in gothic, for claude-sonnet-4-5-20250929 and 100000 readers"
    server.answers = [(200, text)]
    query = "keywords=climate&author=Lovelace&design=gothic&max_tokens=100000"
    program.ensure_target("it", url=f"{server.url}/claude-sonnet-4-5-20250929?{query}")
    assert program.once("it")["result"]["text"] == text


@pytest.mark.parametrize("is_removed_first", [False, True])
def test_a_webhook_that_becomes_an_agent_has_its_jobs_paid_for_once(
    program, server, is_removed_first
):
    server.answers = [(500, "")]
    program.ensure_target("it", webhook=server.url)
    program.ensure_job("job", SOON, target="it", retry_base_sec=7)
    if is_removed_first:
        program.remove_target("it")
    program.ensure_target("it", url=server.url)
    job = program.job("job")
    assert (job["timeout_ms"], job["retry_base_sec"]) == (1_800_000, 7)
    program.wait(DAY_SEC)
    assert len(server.got) == 1


def test_a_task_is_still_asked_about_after_the_clock_is_set_back(program, server):
    server.answers = [task("TASK_STATE_WORKING")]
    program.ensure_target("it", preset="a2a", url=server.url)
    program.once("it")
    server.answers = [task("TASK_STATE_COMPLETED", "done")]
    program.stop()
    program.clock.set(program.clock.now_ms() - 8 * 3_600_000)
    sync_schedules(program._engine)
    program.wait(60)
    assert program.last()["status"] == "succeeded"
