"""The MCP conformance suite, for a server that declares tools and nothing else.

Its tools-call scenarios are left out: each needs a made-up tool of the suite's own.
"""

import json
import subprocess

import pytest

pytestmark = [pytest.mark.integration, pytest.mark.timeout(300)]

# Each scenario, with the checks in it that cannot apply.
SCENARIOS = {
    "server-initialize": set(),
    "ping": set(),
    "tools-list": set(),
    "dns-rebinding-protection": set(),
    "http-header-validation": set(),
    "caching": {  # They list prompts and resources, declared or not.
        "sep-2549-prompts-list-caching-hints",
        "sep-2549-resources-list-caching-hints",
        "sep-2549-resources-templates-list-caching-hints",
    },
    "server-stateless": {  # They call the suite's made-up tools.
        "sep-2575-server-rejects-undeclared-capability",
        "sep-2575-missing-capability-http-400",
        "sep-2575-http-server-no-independent-requests-on-stream",
        "sep-2575-server-no-log-without-loglevel",
    },
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(node_project, mcp_url, tmp_path, scenario):
    suite = node_project / "node_modules/.bin/conformance"
    command = [suite, "server", "--url", mcp_url, "--scenario", scenario, "--output-dir", tmp_path]
    subprocess.run(command, cwd=tmp_path, check=False, timeout=100)
    (report,) = tmp_path.glob("*/checks.json")
    checks = json.loads(report.read_text())
    failed = {check["id"] for check in checks if check["status"] in ("FAILURE", "WARNING")}
    assert failed == SCENARIOS[scenario]
    assert any(check["status"] == "SUCCESS" for check in checks)
