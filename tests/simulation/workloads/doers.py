"""Those who do the work: webhooks that steer or finish later, and the consumers of an inbox.

Once the faults stop, they all succeed promptly and ask for nothing.
"""

import json
from functools import partial

from agentcron.core.base.instants import format_instant
from agentcron.core.delivery import completions
from agentcron.core.delivery.directives import read_directive
from agentcron.core.management import managing
from agentcron.core.targets import inbox
from tests.simulation.checks.steering_story import NOTE_PREFIX
from tests.simulation.history import Call
from tests.simulation.receivers import Receivers

# When each report is made. Either side of the reply, the leases and the completion timeouts.
REPORTS_MS = {
    "early": (0,),
    "soon": (1500,),
    "slow": (15_000,),
    "late": (70_000,),
    "very_late": (110_000,),
    "twice": (1000, 9000),
    "never": (),
}
LEASES_SEC = (5, 30, 80)


class Doers(Receivers):
    def answer(self, request):
        sim, random = self._sim, self._sim.random
        reply, trigger = super().answer(request), json.loads(request.body)
        if not sim.faults.are_on:
            return reply
        # A request that timed out may have started the work all the same.
        takes_it_on = reply.status == 200 or reply.failure == "timeout"
        if "complete_url" in trigger and takes_it_on and random.random() < 0.7:
            self.work_on(trigger)
            reply = reply._replace(status=reply.status and 202)
            if random.random() < 0.7:
                return reply
        return reply._replace(body=json.dumps({"cronjob": self._directive()}).encode())

    def work_on(self, trigger):
        sim = self._sim
        habit = sim.random.choice(list(REPORTS_MS)) if sim.faults.are_on else "early"
        sim.totals[f"work_reported_{habit}"] += 1
        for delay_ms in REPORTS_MS[habit]:
            sim.after(delay_ms, partial(self._report, trigger))

    def _report(self, trigger):
        sim = self._sim
        has_failed = sim.faults.are_on and sim.random.random() < 0.4
        verdict, directive = "failed" if has_failed else "succeeded", self._directive()
        call = Call("complete", {"trigger": trigger, "verdict": verdict, "directive": directive})

        def complete(tx):
            asked = read_directive(directive, tx.now_ms)
            counted = completions.complete(tx, _ticket(tx, trigger), verdict, asked)
            call.details["changes_nothing"] = not counted

        sim.perform(call, complete)

    def _directive(self):
        sim, random = self._sim, self._sim.random
        if not sim.faults.are_on:
            return {}
        delay_sec = random.choice((0, 20, 60, 75, 130))
        choices = (
            {"next_in_sec": delay_sec},
            {"next_at": format_instant(sim.clients[0].clock.now_ms() + delay_sec * 1000)},
            {"stop": True},
            {"stop": True, "next_in_sec": delay_sec},
            {},
        )
        [directive] = random.choices(choices, (12, 4, 1, 1, 3))
        return directive | ({"note": f"{NOTE_PREFIX}{sim.now_ms}"} if random.random() < 0.4 else {})


class Consumers:
    """Any number share one inbox. Each take is a new one, who may renew, report or vanish."""

    def __init__(self, sim, doers, job_id, token):
        self._sim, self._doers, self._job_id, self._token = sim, doers, job_id, token
        self._longest_nap_ms = sim.random.choice((20_000, 40_000, 200_000))

    def keep_asking(self):
        if self._sim.faults.are_on:
            self.take()
            self._sim.after(self._sim.random.randrange(self._longest_nap_ms), self.keep_asking)

    def take(self):
        sim, random = self._sim, self._sim.random
        lease_sec = random.choice(LEASES_SEC)
        call = Call("take", {"lease_sec": lease_sec})
        rivals = [self.take] if sim.faults.are_on and random.random() < 0.4 else []

        def take(tx):
            job = managing.managed_job(tx, self._job_id, self._token)
            lease = inbox.take(tx, job.target, [job], lease_sec)
            call.details.update(trigger=lease and json.loads(lease.body), changes_nothing=not lease)
            if lease and rivals:
                sim.totals["takes_raced"] += 1
                rivals.pop()()  # Between this one's read and its commit.
            return call.details["trigger"]

        if trigger := sim.perform(call, take):
            self._doers.work_on(trigger)
            self._plan_renewal(trigger, lease_sec)

    def _plan_renewal(self, trigger, lease_sec):
        sim = self._sim
        if sim.faults.are_on and sim.random.random() < 0.6:
            # Above 1, the consumer has stalled past its lease.
            share = sim.random.choice((0.3, 0.9, 1, 1.5))
            sim.after(int(lease_sec * 1000 * share), partial(self._renew, trigger, lease_sec))

    def _renew(self, trigger, lease_sec):
        call = Call("renew", {"trigger": trigger, "lease_sec": lease_sec})
        if self._sim.perform(
            call, lambda tx: completions.renew(tx, _ticket(tx, trigger), lease_sec)
        ):
            self._plan_renewal(trigger, lease_sec)


def _ticket(tx, trigger):
    return completions.read_ticket(tx, trigger["complete_url"].rpartition("/")[2])
