import subprocess
import sys

from tests.support.service import clean_environment


def run_python(directory, *arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=directory,
        env=clean_environment() | {"HOME": str(directory), "TMPDIR": str(directory)} | environment,
        capture_output=True,
        text=True,
    )


def test_the_demo_shows_each_step_whatever_the_settings_and_leaves_no_file(tmp_path):
    demo = run_python(
        tmp_path,
        *["-m", "agentcron", "demo"],
        AGENTCRON_STORE="sqlite:///mine.db",
        AGENTCRON_SECRET_KEY="short",
        AGENTCRON_REGISTRATION_TOKEN="mine",
        http_proxy="not a proxy",
    )

    assert (demo.returncode, demo.stderr) == (0, "")
    for step in ("WAKE UP", "challenge", "checked by the receiver", "503", "succeeded"):
        assert step in demo.stdout
    assert list(tmp_path.iterdir()) == []


def test_the_demo_fails_if_the_signature_does_not_match(tmp_path):
    receiver_with_another_secret = """
from agentcron.entrypoints.cli import main
from agentcron.entrypoints.cli.demo import receiver
check = receiver.is_authentic
receiver.is_authentic = lambda secret, *request: check(secret + "x", *request)
main.main(["demo"])
"""
    demo = run_python(tmp_path, "-c", receiver_with_another_secret)

    assert demo.returncode == 1
    assert "wrong signature" in demo.stderr
    assert "Traceback" not in demo.stderr
    assert list(tmp_path.iterdir()) == []
