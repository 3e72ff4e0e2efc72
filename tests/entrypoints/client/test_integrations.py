import re

from agentcron.client import Client
from tests.support.agents import Authority
from tests.support.integrations import usable_integration
from tests.support.service import CHECKOUT


def test_the_example_in_its_page_binds_an_agent(world, capsys):
    authority = Authority(world.engine)
    organization = authority.organization()
    owner = authority.member(organization)
    with Client(world.url, api_key=authority.api_key(owner, organization)) as client:
        agent = client.agent(client.create_agent("Triage")["id"])
        it = usable_integration(world.engine, agent.id)
        it.bind(enabled=False, credential_id=None)
        page = (CHECKOUT / "docs/how-to/integrations.md").read_text()
        [program] = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
        exec(program, {"agent": agent, "approver_id": owner.id})
    assert capsys.readouterr().out.endswith(f"/{it.id}/agents/{agent.id}\n")
    it.approve()
    assert it.call().headers
