import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from click.testing import CliRunner

from agentcron.entrypoints.cli.main import main
from agentcron.entrypoints.processes.listener import listen
from tests.support.service import SECRET_KEY, clean_environment


def invoke(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def test_version():
    assert invoke("--version").output == f"agentcron {version('agentcron')}\n"


@pytest.mark.parametrize("name", main.commands)
def test_every_command_and_option_explains_itself(name):
    command = main.commands[name]

    assert command.get_short_help_str(limit=65) in invoke("--help").output
    assert invoke(f"{name} -h").exit_code == 0
    assert all(option.help for option in command.params if option.param_type_name == "option")


def test_the_preview_in_the_manual_is_what_the_command_prints():
    manual = (Path(__file__).parents[2] / "docs/reference/commands.md").read_text()
    line, output = re.search(r"\$ agentcron (preview .*?)\n(.*?)```", manual, re.DOTALL).groups()

    assert invoke(line).output == output


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("0 9 1 1 '?'", "2027-01-01T09:00:00.000Z"),
        ("every other Friday at 9 -z Asia/Tokyo", "2027-01-22T00:00:00.000Z"),
        ("'DTSTART;TZID=Asia/Tokyo:20270105T100000 FREQ=DAILY'", "2027-01-05T01:00:00.000Z"),
        ("--interval-sec 5400", "2027-01-01T01:30:00.000Z"),
        ("--run-at 2027-02-01T09:00+01:00", "2027-02-01T08:00:00.000Z"),
        ("'@every 2h 30m' --dialect named", "2027-01-01T02:30:00.000Z"),
        ("'*/59 * * * *'", "Warning: "),
    ],
)
def test_preview_takes_every_kind_of_schedule(arguments, expected):
    assert expected in invoke(f"preview {arguments} --after 2027-01-01T00:00Z").output


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("", "exactly one of WHEN"),
        ("@daily --interval-sec 60", "exactly one of WHEN"),
        ("every day at 9 sharpish", "The phrase is not understood at 'sharpish'"),
        ("0 9 a.txt b.txt a.txt b.txt MON", "in quotes"),
        ("@daily -z Europe/Berln", "Europe/Berlin"),
        ("--interval-sec 5", "--interval-sec must be from 60"),
        ("@daily --after 2027-01-01T00:00", "--after lacks an offset"),
    ],
)
def test_preview_says_what_to_change(arguments, advice):
    result = invoke(f"preview {arguments}")

    assert result.exit_code != 0
    assert advice in result.stderr


@pytest.mark.parametrize("bind", ["0", " 127.0.0.1:0 ", "http://127.0.0.1:0/"])
def test_bind_is_read_as_people_write_it(bind):
    with listen(bind) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


@pytest.mark.parametrize(
    ("line", "settings", "advice"),
    [
        ("serve --bind localhost", {}, "HOST:PORT"),
        ("api --bind 127.0.0.1:70000", {}, "HOST:PORT"),
        ("serve --bind 0", {"STORE": "memory://"}, "could not share"),
        ("worker", {"STORE": "mysql://me:private@db"}, "sqlite:///agentcron.db"),
        ("worker", {"STORE": "sqlite:///missing/a.db"}, "directory that exists"),
        ("api --bind 0", {"STORE": "a.db", "SECRET_KEY": SECRET_KEY}, "AGENTCRON_STORE"),
        ("serve --bind 0", {"SENDS_PER_HOST": "many", "LOG_FORMAT": " "}, "SENDS_PER_HOST"),
        ("worker", {"TRANSPORT": "pigeon", "LOG_FORMAT": "JSON\r"}, "AGENTCRON_TRANSPORT"),
    ],
)
def test_what_stops_the_start_is_one_line_and_leaves_no_file(line, settings, advice, tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "agentcron", *line.split()],
        cwd=tmp_path,
        env=clean_environment() | {f"AGENTCRON_{name}": text for name, text in settings.items()},
        capture_output=True,
        text=True,
        timeout=30,
    )

    (message,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert advice in message
    assert "private" not in message
    assert list(tmp_path.iterdir()) == []
