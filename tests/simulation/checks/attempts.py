"""Delivery is at least once, always with the same delivery id, and never early."""

from datetime import datetime
from hashlib import sha256

from tests.simulation.checks.job_story import Revision, delivery_id
from tests.simulation.history import Finished, Sent

LEAVE_WITHIN_MS = 6500
_BASE32 = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def one_delivery_id_per_occurrence(_sim, story):
    ids, occurrences = {}, {}
    for sent in story.sends:
        at, delivery = sent.body["scheduled_at"], sent.body["delivery_id"]
        if ids.setdefault(at, delivery) != delivery:
            yield f"the occurrence at {at} went out as {ids[at]} and as {delivery}"
        if occurrences.setdefault(delivery, at) != at:
            yield f"{delivery} was used for two occurrences"


def ids_follow_from_the_occurrence(_sim, story):
    """So a restored store, which remembers no run, arrives at the same one."""
    for run in story.runs.values():
        at_ms = run["scheduled_at_ms"]
        digest = sha256(f"{story.job_id}/{at_ms}".encode()).digest()
        bits = at_ms << 80 | int.from_bytes(digest[:10])
        derived = "dlv_" + "".join(_BASE32[bits >> shift & 31] for shift in range(125, -1, -5))
        if run["kind"] != "manual" and delivery_id(run) != derived:
            yield f"{run['id']} goes out as {delivery_id(run)}, not {derived}"


def delivered_at_least_once(_sim, story):
    """Unless it was cancelled. No seed is long enough for 20 runs to be owed at once."""
    stopped_while_open = {
        run["id"]
        for revision in story.revisions
        if revision.job["status"] in ("paused", "deleted")
        for run in revision.runs
    }
    yield from undelivered(story, stopped_while_open)


def undelivered(story, stopped_while_open, may_wait=False):
    arrived = {sent.body["delivery_id"] for sent in story.sends}
    for run in story.runs.values():
        is_excused = run["status"] == "missed" or (may_wait and run["status"] == "pending")
        if run["status"] == "cancelled":
            if run["id"] not in stopped_while_open:
                yield f"{run['id']} was cancelled, though nobody stopped the job"
        elif not is_excused and delivery_id(run) not in arrived:
            yield f"{run['id']} is {run['status']}, but never reached its receiver"


def never_early(_sim, story):
    due_ms = {
        run["attempts"][index]["token"]: run["attempts"][index]["due_at_ms"]
        for revision in story.revisions
        for run, index in revision.started
    }
    for sent in story.sends:
        if (early_ms := max(_scheduled_ms(sent), due_ms.get(sent.token, 0)) - sent.clock_ms) > 0:
            yield f"{sent.body['delivery_id']} left {early_ms} ms early by its sender's clock"


def committed_before_sent(_sim, story):
    """Each commit allows one send: by its writer, of what it says, and soon."""
    allowed = {}
    for event in story.events:
        if isinstance(event, Revision):
            for run, index in event.started:
                attempt = run["attempts"][index]
                what = delivery_id(run), run["number"], index + 1, run["scheduled_at_ms"]
                allowed[attempt["token"]] = event.process, what, attempt["sent_at_ms"]
        elif isinstance(event, Sent):
            body = event.body
            what = body["delivery_id"], body["run_number"], body["attempt"], _scheduled_ms(event)
            process, committed, started_ms = allowed.pop(event.token, (None, None, None))
            if (process, committed) != (event.process, what):
                yield f"{event.process} sent {body['delivery_id']} with no commit of its own"
            elif event.clock_ms > started_ms + LEAVE_WITHIN_MS:
                yield f"{body['delivery_id']} left {event.clock_ms - started_ms} ms after its start"


def no_duplicate_without_a_fault(sim, story):
    accepted = set()
    for sent in () if sim.faults.kinds else story.sends:
        if sent.body["delivery_id"] in accepted:
            yield f"{sent.body['delivery_id']} was sent again after a 200"
        if sent.reply.status == 200:
            accepted.add(sent.body["delivery_id"])


def finishing_records_what_was_sent(_sim, story):
    senders, in_flight = {}, []
    for event in story.events:
        if isinstance(event, Revision):
            in_flight = [a.get("token") for run in event.runs for a in run["attempts"]]
        elif isinstance(event, Sent):
            senders[event.token] = event.process
        elif isinstance(event, Finished) and event.process in map(senders.get, in_flight):
            yield f"{event.process} shut down and left an attempt in flight"


def _scheduled_ms(sent):
    return round(datetime.fromisoformat(sent.body["scheduled_at"]).timestamp() * 1000)
