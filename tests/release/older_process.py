"""An API and a worker on one store, run with an earlier release's code by test_older_processes.py.

For each line of input they try every kind of write, and answer with a line of JSON.
"""

import json
import sys

from agentcron.adapters.storage.urls import open_store
from tests.release.stage import Stage

url, known = sys.argv[1], json.loads(sys.stdin.readline())
stage = Stage(open_store(url))
stage.engine.random.seed(3)
stage.clock.set(known["now_ms"])
stage.restart_worker()
print("{}", flush=True)

for line in sys.stdin:
    stage.clock.advance(int(line))
    stage.triggers.clear()
    body = {
        "delivery": "inbox",
        "schedule": {"delay_sec": 30},
        "payload": {"text": "Written late."},
    }
    created = stage.client.simulate_post("/v1/jobs", json=body)
    job = known["jobs"]["every field"]
    headers = {"Authorization": f"Bearer {job['token']}"}
    edited = stage.client.simulate_post(f"/v1/jobs/{job['id']}/run", headers=headers)
    stage.tick(1000)
    answer = {
        "created": created.json if created.status_code < 300 else None,
        "edited": edited.status_code < 300,
        "sent": stage.sent("delivery_id"),
    }
    print(json.dumps(answer), flush=True)
