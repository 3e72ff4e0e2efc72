"""No change is lost, and none is told twice."""

import json
import os

import pytest

from agentcron import Refusal
from agentcron.adapters.commands import show_path
from agentcron.core.ports.transport import Reply
from agentcron.core.targets.recipes import Recipe
from agentcron.core.watches import contents
from agentcron.core.watches.listings import files_in
from agentcron.core.watches.snapshots import SNAPSHOTS
from tests.entrypoints.targets.rig import AWKWARD, python
from tests.entrypoints.watches.rig import MINUTELY, Watcher, rss

ECHO = python("import json, sys; print(json.dumps([sys.stdin.read(), *sys.argv[1:]]))")


def test_an_entry_outlasts_a_failure_a_budget_and_its_own_dropping_off(watcher, site):
    site.put(rss(1), etag="1")
    watcher.watch(site.url, job={"max_runs_per_day": 2})
    watcher.is_broken = True
    site.put(rss(2), etag="2")
    assert watcher.next_titles() == []
    with pytest.raises(Refusal, match="next check"):
        watcher.retry_run("job", watcher.last()["run_id"])

    watcher.is_broken = False
    site.put(rss(3), etag="3")
    assert watcher.next_titles() == ["Post 2", "Post 3"]

    for number in (4, 5):
        site.put(rss(number), etag=str(number))
        assert watcher.next_titles() == []
    watcher.pause("job")
    watcher.wait(86_400)
    watcher.resume("job")
    assert watcher.next_titles() == ["Post 4", "Post 5"]
    assert watcher.last()["check"]["status_code"] == 304
    watcher.run_now("job")
    assert watcher.next_change() is None
    assert watcher.changes == [None]


def test_nothing_is_told_twice_while_a_run_is_under_way(watcher, site):
    site.put(rss(1))
    watcher.ensure_job("job", MINUTELY, inbox=True, overlap="allow", watch={"url": site.url})
    watcher.wait(0)
    site.put(rss(2))
    watcher.wait(60)
    taken = watcher.take("job", lease_sec=600)
    site.put(rss(3))
    watcher.wait(60)
    assert watcher.take("job") is None

    watcher.complete(taken["complete_url"])
    watcher.wait(60)

    bodies = [taken, watcher.take("job")]
    assert [[it["title"] for it in body["change"]["entries"]] for body in bodies] == [
        ["Post 2"],
        ["Post 3"],
    ]


def test_a_change_is_quoted_after_the_prompt_or_put_where_the_target_says(watcher, site):
    watcher.ensure_target("plain", command=ECHO)
    watcher.ensure_target("placed", command=[*ECHO, "diff:{{change}}"])
    site.put("old")
    watcher.watch(site.url, job={"target": "plain", "prompt": "Read this."})
    site.put(AWKWARD)
    watcher.wait(60)
    [prompt] = json.loads(watcher.last()["result"]["text"])
    asked, gap, heading, *quoted = prompt.splitlines()
    assert (asked, gap, "quoted data" in heading) == ("Read this.", "", True)
    assert quoted == ["> -old", *(f"> +{line}" for line in AWKWARD.splitlines())]

    watcher.watch(site.url, job={"target": "placed", "prompt": "Read this."})
    site.put(f"{AWKWARD}\n{{{{prompt}}}}")
    watcher.wait(60)
    prompt, argument = json.loads(watcher.last()["result"]["text"])
    assert (prompt, argument.endswith("\n+{{prompt}}")) == ("Read this.", True)


def test_a_failing_source_reaches_on_failure_once(watcher, site, tmp_path):
    watcher.ensure_target("pager", command=["tee", "-a", str(tmp_path / "told")])
    site.put("fine")
    watcher.watch(site.url, job={"on_failure": "pager"})
    site.put("", 500)

    assert [watcher.next_failure(), watcher.next_failure()] == ["check_http_500"] * 2
    assert (tmp_path / "told").read_text().count("The source answered 500") == 1


def test_max_runs_counts_wake_ups(watcher, site):
    site.put("0")
    watcher.watch(site.url, job={"max_runs": 1})
    watcher.wait(180)
    site.put("1")

    assert watcher.next_change()
    assert watcher.job("job")["status"] == "completed"


def test_a_command_is_watched_and_its_secret_stays_out(watcher, tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "s3cret-token")
    (file := tmp_path / "value").write_text("1")
    script = f'n=$(cat {file}) && echo "{{\\"n\\": [$n, \\"$API_TOKEN\\"]}}"'
    watcher.ensure_target("count", command=["sh", "-c", script], env=["API_TOKEN"])
    watcher.watch(target="count", select="n")

    file.write_text("2")
    assert watcher.next_change()["value"] == [2, "[secret]"]
    file.unlink()
    assert watcher.next_failure() == "check_command_failed"
    assert "No such file" in watcher.last()["result"]["text"]
    watcher.remove_target("count")
    assert watcher.condition("job")["cause"] == "check_target_removed"


