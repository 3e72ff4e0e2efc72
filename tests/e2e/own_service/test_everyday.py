"""`add`, `logs`, `runs` and `job`, from an empty home."""

import json

import pytest
import urllib3

from tests.support.service import eventually

pytestmark = pytest.mark.integration


def ended_runs(person, name):
    return [run for run in person.json("logs", name)["runs"] if run["final_at"]]


def test_a_job_runs_from_an_empty_home_and_is_found_from_any_folder(person, tmp_path):
    (project := tmp_path / "my project").mkdir()
    adding = ("add", "where", "in 1 second", "--", "sh", "-c", "pwd; echo careful >&2")

    said = person.run(*adding, cwd=project)

    assert "Started your service at http://127.0.0.1:" in said
    assert "will not return after a reboot" in said
    assert "Warning" not in said
    [run] = eventually(lambda: ended_runs(person, "where"))
    assert run["result"]["text"].strip() == str(project)
    assert f"\n{project}\nstderr: careful\n" in person.run("logs", "where")
    assert "has had its last run" in person.run(*adding, cwd=project)
    assert [job["run_count"] for job in person.json("job", "list")["jobs"]] == [1]
    assert list(tmp_path.rglob("*.db")) == []


def test_a_job_is_shown_changed_and_removed_by_its_name(person):
    said = person.run("add", "standup", "weekdays at 9:00", "--", "echo", "one").splitlines()
    assert said[0] == "standup: At 09:00, on Monday to Friday (Asia/Tokyo)"
    assert [" 09:00 " in line and " in " in line for line in said[1:4]] == [True] * 3

    again = person.json("add", "standup", "0 10 * * *", "--prompt", "$(hi)", "--", "cat")
    edited = person.json("job", "edit", "standup", "--timezone", "Europe/Berlin")
    assert edited["job_id"] == again["job_id"]
    assert (edited["schedule"]["cron"], edited["prompt"]) == ("0 10 * * *", "$(hi)")
    assert edited["schedule"]["timezone"] == "Europe/Berlin"

    assert "--timeout-sec" in person.run("add", "--help")
    person.run("add", "standup", "0 11 * * *", "--timeout-sec", "0", "--", "false", status=1)
    person.run("job", "run", "standup")
    [run] = eventually(lambda: ended_runs(person, "standup"))
    assert run["result"]["text"] == "$(hi)", "a refused add replaced the command"

    heading, row = person.run("job", "list").splitlines()
    assert heading.index("STATUS") == row.index("active")
    assert "standup" in person.run("logs", "standpu", status=1)
    words = {"COMP_WORDS": "agentcron logs st", "COMP_CWORD": "2"}
    assert person.run(_AGENTCRON_COMPLETE="bash_complete", **words) == "plain,standup\n"

    person.run("job", "delete", "standup")
    assert person.json("job", "list") == {"jobs": []}
    assert person.json("target", "list") == []


def test_failed_runs_are_listed_followed_and_sent_again(person, tmp_path):
    person.run("add", "good", "in 1 second", "--", "true")
    person.run("add", "flaky", "in 1 second", "--", "cat", "mended.txt")
    eventually(lambda: ended_runs(person, "flaky") and ended_runs(person, "good"))

    assert len(person.json("runs", "--since", "yesterday")["runs"]) == 2
    assert [run["key"] for run in person.json("runs", "--failed")["runs"]] == ["flaky"]
    assert person.json("runs", "--until", "1h")["runs"] == []
    assert "exit code 1" in person.run("logs", "flaky")
    assert "--since" in person.run("runs", "--retry", status=2)

    with person.start("logs", "flaky", "--follow", "--json") as follower:
        try:
            assert json.loads(follower.stdout.readline())["status"] == "failed"
            (tmp_path / "mended.txt").write_text("mended")
            assert "Sending 1 again" in person.run("runs", "--retry", "--since", "1h")
            assert json.loads(follower.stdout.readline())["result"]["text"] == "mended"
        finally:
            follower.terminate()


def test_a_target_can_be_tested_as_soon_as_it_is_added(person):
    assert "Started your service" in person.run("target", "add", "shout", "--", "tr", "a-z", "A-Z")

    assert person.run("target", "test", "shout", "--prompt", "hello") == "HELLO\n"
    assert person.json("add", "alarm", "0 7 * * *", "--to", "shout")["target"] == "shout"
    assert "shout" in person.run("add", "other", "0 7 * * *", "--to", "shuot", status=1)
    assert urllib3.request("GET", person.json("console")["url"]).status == 200


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["weekdays at nineish", "--", "true"], "nineish"),
        (["0 9 * * *", "--", "no-such-program"], "no-such-program"),
        (["0 9 * * *", "-z", "Mars/Base", "--", "true"], "Mars/Base"),
        (["daily", "true", "9", "--", "true"], "in quotes"),
        (["daily", "--prompt", "say", "true", "--", "cat"], "in quotes"),
        (["daily", "--", "ls | wc"], "sh -c"),
        (["0 9 * * *"], "--to TARGET"),
    ],
)
def test_a_mistake_is_named_and_starts_nothing(person, arguments, cause):
    process = person.start("add", "x", *arguments)

    assert cause in process.communicate()[1]
    assert process.returncode
    assert not person.home.database.exists()
