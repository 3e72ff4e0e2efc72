"""Declaring a target from a preset: its URL, its token, its flags, and a file of one's own."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from agentcron import Refusal
from agentcron.entrypoints.config.preset_files import preset_names
from agentcron.entrypoints.config.target_recipes import build_recipe
from tests.entrypoints.targets.rig import AWKWARD, HOURLY
from tests.presets.installing import PACKAGES
from tests.presets.recording import RECORDED
from tests.support.service import CHECKOUT

MANUAL = (CHECKOUT / "docs/how-to/waking-agents.md").read_text()
FORMAT = (CHECKOUT / "docs/reference/presets.md").read_text()
CHAT, THREAD = "/v1/chat/completions", "/threads/{{session}}/runs/wait"
ECHO = (
    "import json, os, sys; print(json.dumps([sys.argv[1:], sys.stdin.read(), os.environ['KEY']]))"
)


@pytest.mark.parametrize(
    ("preset", "pasted", "called"),
    [
        *[("hermes", it, CHAT) for it in ("", "/", "/v1", "/v1/ ", CHAT, f"{CHAT}/", "/v1#top")],
        ("openclaw", "/proxied/v1", f"/proxied{CHAT}"),
        ("openai", "/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("openai", "/chat/completions?api-version=1", "/chat/completions?api-version=1"),
        *[("langgraph", it, THREAD) for it in ("", "/", "/runs/wait", "/threads/1/runs/wait")],
        ("langgraph", "/proxied/", f"/proxied{THREAD}"),
        *[("a2a", it, it) for it in ("", "/a2a/v1", "/mounted/")],
        ("a2a-0.3", "/bot/.well-known/agent-card.json", "/bot"),
    ],
)
def test_the_origin_the_base_and_the_whole_endpoint_all_work(preset, pasted, called):
    model = "m" if preset == "openai" else None
    recipe = build_recipe({}, preset=preset, url=f"http://127.0.0.1:1{pasted}", model=model)
    assert recipe.request.url == f"http://127.0.0.1:1{called}"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"preset": "cluade"}, "claude"),
        ({"preset": "a2a"}, "needs url"),
        ({"preset": "openai", "url": "http://127.0.0.1:1"}, "needs model"),
        ({"preset": "a2a", "url": "http://127.0.0.1:1", "model": "m"}, "model has no use"),
        ({"preset": "hermes", "url": "127.0.0.1:1"}, "http"),
        ({"preset": "hermes", "url": "http://[::1"}, "square brackets"),
        ({"preset": "hermes", "command": ["--flag"]}, "command has no use"),
        ({"preset": "hermes", "model": "{{prompt}}"}, "cannot hold a placeholder"),
        ({"preset": "hermes", "token_env": "NOT_SET"}, "NOT_SET is not set"),
        ({"preset": "claude", "url": "http://127.0.0.1:1"}, "url has no use"),
        ({"preset": "claude", "command": ["claude", "-p"]}, "only the flags"),
        ({"preset": "claude"}, "claude is not a program"),
        ({"preset": "opencode", "token_env": "PATH"}, "token_env has no use"),
        ({"url": "http://127.0.0.1:1", "model": "m"}, "model has no use"),
    ],
)
def test_a_mistake_is_named_when_the_target_is_declared(program, monkeypatch, fields, words):
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(Refusal, match=words):
        program.ensure_target("it", **fields)
    assert program.targets() == []


def test_a_file_of_ones_own_gets_flags_and_a_token_that_is_in_no_argument(
    program, tmp_path, monkeypatch
):
    monkeypatch.setenv("MINE", "very-private\r\n")
    text = f"""[command]
        argv = {json.dumps([sys.executable, "-c", ECHO, "{{flags}}", "last"])}
        model_flags = ["-m", "{{{{model}}}}"]
        token_variable = "KEY"
    """
    (path := tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    program.ensure_target("it", preset=path, model="big", command=["-x"], token_env="MINE")
    heard = json.loads(program.once("it", prompt=AWKWARD)["result"]["text"])
    assert heard == [["-m", "big", "-x", "last"], AWKWARD, "[secret]"]


def test_the_manuals_preset_file_works(program, server, tmp_path):
    (path := tmp_path / "bot.toml").write_text(re.search(r"```toml\n(.*?)```", FORMAT, re.S)[1])
    server.answers = [(200, {"reply": {"text": "Hello", "tokens": 3}})]
    program.ensure_target("it", preset=str(path), url=server.url, model='a "b"')
    result = program.once("it", prompt=AWKWARD, session="keep")["result"]
    assert (result["text"], result["usage"]) == ("Hello", {"output_tokens": 3})
    sent = json.loads(server.got[0].text)
    assert (sent["message"], sent["model"]) == (AWKWARD, 'a "b"')


URL = b'[request]\nurl = "http://127.0.0.1:1"\n'
JSON = b'[answer]\nformat = "json"\ntext = "a"\n'


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "either a"),
        (b"[request", "not valid TOML.*line|end of document"),
        ("[request]".encode("utf-16"), "not UTF-8"),
        (b"[command]\nargv = []", "starts with the program"),
        (b'[command]\nargv = "a b"', "command.argv"),
        (URL + b'bdy = ""', "bdy"),
        (URL + b'path = "chat"', "start with /"),
        (URL + b'pasted_ending = "("', "no regular expression"),
        (URL + b"body = '{\"a\": {{prompt}}}'", "inside quotes"),
        (URL + b'body = "{{promt}}"', "prompt"),
        (URL + b'poll_body = "{{task}}"', "need each other"),
        (URL + b'resume_body = "{{session}}"', "needs session"),
        (URL + b'[answer]\ntext = "a"', "set format"),
        (URL + b'[answer]\nformat = "json"', "needs text"),
        (URL + JSON + b'error = "a["', "not JMESPath"),
    ],
)
def test_a_file_that_could_not_work_is_refused_with_the_reason(program, tmp_path, content, words):
    (path := tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(Refusal, match=words):
        program.ensure_target("it", preset=path)


def test_a_file_with_no_body_sends_the_prompt(program, server, tmp_path):
    (path := tmp_path / "mine.toml").write_bytes(URL)
    program.ensure_target("it", preset=path, url=server.url)
    program.once("it", prompt=AWKWARD)
    assert [got.text for got in server.got] == [AWKWARD]


def test_the_command_line_declares_one_and_shows_no_token(tmp_path):
    (tmp_path / "codex").symlink_to(sys.executable)
    variables = {"PATH": str(tmp_path), "MINE": "very-private", "HOME": str(tmp_path)}
    variables["AGENTCRON_STORE"] = f"sqlite:///{tmp_path}/a.db"
    words = (
        "target add it --preset codex --model big --token-env MINE --json -- --sandbox read-only"
    )
    command = [Path(sys.executable).with_name("agentcron"), *words.split()]
    shown = subprocess.check_output(command, env=variables, cwd=tmp_path, text=True)
    row = json.loads(shown)
    assert " ".join(row["command"][1:]) == "exec --model big --sandbox read-only --json -"
    assert (row["preset"], row["keeps_session"]) == ("codex", True)
    assert "CODEX_API_KEY" in row["env"] and "very-private" not in shown


def test_a_session_is_not_pretended_to_on_a_target_that_has_lost_the_means(program, server):
    program.ensure_target("it", preset="hermes", url=server.url)
    program.ensure_job("job", HOURLY, target="it", session="keep")
    program.ensure_target("it", preset="openai", url=server.url, model="m")
    program.wait(3601)
    run = program.last()
    assert (run["status"], server.got) == ("failed", [])
    assert "openai has no way to continue a conversation" in run["result"]["text"]


def test_a_502_from_a_hermes_that_did_run_is_not_repeated(program, server):
    # Written by hand after Hermes's source, since the mock model cannot bring it about.
    error = {"message": "It broke off", "hermes": {"completed": False, "failed": True}}
    server.answers = [(502, "Bad Gateway"), (502, {"error": error})]
    program.ensure_target("it", preset="hermes", url=server.url)
    program.once("it")
    program.wait(86_400)
    assert (program.last()["result"]["text"], len(server.got)) == ("It broke off", 2)
    keys = {got.headers["Idempotency-Key"] for got in server.got}
    assert keys == {program.last()["delivery_id"]}


@pytest.mark.parametrize("preset", ["openai", "hermes", "openclaw", "langgraph", "a2a", "a2a-0.3"])
@pytest.mark.parametrize("body", ["<html>", {}, {"result": {}}, {"messages": [{"type": "human"}]}])
def test_a_reply_of_another_shape_is_no_answer(program, server, preset, body):
    server.answers = [(200, body)]
    model = "m" if preset == "openai" else None
    program.ensure_target("it", preset=preset, url=server.url, model=model)
    assert program.once("it")["final_reason"] == "unexpected_answer"


def test_the_manual_has_each_preset_and_the_version_that_it_was_tested_on():
    assert [name for name in preset_names() if f"--preset {name} " not in MANUAL] == []
    pins = [pin for name, (_, pin, *_) in PACKAGES.items() if name != "node"]
    assert [pin for pin in pins if re.split("[=@]", pin)[-1] not in MANUAL] == []
    assert {json.loads(it.read_text())["recorded_from"] for it in RECORDED.iterdir()} <= set(pins)
