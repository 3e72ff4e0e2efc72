"""A watch wakes its agent for every change, and for nothing else. A size stands for a value."""

from tests.simulation.checks.job_story import Revision
from tests.simulation.history import Fetched


def a_check_belongs_to_its_holder(_sim, story):
    """Each commit allows its writer one GET, and only that GET's answer is recorded for it."""
    holders, tokens, fetched, ours = {}, {}, set(), _all_tokens(story)
    for event in story.events:
        if isinstance(event, Fetched) and event.token in ours:
            if holders.get(event.token) != event.process or event.token in fetched:
                yield f"{event.process} made a check with no commit of its own"
            fetched.add(event.token)
        for run in _watched_runs(event):
            check, before = run["check"], tokens.pop(run["id"], None)
            if token := check.get("token"):
                tokens[run["id"]] = token
                holders.setdefault(token, event.process)
                continue
            is_own = holders.get(before) == event.process and before in fetched
            if before and "sent_at_ms" in check and not is_own:
                yield f"{event.process} recorded an answer for another's check"


def only_a_change_wakes_and_every_change_does(sim, story):
    """The value delivered is that of the successful trigger that was committed last."""
    starts, sizes, judged, delivered = [], {}, set(), {}
    for revision in story.revisions:
        watch = revision.job["watch"]
        # Those of one write leave in the order in which the job holds them.
        started = {run["id"] for run, _ in revision.started}
        starts += [
            run["id"] for run in revision.job["progress"].get("runs", ()) if run["id"] in started
        ]
        for run in _watched_runs(revision):
            if reading := run["check"].get("reading"):
                sizes[run["id"]] = reading["size_bytes"]
            if run["status"] == "succeeded":
                position = max(n for n, run_id in enumerate(starts) if run_id == run["id"])
                edition = run["check"]["edition"]
                latest = position, sizes[run["id"]]
                delivered[edition] = max(latest, delivered.get(edition, latest))
        runs = [r for r in _watched_runs(revision) if r["check"]["edition"] == watch["edition"]]
        fresh = [r for r in runs if r["id"] not in judged and "result" in r["check"]]
        judged |= {run["id"] for run in fresh}
        # A write that records several answers shows only the last value.
        if len(fresh) != 1 or (result := fresh[0]["check"]["result"]) == "failed":
            continue
        size, last = watch["seen"]["reading"]["size_bytes"], delivered.get(watch["edition"], (0, 0))
        others = [run for run in runs if run is not fresh[0] and run["id"] in sizes]
        told = {last[1], *(sizes[run["id"]] for run in others if run["status"] == "pending")}
        if any(run["status"] in ("succeeded", "failed") for run in others):
            continue  # It ended in this same write, before the check or after it.
        if result == "unchanged" and size not in told:
            yield f"{fresh[0]['id']} took a value that was never delivered for unchanged"
        if result == "changed" and told == {size}:
            yield f"{fresh[0]['id']} took the value last delivered for a change"
    for sent in story.sends:
        run_id = story.run_id_of(sent.body)
        if sent.body["payload"]["watch"]["value"] != int("1" * sizes[run_id]):
            yield f"{run_id} went out with another value than it had found"
    if story.revisions and delivered.get(watch["edition"], (0, 0))[1] != sim.receivers.size:
        yield "the agent was never told the API's last value"


def only_wake_ups_are_counted(_sim, story):
    unchanged = [run for run in story.runs.values() if run["final_reason"] == "unchanged"]
    failed = [run for run in story.runs.values() if run.get("check", {}).get("result") == "failed"]
    if any(run["number"] or run["attempts"] for run in unchanged + failed):
        yield "a check that woke nobody used a run number or an attempt"
    numbers = sorted(run["number"] for run in story.runs.values() if run["number"])
    if numbers != list(range(1, len(numbers) + 1)):
        yield f"its runs are numbered {numbers}"
    for revision in story.revisions[-1:]:
        if (saved := revision.job["watch"].get("wakeups_saved", 0)) != len(unchanged):
            yield f"it counts {saved} wake-ups saved, and logged {len(unchanged)}"


def _watched_runs(event):
    return [run for run in event.runs if "check" in run] if isinstance(event, Revision) else []


def _all_tokens(story):
    runs = (run for revision in story.revisions for run in _watched_runs(revision))
    return {run["check"].get("token") for run in runs}
