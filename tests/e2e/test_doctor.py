import json
import subprocess
import sys

import pytest

from agentcron.adapters.clock import SystemClock
from agentcron.adapters.storage.inspection import inspect_store
from tests.support.servers import RedisServer
from tests.support.service import CHECKOUT, SECRET_KEY, clean_environment

pytestmark = pytest.mark.integration


def doctor(store_url, clock_offset_ms=0, **variables):
    injected = json.dumps({"clock_offset_ms": clock_offset_ms})
    done = subprocess.run(
        [sys.executable, "-m", "tests.support.launcher", injected, "doctor", "--json"],
        cwd=CHECKOUT,
        env=clean_environment()
        | {"AGENTCRON_STORE": store_url, "AGENTCRON_SECRET_KEY": SECRET_KEY}
        | variables,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert done.stderr == ""
    found = {
        f["check"]: f"{f['level']}: {f['message']}" for f in json.loads(done.stdout)["findings"]
    }
    return done.returncode, found


def test_it_leaves_a_new_store_new_and_finds_a_running_service_well(start, store_url):
    code, found = doctor(store_url, clock_offset_ms=-60_000)
    assert code == 0
    assert "holds no data yet" in found["store"]
    assert not inspect_store(store_url, SystemClock()).is_set_up
    if not store_url.startswith("sqlite"):
        assert found["clock"].startswith("warning: The store server's clock is 60 s ahead")
        assert found["durability"].startswith("ok")

    start().wait_until_ready()
    code, found = doctor(store_url)
    assert code == 0
    assert [found[check][:3] for check in ("store", "key", "heartbeat", "clock")] == ["ok:"] * 4


def test_it_names_a_servers_risk_a_wrong_password_and_a_server_that_is_down(tmp_path):
    with RedisServer(tmp_path, appendonly="no") as server:
        url = server.fresh_url()
        code, found = doctor(url)
        assert code == 1
        assert "Set appendonly to yes" in found["durability"]
        code, found = doctor(url, AGENTCRON_ALLOW_UNSAFE_STORE="true")
        assert (code, found["durability"][:7]) == (0, "warning")

        code, found = doctor(url.replace(server.password, "private"))
        assert code == 1
        assert "refused the user name or password" in found["store"]
        assert "private" not in str(found)

        server.kill()
        code, found = doctor(url)
        assert code == 1
        assert "connection refused" in found["store"]
        assert found["zones"]
        assert server.password not in str(found)
