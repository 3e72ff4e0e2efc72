"""The webhooks. Each host is more or less reliable until the faults stop, and then answers 200."""

from urllib.parse import urlsplit

from agentcron.core.ports.transport import Reply

HOSTS = ("one.example", "two.example")
_MISBEHAVIOURS = {"fails": 5, "throttles": 1, "is_down": 2, "hangs": 4, "rejects": 1, "is_gone": 1}


class Receivers:
    def __init__(self, sim):
        self._sim = sim
        self._failure_rates = {host: sim.random.choice((0, 0.15, 0.4, 0.8)) for host in HOSTS}

    def answer(self, request):
        sim, random = self._sim, self._sim.random
        duration_ms = random.choice((2, 40, 40, 200, 900, request.timeout_ms - 1))
        reply = Reply(request.id, duration_ms, 200)
        rate = self._failure_rates[urlsplit(request.url).hostname]
        if not sim.faults.are_on or random.random() >= rate:
            return reply
        [kind] = random.choices(list(_MISBEHAVIOURS), list(_MISBEHAVIOURS.values()))
        sim.totals[f"receiver_{kind}"] += 1
        match kind:
            case "hangs":
                return Reply(request.id, request.timeout_ms, failure="timeout")
            case "is_down":
                return Reply(request.id, 1, failure="connection_error")
            case "throttles":
                return reply._replace(status=429, headers={"retry-after": "45"})
            case "fails":
                return reply._replace(status=random.choice((500, 503)))
        return reply._replace(status={"rejects": 400, "is_gone": 410}[kind])
