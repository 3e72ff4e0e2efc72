"""`agentcron apply`, for someone with no service, no key and no variable."""

import time

import pytest

from tests.support.person import Person
from tests.support.receiver import PATIENCE_SEC

pytestmark = pytest.mark.integration

HELLO = '[[jobs]]\nkey = "hello"\nschedule = "in 1 second"\ncommand = ["cat", "greeting"]\n'
STANDUP = '[[jobs]]\nkey = "standup"\nschedule = "weekdays at 9"\ncommand = ["true"]\n'


def test_a_file_in_an_empty_home(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "greeting").write_text("Good morning")
    file = project / "jobs.toml"
    with Person(tmp_path) as person:
        file.write_text(HELLO + STANDUP.replace("weekdays", "weakdays"))
        assert "weakdays" in person.run("apply", file, status=1)
        file.write_text(HELLO + STANDUP)
        assert "Monday to Friday (Asia/Tokyo)" in person.run("apply", file, "--dry-run")
        steps = person.json("apply", file, "--dry-run")["steps"]
        assert [(it["action"], it["subject"]) for it in steps] == [
            ("create", "job 'hello'"),
            ("create", "job 'standup'"),
        ]
        assert not person.home.data.exists()

        shown = person.run("apply", file)
        assert "Started your service" in shown and "Created 2" in shown and "Warning" not in shown
        person.run("add", "mine", "@daily", "--", "true")
        give_up_at = time.monotonic() + PATIENCE_SEC
        while "Good morning" not in person.run("logs", "hello"):
            assert time.monotonic() < give_up_at

        file.write_text(HELLO)
        shown = person.run("apply", "jobs.toml", "--prune", cwd=project)
        assert shown == "remove job 'standup'\nCreated 0, changed 0 and removed 1.\n"
        names = [target["name"] for target in person.json("target", "list")]
        assert names == ["job:hello", "job:mine"]


def test_it_says_when_a_named_store_has_no_worker(tmp_path):
    (tmp_path / "jobs.toml").write_text(STANDUP)
    with Person(tmp_path) as person:
        shown = person.run("apply", "jobs.toml", AGENTCRON_STORE=f"sqlite:///{tmp_path}/store.db")
        assert "Created 1" in shown and "No worker is running" in shown
        assert not person.home.data.exists()
