import json
import sys

import pytest

from agentcron import Refusal
from tests.entrypoints.targets.rig import AWKWARD, HOURLY, SOON, Program, python

ECHO = "import json, sys; print(json.dumps([sys.argv[1:], sys.stdin.read()]))"


def heard(run):
    return json.loads(run["result"]["text"])


def test_its_output_its_errors_and_its_exit_code_are_kept(program):
    program.ensure_target("it", command=["sh", "-c", "echo done; echo note >&2"])
    run = program.once("it")
    assert run["status"] == "succeeded"
    assert run["result"] == {
        "text": "done\n",
        "truncated": False,
        "exit_code": 0,
        "stderr": "note\n",
    }


def test_a_failure_is_not_repeated_unless_the_job_asks(program):
    program.ensure_target("it", command=["sh", "-c", "echo why >&2; exit 3"])
    program.ensure_job("asks", SOON, target="it", retry_max_attempts=2)
    program.once("it")
    program.wait(3600)
    run = program.last()
    assert (run["status"], run["final_reason"], run["attempts"]) == ("failed", "command_failed", 1)
    assert (run["result"]["exit_code"], run["result"]["stderr"]) == (3, "why\n")
    assert program.last("asks")["attempts"] == 2
    assert program.job("asks")["retry_away_sec"] == 86_400


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], [[], AWKWARD]),
        (["--", "{{prompt}}"], [["--", AWKWARD], ""]),
        (["--say={{ prompt }}"], [[f"--say={AWKWARD}"], ""]),
        (["{{prompt}}"], [[f" {AWKWARD}"], ""]),
        (["{{payload.a.0}}", "{{payload.a}}", "{{job}}"], [["b c", '["b c"]', "job"], AWKWARD]),
    ],
)
def test_a_prompt_stays_text_and_never_becomes_a_flag(program, arguments, expected):
    program.ensure_target("it", command=python(ECHO, *arguments))
    assert heard(program.once("it", prompt=AWKWARD, payload={"a": ["b c"]})) == expected


def test_a_value_that_the_payload_lacks_fails_the_run_and_is_named(program):
    program.ensure_target("it", command=["echo", "{{payload.who}}"])
    run = program.once("it")
    assert (run["final_reason"], run["attempts"]) == ("value_does_not_fit", 0)
    assert "payload.who" in run["result"]["text"]


def test_it_gets_its_folder_and_its_own_variables_and_no_others(program, monkeypatch, tmp_path):
    for name in ("AGENTCRON_SECRET_KEY", "OTHER_TOKEN", "MY_SETTING"):
        monkeypatch.setenv(name, "a value")
    code = "import json, os; print(json.dumps([os.getcwd(), dict(os.environ)]))"
    program.ensure_target("it", command=python(code), cwd=str(tmp_path), env=["MY_SETTING"])
    monkeypatch.setenv("PATH", "/nowhere")
    run = program.once("it")
    cwd, environment = heard(run)
    assert cwd == str(tmp_path.resolve())
    assert [name for name, value in environment.items() if value == "a value"] == ["MY_SETTING"]
    assert environment["AGENTCRON_DELIVERY_ID"] == run["delivery_id"]
    assert environment["PATH"] != "/nowhere"


def test_a_token_that_it_prints_is_hidden(program, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "sk-very-private")
    script = 'echo "$MY_TOKEN"; echo "$MY_TOKEN" >&2'
    program.ensure_target("it", command=["sh", "-c", script], env=["MY_TOKEN"])
    run = program.once("it")
    assert run["result"]["text"] == "[secret]\n"
    assert "very-private" not in repr(run)


def test_output_without_end_keeps_its_start_and_its_end(program):
    code = "print('first'); [print('x' * 10**6) for _ in range(30)]; print('last')"
    program.ensure_target("it", command=python(code))
    result = program.once("it")["result"]
    assert result["truncated"] and len(result["text"].encode()) <= 256 * 1024
    assert result["text"].startswith("first\n") and result["text"].endswith("last\n")


def test_a_program_that_has_gone_fails_the_run_and_says_so(program, tmp_path):
    (link := tmp_path / "agent").symlink_to(sys.executable)
    program.ensure_target("it", command=[str(link)])
    link.unlink()
    run = program.once("it")
    assert run["final_reason"] == "command_not_started"
    assert str(link) in run["result"]["stderr"]
    assert "Add the target again" in program.condition("job")["explanation"]


