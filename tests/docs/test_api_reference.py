from agentcron.entrypoints.mcp.catalog import AGENT_TOOLS, JOB_TOOLS
from agentcron.entrypoints.mcp.target_tools import TARGET_TOOLS
from agentcron.entrypoints.operations.catalog import OPERATIONS
from tests.docs.api_reference import PAGE, current_page


def test_the_page_is_current():
    is_current = PAGE.read_text(encoding="utf-8") == current_page()
    assert is_current, "docs/reference/api.md is stale. Run: python -m tests.docs.api_reference"


def test_it_has_every_route():
    page = current_page()
    assert [op.id for op in OPERATIONS.values() if f"`{op.method} {op.path}`" not in page] == []


def test_the_mcp_page_has_every_tool():
    page = (PAGE.parents[1] / "how-to/mcp.md").read_text(encoding="utf-8")
    assert [
        name for name in JOB_TOOLS | AGENT_TOOLS | TARGET_TOOLS if f"`{name}`" not in page
    ] == []
