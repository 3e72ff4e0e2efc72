"""Drives the Agents API at random, and compares every answer and every read with a model."""

from collections import Counter
from dataclasses import replace
from random import Random

import falcon.testing
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.core.assembly import open_engine
from agentcron.core.base.instants import format_instant
from agentcron.entrypoints.web import create_app
from tests.entrypoints.rest.agent_model import (
    RECEIPTS_KEPT_SEC,
    ROUTES,
    Model,
    Refused,
    Request,
    Timing,
    live,
    version_of,
)
from tests.support.agents import CONTRACT, AgentWorld, Api
from tests.support.world import KEY, PUBLIC_URL

NAMES = ("Ada", "Bo", "Cy")
# Weighted by repetition.
ACTIONS = (*ROUTES, "activate", "create_schedule", "patch_agent", *["patch_schedule"] * 3)
CONDITIONS = (*["current"] * 8, "stale", "stale", "foreign", "foreign", "missing", "malformed")
WAITS_SEC = (30, 60, 600, RECEIPTS_KEPT_SEC - 30, RECEIPTS_KEPT_SEC)
REQUESTS_PER_STEP = 8
SCOPE = settings(
    max_examples=16,
    stateful_step_count=30,
    phases=[Phase.generate],  # Shrinking a roll of the dice takes minutes, and gains nothing.
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

# Hypothesis favours first choices, which would leave most of the rarer answers unseen.
dice = st.integers(0, 2**32).map(Random)


class AgentsApi(RuleBasedStateMachine):
    def __init__(self, answers):
        super().__init__()
        self.answers = answers
        self.world = world = AgentWorld()
        self.model = Model(world.clock.now_ms() // 1000)
        self.api_keys = [world.authority.api_key(world.member) for _ in range(2)]
        self.sent = []
        self.etags = {}

    @initialize()
    def start_with_a_running_schedule(self):
        api_key = self.api_keys[0]
        self.send(Request("create_agent", api_key, "a", {"name": "Ada", "is_active": False}))
        [agent] = self.model.agents
        fields = {"schedule_key": "tick", "timing": Timing(every_sec=120)}
        self.send(Request("create_schedule", api_key, "b", fields, agent))
        self.send(Request("activate", api_key, None, {}, agent))

    @rule(random=dice)
    def write(self, random):
        self.write_some(random)

    def write_some(self, random):
        for _ in range(REQUESTS_PER_STEP):
            self.send(self.new_request(random))

    @rule(random=dice)
    def retry(self, random):
        for request in random.choices(self.sent, k=REQUESTS_PER_STEP):
            self.send(request)

    @rule(random=dice)
    def retry_with_a_change(self, random):
        request = random.choice(self.sent[-5:])
        changes = [
            {"fields": self.fields_for(request.action, random)},
            {"api_key": random.choice(self.api_keys)},
            {"retry_key": random.choice(self.sent).retry_key},
        ]
        if kind := ROUTES[request.action].etag_kind:
            target = request.schedule or request.agent
            changes.append({"if_match": self.condition(kind, target, random)})
        self.send(request._replace(**random.choice(changes)))

    @rule(random=dice)
    def operate(self, random):
        is_restart = not self.model.gate_is_open or random.random() < 0.5
        (self.restart_with_other_gates if is_restart else self.replace_a_key)(random)
        self.write_some(random)

    def replace_a_key(self, random):
        revoked = self.api_keys.pop(random.randrange(len(self.api_keys)))
        self.world.authority.change_key(revoked, active=False)
        self.model.revoked_keys.add(revoked)
        self.api_keys.append(self.world.authority.api_key(self.world.member))

    def restart_with_other_gates(self, random):
        world, self.model.gate_is_open = self.world, not self.model.gate_is_open
        policy = replace(
            world.engine.policy,
            configuration_enabled=self.model.gate_is_open,
            admission_enabled=random.random() < 0.5,
            requests_per_minute=100_000,
        )
        cipher = AesGcmCipher([KEY])
        world.engine = open_engine(world.store, world.clock, cipher, policy, PUBLIC_URL)
        world.client = falcon.testing.TestClient(create_app(world.engine))

    @rule(duration_sec=st.sampled_from(WAITS_SEC))
    def wait(self, duration_sec):
        self.world.clock.advance(duration_sec * 1000)
        self.world.run()
        self.model.wait(duration_sec)

    @precondition(lambda self: any(a.fields["is_halted"] for a in live(self.model.agents)))
    @rule()
    def reset(self):
        for agent in live(self.model.agents):
            self.world.reset(agent)
            self.model.reset(agent)

    @invariant()
    def reads_match_the_model(self):
        agents = sorted(live(self.model.agents), key=lambda agent: agent.fields["name"])
        listed = self.read("/agents/").json["results"]
        assert [each["id"] for each in listed] == [agent.id for agent in agents]
        for agent, found in zip(agents, listed, strict=True):
            assert agent.fields.items() <= found.items()
            schedules = sorted(live(agent.schedules), key=lambda s: s.fields["schedule_key"])
            results = self.read(f"/agents/{agent.id}/schedules/").json["results"]
            assert [each["id"] for each in results] == [schedule.id for schedule in schedules]
            for schedule, result in zip(schedules, results, strict=True):
                expected = on_the_wire(schedule.fields) | {
                    "revision": schedule.revision,
                    "last_fired_at": instant(schedule.fired_sec),
                    "next_run_at": instant(schedule.next_sec(self.model.now_sec)),
                }
                assert {name: result[name] for name in expected} == expected

    def send(self, request):
        route = ROUTES[request.action]
        self.sent.append(request)
        result = Api(self.world, request.api_key).call(
            route.method,
            route.path.format(agent=request.agent, schedule=request.schedule),
            on_the_wire(request.fields),
            key=request.retry_key,
            etag=self.etags.get(request.if_match, request.if_match),
            contract=CONTRACT if route.etag_kind == "agent" else None,
        )
        try:
            receipt, is_replay = self.model.handle(request)
        except Refused as refused:
            assert (result.status_code, (result.json or {}).get("error")) == refused.args
            self.answers[refused.args[1]] += 1
            return
        answer = result.status_code, result.json, result.headers.get("ETag")
        assert result.status_code == route.status, result.json
        assert ("Idempotent-Replayed" in result.headers) == is_replay
        self.answers["replay" if is_replay else request.action] += 1
        if is_replay:
            assert answer == receipt.answer
            return
        receipt.answer = answer
        if route.method != "DELETE":
            receipt.resource.id = receipt.resource.id or result.json["id"]
            kind = route.etag_kind or ("schedule" if "timing" in request.fields else "agent")
            self.note_etag(version_of(kind, receipt.resource), result)

    def new_request(self, random):
        agents, agent, schedule = self.model.agents, None, None
        action = random.choice(ACTIONS) if live(agents) else "create_agent"
        if action != "create_agent":
            agent = random.choice(live(agents) * 5 + agents)
        if ROUTES[action].etag_kind == "schedule" and agent.schedules:
            schedule = random.choice(live(agent.schedules) * 5 + agent.schedules)
        elif ROUTES[action].etag_kind == "schedule":
            action = "create_schedule"
        kind = ROUTES[action].etag_kind
        return Request(
            action,
            random.choice(self.api_keys),
            f"request-{len(self.sent)}" if random.random() < 0.95 else None,
            self.fields_for(action, random),
            agent,
            schedule,
            kind and self.condition(kind, schedule or agent, random),
        )

    def fields_for(self, action, random):
        timer = Timing(at_sec=self.model.now_sec + random.choice((0, 30, 600)))
        timing = random.choice((timer, Timing(every_sec=random.choice((120, 600)))))
        name, text = random.choice(NAMES), random.choice(("", "Renewals", "Überblick"))
        choices = {
            "create_agent": [{"name": name, "is_active": False}],
            "patch_agent": [{"name": name}, {"charter": text}, {"is_active": True}],
            "configure": [{"name": name}, {"charter": text}],
            "create_schedule": [{"schedule_key": name.lower(), "timing": timing}],
            "patch_schedule": [{"timing": timing}, {"instruction": text}],
        }
        return random.choice(choices.get(action, [{}]))

    def condition(self, kind, target, random):
        """A version that the API has given an ETag for, or else what stands in its place."""
        current, how = version_of(kind, target), random.choice(CONDITIONS)
        self.read_etags()
        if how in ("missing", "malformed"):
            return None if how == "missing" else random.choice(("*", 'W/"a"', '"a", "b"', "a"))
        own = [version for version in self.etags if version[:2] == current[:2]]
        if how == "foreign":
            return random.choice([version for version in self.etags if version not in own])
        return random.choice(own) if how == "stale" or current not in own else current

    def read_etags(self):
        for agent in live(self.model.agents):
            path = f"/agents/{agent.id}/"
            paths = {
                version_of("agent", agent): path,
                version_of("configuration", agent): f"{path}configuration/",
                **{
                    version_of("schedule", schedule): f"{path}schedules/{schedule.id}/"
                    for schedule in live(agent.schedules)
                },
            }
            for version in paths:
                if version not in self.etags:
                    self.note_etag(version, self.read(paths[version]))

    def note_etag(self, version, result):
        """A version has one ETag, and no two versions have the same."""
        assert self.etags.setdefault(version, result.headers["ETag"]) == result.headers["ETag"]
        assert len(set(self.etags.values())) == len(self.etags)

    def read(self, path):
        result = self.world.api.call("GET", path)
        assert result.status_code == 200, result.json
        assert ("RateLimit-Limit" in result.headers) == self.world.engine.policy.admission_enabled
        return result


def instant(at_sec):
    return at_sec and format_instant(at_sec * 1000)


def on_the_wire(fields):
    body = dict(fields)
    if timing := body.pop("timing", None):
        body["expression"] = timing.every_sec and f"@every {timing.every_sec}s"
        body["run_at"] = instant(timing.at_sec)
    return body


def test_the_api_answers_as_the_model_does():
    answers = Counter()
    run_state_machine_as_test(lambda: AgentsApi(answers), settings=SCOPE)
    assert set(answers) == {
        *ROUTES,
        *(f"configuration_revision_{why}" for why in ("required", "invalid", "conflict")),
        *("replay", "idempotency_key_required", "idempotency_key_conflict"),
        *("unauthorized", "not_found", "configuration_unavailable"),
        *("agent_name_exists", "schedule_key_exists", "invalid_state", "invalid_request"),
    }
