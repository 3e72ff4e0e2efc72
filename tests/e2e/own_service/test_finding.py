"""Every command finds the same service."""

import pytest
import urllib3

from tests.support.service import eventually

pytestmark = pytest.mark.integration


def jobs_at(url, key):
    answer = urllib3.request("GET", f"{url}/v1/jobs", headers={"X-Api-Key": key})
    assert answer.status == 200
    return answer.json()["jobs"]


def test_a_key_made_in_any_folder_works_on_ones_own_service(person, tmp_path):
    url = person.json("up")["url"]
    (elsewhere := tmp_path / "elsewhere").mkdir()

    key = person.json("admin", "key", "create", "--member", "ada", cwd=elsewhere)["api_key"]

    assert jobs_at(url, key) == []
    assert list(elsewhere.iterdir()) == []


def test_a_served_folder_is_found_there_and_named_elsewhere(person, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with person.start("serve", "--bind", "127.0.0.1:0") as service:
        try:
            url = service.stdout.readline().split()[-1]
            creating = ("admin", "key", "create", "--member", "ada")
            assert str(tmp_path) in person.run(*creating, cwd=elsewhere, status=1)
            assert "AGENTCRON_STORE" in person.run(
                *creating, cwd=elsewhere, AGENTCRON_URL=url, status=1
            )
            assert list(elsewhere.iterdir()) == []

            assert "was not checked" in person.run("doctor", cwd=elsewhere, AGENTCRON_URL=url)
            assert "Warning" not in person.run(*creating, AGENTCRON_URL=url)
            assert f"is at {url}" in person.run(*creating, AGENTCRON_URL="https://other.example")

            key = person.json(*creating)["api_key"]
            person.run("target", "add", "quiet", "--grant", "ada", "--", "true")
            far = {"cwd": elsewhere, "AGENTCRON_URL": url, "AGENTCRON_API_KEY": key}
            assert url in person.run("add", "far", "0 9 * * *", "--to", "quiet", **far)
            assert "store" in person.run("add", "x", "0 9 * * *", "--", "true", status=1, **far)
            assert [job["key"] for job in jobs_at(url, key)] == ["far"]

            assert "./agentcron.db" in person.run("add", "near", "in 1 second", "--", "true")
            eventually(lambda: person.json("runs", "--status", "succeeded")["runs"])
        finally:
            service.terminate()
    assert not person.home.database.exists()


def test_whatever_schedules_a_job_says_that_no_worker_runs(person):
    person.run("admin", "member", "create", "ada")

    for arguments in (
        ["add", "report", "0 9 * * *", "--", "true"],
        ["job", "edit", "report", "0 10 * * *"],
        ["job", "run", "report"],
        ["job", "resume", "report"],
    ):
        assert "No worker is running there" in person.run(*arguments)
    assert not person.home.database.exists()
