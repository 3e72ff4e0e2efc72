"""Each preset against its program. The model's answer lists the notes that it has been told."""

import shutil

import pytest

from tests.entrypoints.targets.rig import AWKWARD
from tests.presets.agent import on
from tests.presets.mock_model import INPUT_TOKENS, OUTPUT_TOKENS, REFUSAL

A2A = ("a2a", "a2a-0.3")
COMMANDS = ("claude", "codex", "gemini", "opencode")
KEEPERS = ("hermes", "openclaw", "langgraph", *A2A, *COMMANDS)
ONE_CALL = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}


def answer_of(run):
    assert run["status"] == "succeeded", run
    return run["result"]["text"]


def failure_of(run, cause):
    assert (run["status"], run["final_reason"], run["attempts"]) == ("failed", cause, 1), run
    return run["result"]["text"]


@on("openai", *KEEPERS)
def test_the_answer_is_kept_and_a_fresh_run_remembers_nothing(agent):
    prompt = f"{AWKWARD} note-a"
    assert answer_of(agent.ask(prompt)) == "Heard note-a"
    if agent.model and agent.preset not in A2A:
        # OpenClaw puts the time and its own details around what it tells its model.
        assert any(prompt in text for text in agent.model.heard), agent.model.heard
        assert agent.preset == "openclaw" or prompt in agent.model.heard
    run = agent.ask("note-b")
    assert answer_of(run) == "Heard note-b"
    if agent.preset not in ("langgraph", *A2A):
        assert run["result"]["usage"].items() >= ONE_CALL.items()


@on(*KEEPERS)
def test_a_kept_session_continues_and_each_run_has_its_own_usage(agent):
    runs = [agent.ask(f"note-{letter}", session="keep") for letter in "abc"]
    assert answer_of(runs[1]) == "Heard note-a note-b"
    assert answer_of(runs[2]) == "Heard note-a note-b note-c"
    usage = [run["result"].get("usage", {}) for run in runs]
    assert usage[1:] == [pytest.approx(usage[0])] * 2
    assert agent.preset != "claude" or usage[0]["cost_usd"] > 0


@on("openai", *KEEPERS)
def test_a_failure_inside_a_200_or_an_exit_of_0_fails_the_run(agent):
    prompt, words = {
        "openclaw": ("note-cut", "truncated"),
        "langgraph": ("note-fail", "An internal error occurred"),
        "claude": ("note-write", "-- --allowedTools"),
        "codex": ("note-write", "-- --sandbox workspace-write"),
        "gemini": ("note-write", "-- --allowed-tools run_shell_command"),
        "opencode": ("note-write", "-- --auto"),
    }.get(agent.preset, ("note-fail", REFUSAL))
    assert words in failure_of(agent.ask(prompt), "agent_failed")
    reply = agent.transcript.replies[-1]
    assert reply["exit_code"] == 0 if agent.cwd else reply["status"] == 200
    assert not (agent.cwd and (agent.cwd / "written").exists())


@on(*COMMANDS)
def test_the_flag_that_a_failure_names_lets_the_agent_work(agent):
    flags = {
        "claude": ["--allowedTools", "Bash"],
        "codex": ["--skip-git-repo-check", "--sandbox", "workspace-write"],
        "gemini": ["--skip-trust", "--allowed-tools", "run_shell_command"],
        "opencode": ["--auto"],
    }
    agent.declare(command=flags[agent.preset])
    agent.ask("note-a", session="keep")
    assert answer_of(agent.ask("note-write", session="keep")) == "Heard note-a note-write"
    assert not agent.model or (agent.cwd / "written").exists()


@on("openclaw", *COMMANDS)
def test_a_model_that_refuses_fails_the_run_once(agent):
    run = agent.ask("note-fail")
    failure_of(run, "command_failed" if agent.cwd else "http_400")
    assert REFUSAL in run["result"]["text"] + run["result"].get("stderr", "")


@on("hermes", "openclaw", "gemini")
def test_a_model_that_says_nothing_fails_the_run_once(agent):
    cause = "http_500" if agent.preset == "openclaw" else "agent_failed"
    assert failure_of(agent.ask("note-mute"), cause)


@on("openai", "hermes", "openclaw", "langgraph", *A2A)
def test_a_wrong_token_is_named_as_the_cause(agent):
    agent.declare("a-wrong-token")
    text = failure_of(agent.ask("note-a"), "token_refused")
    assert agent.preset not in ("hermes", "openclaw") or "--token-env" in text


@on("codex", "gemini")
def test_a_folder_is_not_trusted_for_the_operator(agent):
    agent.declare(command=[])
    flag = "--skip-trust" if agent.preset == "gemini" else "--skip-git-repo-check"
    assert f"`-- {flag}`" in failure_of(agent.ask("note-a"), "command_failed")


@on(*COMMANDS)
def test_a_conversation_that_the_agent_has_lost_fails_one_run_and_then_starts_anew(agent):
    agent.ask("note-a", session="keep")
    kept = ("config.toml", "settings.json")
    for folder in (".claude", ".codex", ".gemini", ".local/share/opencode"):
        for path in (agent.home / folder).glob("*"):
            if path.name not in kept:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert "starts a new one" in failure_of(agent.ask("note-b", session="keep"), "command_failed")
    assert answer_of(agent.ask("note-c", session="keep")) == "Heard note-c"


@on("langgraph", *A2A)
def test_an_agent_that_waits_for_a_person_fails_the_run_with_its_question(agent):
    assert "Which one?" in failure_of(agent.ask("note-ask"), "agent_failed")


@on("langgraph")
def test_a_graph_of_another_name_is_asked_for(agent):
    agent.declare(model="other")
    assert "--model" in failure_of(agent.ask("note-a"), "http_422")


@on("claude")
def test_claude_is_understood_when_it_is_verbose(agent):
    agent.declare(command=["--verbose"])
    assert answer_of(agent.ask("note-a")) == "Heard note-a"


@on(*A2A)
def test_a_task_that_is_still_working_is_polled_and_sent_only_once(agent):
    assert answer_of(agent.ask("note-slow note-data")) == 'Heard note-slow note-data\n{"ok":true}'
    first, *polls = [sent["body"] for sent in agent.transcript.sent]
    assert "note-slow" in first and len(polls) >= 3
    assert not any("note-slow" in poll for poll in polls)


@on(*A2A)
def test_a_message_in_place_of_a_task_is_the_answer_and_a_prompt_stays_text(agent):
    assert answer_of(agent.ask(f"{AWKWARD} note-echo")) == f"{AWKWARD} note-echo"