def test_a_removed_target_shows_at_once_and_fails_each_run_until_it_is_back(program):
    program.ensure_target("it", command=["true"])
    program.ensure_job("job", HOURLY, target="it")
    program.remove_target("it")
    assert program.condition("job")["cause"] == "target_removed"
    program.wait(3600)
    assert program.last()["final_reason"] == "target_removed"
    program.ensure_target("it", command=["true"])
    program.wait(3600)
    assert (program.last()["status"], program.condition("job")["state"]) == ("succeeded", "fine")


def test_no_more_run_at_once_than_the_setting_allows(tmp_path):
    program = Program(settings={"AGENTCRON_MAX_COMMANDS": "2"})
    script = 'touch "$0"; ls | wc -l; sleep 0.1; rm "$0"'
    program.ensure_target("it", command=["sh", "-c", script, "{{job}}"], cwd=str(tmp_path))
    for n in range(6):
        program.ensure_job(f"job{n}", SOON, target="it")
    program.wait(2)
    assert {int(program.last(f"job{n}")["result"]["text"]) for n in range(6)} <= {1, 2}


def test_a_worker_that_runs_no_commands_leaves_them_alone_until_they_are_requests(server):
    program = Program(settings={"AGENTCRON_RUN_COMMANDS": "false"})
    program.ensure_target("it", command=["true"])
    program.ensure_job("job", SOON, target="it")
    program.wait(2)
    assert (program.runs("job"), program.condition("job")["cause"]) == ([], "no_command_worker")
    program.ensure_target("it", url=server.url)
    program.wait(2)
    assert program.last()["result"]["text"] == "fine"


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"command": "echo hi"}, "No shell"),
        ({"command": ["no-such-program"]}, "PATH"),
        ({"command": ["{{prompt}}"]}, "placeholder"),
        ({"command": ["echo", "{{promt}}"]}, "Did you mean 'prompt'"),
        ({"command": ["echo"], "cwd": "/no/such/folder"}, "not a folder"),
        ({"command": ["echo"], "env": ["AGENTCRON_SECRET_KEY"]}, "service's own"),
        ({"command": ["echo"], "env": ["NOT_SET_HERE"]}, "not set"),
        ({"command": ["echo"], "url": "http://a.example"}, "exactly one"),
        ({"command": ["echo"], "body": "x"}, "no use"),
        ({"url": "http://{{prompt}}.example/"}, "not in its host"),
        ({"url": "http://a.example:{{prompt}}/"}, "not in its host"),
        ({"url": "{{prompt}}"}, "Start the URL"),
        ({"url": "http://a.example", "body": '{"a": {{prompt}}}'}, "inside quotes"),
        ({"url": "http://a.example", "body": '{"a": "{{nope}}"}'}, "unknown name"),
        ({"url": "http://a.example", "headers": {"Host": "b"}}, "not a header"),
        ({"url": "http://a.example", "result": "a["}, "JMESPath"),
        ({"url": "http://a.example", "method": "BREW"}, "method"),
        ({"notify": "nothing://known"}, "Apprise"),
    ],
)
def test_a_target_that_could_never_work_is_refused(program, fields, said):
    with pytest.raises(Refusal, match=said):
        program.ensure_target("it", **fields)
    assert program.targets() == []


def test_the_password_in_a_variables_url_is_hidden_and_an_authors_name_is_not(program, monkeypatch):
    variables = {"DATABASE_URL": "postgres://ada:very-private@db/a", "GIT_AUTHOR_NAME": "Lovelace"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    program.ensure_target("it", command=["printenv", *variables], env=list(variables))
    assert program.once("it")["result"]["text"] == "postgres://ada:[secret]@db/a\nLovelace\n"


def test_a_result_that_is_too_long_for_an_argument_is_named_as_the_cause(program):
    program.ensure_target("it", command=python("print('x' * 200_000)"))
    program.ensure_target("next", command=["echo", "{{result}}"])
    assert program.once("it", then="next")["handed_on"][0]["error"] == "value_does_not_fit"
