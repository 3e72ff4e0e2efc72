from tests.entrypoints.apply.applying import AGENT, apply, schedule
from tests.support.agents import Authority
from tests.support.integrations import usable_integration

PLAIN = AGENT + schedule("s", expression="@daily")
WATCH = """
[agents.schedules.watch]
integration_id = "%s"
operation_id = "listIssues"
parameters = { project = "p", q = 2027-01-31, limit = 5 }
"""


def test_a_watch_is_set_kept_and_removed(world, tmp_path):
    authority = Authority(world.engine)
    organization = authority.organization()
    api_key = authority.api_key(authority.member(organization), organization)

    def applied(content):
        return apply(world, tmp_path, content, AGENTCRON_API_KEY=api_key)

    applied(PLAIN)
    client = world.api(api_key=api_key)
    agent = client.agent(next(client.agents())["id"])
    integration = usable_integration(world.engine, agent.id)
    watching = PLAIN + WATCH % integration.id.upper()
    applied(watching)
    assert agent.schedules()[0]["watch"] == {
        "integration_id": integration.id,
        "operation_id": "listIssues",
        "parameters": {"project": "p", "q": "2027-01-31", "limit": 5},
        "select": "",
    }
    assert applied(watching) == "Nothing to change.\n"
    applied(PLAIN)
    assert "watch" not in agent.schedules()[0]


def test_a_bad_pointer_is_refused_before_any_write(world, tmp_path):
    output = apply(world, tmp_path, PLAIN + WATCH % "any" + 'select = "items"', exit_code=1)
    assert ("JSON Pointer" in output, world.writes) == (True, [])
