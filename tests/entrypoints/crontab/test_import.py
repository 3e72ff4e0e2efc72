"""Crontabs go through `import-crontab`, and their commands are then really run."""

import getpass
import os
import pty
import subprocess
import sys
import tomllib

import pytest
from click.testing import CliRunner

from agentcron.entrypoints.cli.main import main
from tests.entrypoints.targets.rig import Program, Server
from tests.support.person import Person

MIXED = """\
# Written for this test
MAILTO=ops@mail.example, root
GREETING = " hello "
*/5 * * * *\tcd /tmp && ./poll.sh --quiet
CRON_TZ=Europe/Berlin

# Odd days, but only Mondays
0 4 */2 * mon /usr/bin/python3 /opt/poll.py
@reboot start-it
MAILTO=""
@weekly docker ps --format '{{.Names}}'%ignored
"""


def invoke(crontab, *options, exit_code=0):
    content = crontab if isinstance(crontab, bytes) else crontab.encode()
    arguments = ["import-crontab", "-z", "UTC", *options]
    result = CliRunner().invoke(main, arguments, input=content, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def imported(crontab, *options):
    return tomllib.loads(invoke(crontab, *options).stdout)


def declare(program, crontab, **notify):
    document = imported(crontab)
    for target in document["targets"]:
        program.ensure_target(target.pop("name"), **(notify if "notify" in target else target))
    for job in document["jobs"]:
        program.ensure_job(job.pop("key"), **job)


def run_once(crontab, **notify):
    program = Program()
    try:
        declare(program, crontab, **notify)
        program.wait(65)
        return program.last(imported(crontab)["jobs"][-1]["key"])
    finally:
        program.stop()


def test_schedules_zones_names_and_mail_follow_the_lines_above():
    jobs = imported(MIXED)["jobs"]
    rule = "FREQ=DAILY;BYMINUTE=0;BYHOUR=4;BYMONTHDAY={};BYDAY=MO"
    odd_days = ",".join(map(str, range(1, 32, 2)))
    assert [(job["key"], job["schedule"], job.get("then")) for job in jobs] == [
        ("cron-poll", {"cron": "*/5 * * * *", "timezone": "UTC"}, "cron-mail"),
        ("cron-poll-2", {"rrule": rule.format(odd_days), "timezone": "Europe/Berlin"}, "cron-mail"),
        ("cron-docker", {"cron": "@weekly", "timezone": "Europe/Berlin"}, None),
    ]
    result = invoke(MIXED)
    assert "# Odd days, but only Mondays\n" in result.stdout
    assert '?to=ops@mail.example"' in result.stdout
    assert "Fill in the target cron-mail" in result.stderr


@pytest.mark.parametrize(
    ("lines", "warning"),
    [
        ("CRON_TZ=Asia/Tokyo\n@daily x", "Debian's cron ignores CRON_TZ"),
        ("TZ=Asia/Tokyo\n@daily x", "only CRON_TZ moves their times"),
        ("PATH=$HOME/bin\n@daily x", "not expanded"),
        ("@daily date +%F", "the command ends at %"),
        (r"@daily grep '\\w'", "two backslashes"),
        ("*/90 * * * * x", "only its first value"),
    ],
)
def test_what_may_surprise_is_kept_with_a_warning(lines, warning):
    assert warning in invoke(lines).stderr


@pytest.mark.parametrize(
    ("crontab", "text"),
    [
        (r"* * * * * printf '\%s|' a\\b # the shell's comment", "a\\b|"),
        (r"* * * * * echo a#b '\n' | tr -d '\n'", "a#b "),
        (r"* * * * * cat%one%%100\% \two", "one\n\n100% \\two\n"),
        (r"* * * * * cat; echo end \\%in%", "in\nend \\\n"),
        ('A = " x "\n"B"=\'$A\' \nC=a # b\nD=\n* * * * * echo "$A|$B|$C|$D|"', " x |$A|a # b||\n"),
        ("A=1\nA=2\n* * * * * echo $A $SHELL ${PATH\\%\\%:*}\nA=3", "2 /bin/sh /usr/bin\n"),
        ("SHELL=/bin/bash\nHOME=/usr\n* * * * * echo {1..2} $PWD ~", "1 2 /usr /usr\n"),
        ("* * * * * echo '{{.Names}}' \"{{{prompt}}}\" it\\'s", "{{.Names}} {{{prompt}}} it's\n"),
        ("-* * * * * -q echo quiet", "quiet\n"),
        ('* * * * * [ "$(echo 2)" = 1 ] && echo never # a false condition', ""),
    ],
)
def test_a_command_does_what_it_did_under_cron(crontab, text):
    run = run_once(crontab)
    assert (run["status"], run["result"]["text"]) == ("succeeded", text)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("test -x /a || { cd / && nice -n 9 /opt/My_Backup.sh; }", "my-backup"),
        ("if [ -d /a ]; then A=1 flock /tmp/a.lock php tidy.php; fi", "tidy"),
        ("sh -c 'sleep 9' && python3 -m app.report > /tmp/log", "app-report"),
        ("root -l macro.C", "root"),  # A user's name, but a flag follows.
        (": > /tmp/log", "job"),
    ],
)
def test_a_job_is_named_for_its_program(command, name):
    assert imported(f"@daily {command}", "--prefix", "old")["jobs"][0]["key"] == f"old-{name}"