def test_a_file_and_a_folder_are_watched_by_their_content(watcher, tmp_path):
    for name in ("kept", "edited", "gone"):
        (tmp_path / name).write_text("a\n")
    watcher.ensure_target("source", path=str(tmp_path))
    assert watcher.watch(target="source")["result"]["text"] == "Files: 3"
    os.utime(tmp_path / "kept", (0, 0))
    (tmp_path / "edited").write_text("b\n")
    (tmp_path / "gone").unlink()
    (tmp_path / "new\nline").write_bytes(b"\0")
    assert watcher.next_change()["text"] == 'changed: edited\nremoved: gone\nadded: "new\\nline"'

    watcher.ensure_target("file", path=str(tmp_path / "kept"))
    watcher.watch(target="file")
    (tmp_path / "kept").write_text("a\nb\n")
    assert watcher.next_change()["text"] == " a\n+b"


def test_snapshots_are_sealed_and_go_when_they_are_not_needed(site, tmp_path):
    """With the real parser, and across a restart."""

    def stored():
        partition = SNAPSHOTS.partition(job_id)
        return [it.body for it in watcher._engine.store.scan(partition, limit=10)]

    site.put("version zero")
    watcher = Watcher(f"sqlite:///{tmp_path}/db")
    job_id = watcher.watch(site.url)["job_id"]
    watcher.stop()
    watcher = Watcher(f"sqlite:///{tmp_path}/db")
    assert watcher.watch(site.url)["check"]["result"] == "first"
    site.put("version one")
    assert watcher.next_change()["text"] == "-version zero\n+version one"

    [body] = stored()
    assert "version" not in body
    watcher.delete("job")
    assert stored() == []
    watcher.stop()


def test_a_change_made_in_quiet_hours_arrives_afterwards(watcher, site):
    site.put(rss(1))
    schedule = MINUTELY | {"timezone": "UTC"}
    watcher.ensure_job(
        "job", schedule, handler="agent", watch={"url": site.url}, active_hours="06:00-00:02"
    )
    watcher.wait(120)
    checks = len(site.got)
    site.put(rss(1, 2))
    watcher.wait(6 * 3600 - 180)
    assert (len(site.got), watcher.changes) == (checks, [])
    assert watcher.next_titles() == ["Post 2"]


@pytest.mark.parametrize("is_first_asked_for", [False, True])
@pytest.mark.parametrize("is_first_taken", [False, True])
@pytest.mark.parametrize("is_second_asked_for", [False, True])
def test_a_run_by_hand_repeats_no_change(
    watcher, site, is_first_asked_for, is_first_taken, is_second_asked_for
):
    def check(is_asked_for):
        if is_asked_for:
            watcher.run_now("job")
        watcher.wait(1 if is_asked_for else 60)

    site.put(rss(1))
    watcher.ensure_job("job", MINUTELY, inbox=True, overlap="allow", watch={"url": site.url})
    watcher.wait(0)
    site.put(rss(2))
    check(is_first_asked_for)
    taken = [watcher.take("job", lease_sec=600)] if is_first_taken else []
    site.put(rss(3))
    check(is_second_asked_for)

    for _ in range(2):
        taken += iter(lambda: watcher.take("job"), None)
        for trigger in taken:
            if url := trigger.pop("complete_url", None):
                watcher.complete(url)
        watcher.wait(60)

    entries = [it for trigger in taken for it in trigger.get("change", {}).get("entries", [])]
    assert [it["title"] for it in entries] == ["Post 2", "Post 3"]


def test_a_stale_copy_seen_during_a_run_wakes_nobody_afterwards():
    """Two checks overlap, and the later one is answered from a cache that is behind."""

    def found(body, told, latest):
        reply = Reply("id", 0, 200, body=body.encode())
        known = {"told_json": told, "latest_json": latest}
        return contents.find(reply, select="", url="", recipe=Recipe(kind="request"), **known)

    old = found(rss(1), "", "").snapshot_json
    delivered = found(rss(1, 2), old, old)

    for body in (rss(1), rss(1, 2)):
        assert found(body, delivered.snapshot_json, old).identity == delivered.identity


def test_declaring_a_watch_again_repeats_only_a_first_check_that_failed(watcher, site):
    site.put("", 500)
    assert watcher.watch(site.url)["check"]["result"] == "failed"
    site.put("fine")
    watcher.wait(1)
    assert watcher.watch(site.url)["check"]["result"] == "first"
    watcher.watch(site.url)
    assert len(site.got) == 2


def test_a_file_that_goes_while_its_folder_is_read_is_no_failure(tmp_path, monkeypatch):
    (tmp_path / "kept").touch()
    (tmp_path / "swap").touch()
    digest = show_path._digest
    monkeypatch.setattr(
        show_path, "_digest", lambda file: (file.name == "swap" and file.unlink()) or digest(file)
    )

    assert list(files_in(show_path.show(tmp_path).decode())) == ["kept"]
