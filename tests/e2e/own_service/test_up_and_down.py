import os
import shutil
import subprocess

import msgspec
import psutil
import pytest
import urllib3

from agentcron.entrypoints.home.log_file import MAX_LOG_BYTES
from agentcron.entrypoints.home.managers import COMMAND, Systemd, systemd_unit
from tests.support.service import eventually

pytestmark = pytest.mark.integration


def test_two_adds_at_once_start_one_service(person):
    adds = [person.start("add", name, "0 9 * * *", "--", "true") for name in "ab"]
    said = ["".join(add.communicate()) for add in adds]

    assert [add.returncode for add in adds] == [0, 0], said
    assert sorted("Started your service" in text for text in said) == [False, True]
    assert [job["key"] for job in person.json("job", "list")["jobs"]] == ["a", "b"]


def test_it_is_private_and_keeps_its_jobs_and_its_port_across_a_stop(person):
    url = person.json("up")["url"]
    job = {"delivery": "inbox", "schedule": {"delay_sec": 60}}
    assert urllib3.request("POST", f"{url}/v1/jobs", json=job).status == 401
    assert person.home.state.stat().st_mode & 0o077 == person.home.data.stat().st_mode & 0o077 == 0
    person.run("add", "report", "0 9 * * *", "--", "true")
    supervisor = psutil.Process(person.home.address().pid)
    processes = [supervisor, *supervisor.children(recursive=True)]

    assert person.json("down") == {"was_running": True}

    assert psutil.wait_procs(processes, timeout=10)[1] == []
    assert person.json("down") == {"was_running": False}
    assert "Run `agentcron up`" in person.run("target", "test", "job:report", status=1)
    for arguments in (
        ["job", "list"],
        ["job", "show", "report"],
        ["runs"],
        ["job", "run", "report"],
    ):
        assert "Run `agentcron up`" in person.run(*arguments)
    assert str(person.home.log) in person.run("doctor", status=1)
    assert person.json("up") == {"url": url}
    eventually(lambda: person.json("runs", "--status", "succeeded")["runs"])


def test_it_starts_again_after_it_was_killed(person):
    person.run("up")
    supervisor = psutil.Process(person.home.address().pid)
    for process in [supervisor, *supervisor.children(recursive=True)]:
        process.kill()

    assert "Started your service" in person.run("add", "report", "0 9 * * *", "--", "true")


def test_an_older_service_is_noticed_and_replaced(person):
    person.run("up")
    older = msgspec.structs.replace(person.home.address(), build="0.0.1+1")
    person.home.save_address(older)

    assert "Run `agentcron up` to restart it" in person.run("job", "list")
    assert "Started your service" in person.run("up")

    assert person.home.address().pid != older.pid
    assert person.run("job", "list") == "No jobs.\n"


def test_a_wrong_setting_is_named(person):
    person.home.config.mkdir(parents=True)
    person.home.settings_file.write_bytes(b'\xef\xbb\xbfexport AGENTCRON_MAX_COMMANDS="lots"\r\n')

    assert "AGENTCRON_MAX_COMMANDS" in person.run("up", status=1)
    assert not person.home.is_running


def test_its_log_is_bounded(person):
    person.run("up")
    with person.home.log.open("ab") as log:
        log.write(b"x" * MAX_LOG_BYTES)

    eventually(lambda: person.home.log.stat().st_size < MAX_LOG_BYTES)

    person.run("down")
    assert b"\0" not in person.home.log.read_bytes()
    assert person.home.log.with_suffix(".log.1").stat().st_size > MAX_LOG_BYTES


def test_systemd_is_asked_to_keep_it(person, tmp_path):
    """This `systemctl` notes what it is asked, and starts what the unit says."""
    (programs := tmp_path / "bin").mkdir()
    (programs / "loginctl").symlink_to(shutil.which("true"))
    (programs / "systemctl").write_text(
        f"""#!/bin/sh
        echo "$*" >> {tmp_path}/asked
        [ "$2" = restart ] || exit 0
        eval "$(sed -n 's/^ExecStart=//p' {Systemd().file})" >/dev/null 2>&1 &"""
    )
    (programs / "systemctl").chmod(0o755)
    person.variables["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"

    assert "systemd starts it again after a reboot" in person.run("up")
    assert "--user enable agentcron.service" in (tmp_path / "asked").read_text()
    person.run("down")

    assert "--user disable --now agentcron.service" in (tmp_path / "asked").read_text()
    assert not Systemd().file.exists()
    assert not person.home.is_running


@pytest.mark.parametrize("folder", ["ada", 'Ada L 100%h "$x" \\ é'])
def test_systemd_accepts_the_unit(tmp_path, folder):
    unit, home = tmp_path / "agentcron.service", tmp_path / folder
    unit.write_text(systemd_unit(COMMAND, {"HOME": str(home)}, home / "service.log"))

    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)

    assert (verified.returncode, verified.stderr) == (0, "")