def test_a_plain_command_that_fails_is_a_failure():
    assert run_once("* * * * * cd / && false")["status"] == "failed"


@pytest.mark.parametrize(("option", "count"), [("", 1), ("-n", 0)])
def test_mail_has_standard_error_too(option, count):
    with Server() as server:
        crontab = f"MAILTO=me\n* * * * * {option} echo trouble >&2"
        run_once(crontab, notify=server.url.replace("http", "json"))
    assert ["trouble" in it.text for it in server.got] == [True] * count


def test_a_secret_is_only_named(monkeypatch):
    crontab = (
        "API_TOKEN=s3cret\nDB=pg://me:s3cret@db/x\nSSH_AUTH_SOCK=/run/agent\nexport KEY=s3cret\n"
        "* * * * * echo ${#API_TOKEN} ${#DB} $SSH_AUTH_SOCK"
    )
    result = invoke(crontab)
    assert "s3cret" not in result.output
    assert "API_TOKEN is not in this file. Export it" in result.stderr
    monkeypatch.setenv("API_TOKEN", "s3cret")
    monkeypatch.setenv("DB", "pg://me:s3cret@db/x")
    assert run_once(crontab)["result"]["text"] == "6 19 /run/agent\n"


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (b"@reboot x", "@reboot names no time"),
        (b"@fortnightly x", "unknown shorthand"),
        (b"61 * * * * x", "'61' in its minute field"),
        (b"0 0 30 2 * x", "no occurrence"),
        (b"0 22-2 * * * x", "goes backwards"),
        (b"0 12 ? * 2 x", "AWS and Quartz"),
        (b"* * * * x y", "'X' in its day-of-week field"),
        (b"* * * * * * x", "six time fields"),
        (b"0 0 12 * * ? x", "six time fields"),
        (b"* * * * *", "five time fields and a command"),
        (b"* * * * * %input", "no command"),
        (b"* * * * * x \\", "joins no lines"),
        (b"* * * * * root x", "add --system"),
        (b"* * * * * caf\xe9", "not UTF-8"),
        (b"CRON_TZ=Europe/Berln\n@daily x", "Europe/Berlin"),
        (b"SHELL=/bin/fish\n@daily x {{y}}", "placeholder"),
        (b"TOKEN=a\n@daily x\nTOKEN=b\n@daily y", "second value"),
    ],
)
def test_a_line_that_is_not_kept_is_reported_twice_and_costs_no_other(lines, cause):
    result, number = invoke(b"@daily first\n" + lines), 2 + lines.count(b"\n")
    assert f"Line {number}: NOT KEPT." in result.stderr
    assert cause in result.stderr
    assert f"# Line {number} is NOT KEPT." in result.stdout
    assert tomllib.loads(result.stdout)["jobs"][0]["key"] == "cron-first"


def test_a_system_crontab_keeps_only_this_users_lines(tmp_path):
    (file := tmp_path / "cron.d" / "app").parent.mkdir()
    file.write_text(f"@daily {getpass.getuser()} mine\n@daily someone-else theirs\n")
    for result in (invoke("", str(file)), invoke(file.read_text(), "--system")):
        [target] = tomllib.loads(result.stdout)["targets"]
        assert target["command"][-1] == "mine"
        assert "Line 2: NOT KEPT. It runs as 'someone-else'" in result.stderr


@pytest.mark.parametrize(
    "saved",
    [
        MIXED.replace("\n", "\r\n").encode("utf-8-sig"),
        MIXED.replace("\n", "  \n").replace("0 4 ", " 0\u00a04\t").rstrip().encode(),
        MIXED.replace("Odd", "\u00d6dd\x1b\x0c").encode("latin-1"),
    ],
)
def test_however_it_was_saved(saved):
    assert imported(saved) == imported(MIXED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"# Nothing\n", "No line"), (MIXED.encode("utf-16"), "UTF-8"), (b"#" * 300_000, "256 KB")],
    ids=["empty", "utf-16", "long"],
)
def test_what_is_no_crontab_prints_no_file(content, cause):
    result = invoke(content, exit_code=1)
    assert (result.stdout, cause in result.stderr) == ("", True)


def test_in_a_terminal_it_asks_crontab(tmp_path):
    (program := tmp_path / "crontab").write_text('#!/bin/sh\necho "@daily listed $1"')
    program.chmod(0o700)
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard), os.fdopen(terminal):
        command = [sys.executable, "-m", "agentcron", "import-crontab", "-z", "UTC"]
        output = subprocess.check_output(command, stdin=terminal, env={"PATH": str(tmp_path)})
    assert b'"listed -l"' in output


@pytest.mark.integration
def test_apply_takes_the_file_as_it_is(tmp_path):
    # With a date far off, so that nothing is mailed.
    crontab = MIXED.replace("*/5 * * * *", "0 0 29 2 *").replace("4 */2 *", "4 */28 2")
    (tmp_path / "jobs.toml").write_text(invoke(crontab + "@yearly echo \u00e9 '{{x}}'").stdout)
    with Person(tmp_path) as person:
        assert "Created 9" in person.run("apply", "jobs.toml")
        assert "Nothing to change" in person.run("apply", "jobs.toml")
