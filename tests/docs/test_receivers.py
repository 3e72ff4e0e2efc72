"""The example receivers, and other people's verifiers, against a running service."""

import base64
import json
import subprocess
import sys
import time

import pytest
import urllib3
from standardwebhooks import Webhook, WebhookVerificationError

from agentcron.core.wire.messages import TriggerMessage
from agentcron.receiver import verify_signed_body
from tests.support.receiver import Receiver
from tests.support.service import CHECKOUT, Service, eventually

pytestmark = pytest.mark.integration

PAYLOAD = {"10": 1.0, "9": 1e-7, "😀": [1e16, 1.2345678901234568e20, 1e21], "\uff5e": "é\u2028"}

# Each example's work is to call a `Receiver`, which can hold it up or make it fail.
FLASK = """
import json, pathlib, runpy, sys, urllib3, werkzeug.serving
def handle(trigger):
    answer = urllib3.request("POST", sys.argv[1], json=trigger, retries=False, timeout=60)
    assert answer.status == 200
app = runpy.run_path("flask_receiver.py")["create_app"](handle, pathlib.Path(sys.argv[2]), 2)
server = werkzeug.serving.make_server("127.0.0.1", 0, app, threaded=True)
print(server.port, flush=True)
server.serve_forever()
"""
NODE = """
const [url, secretsFile] = process.argv.splice(1);
const { createReceiver } = await import("./node_receiver.mjs");
async function handle(trigger) {
  const response = await fetch(url, { method: "POST", body: JSON.stringify(trigger) });
  if (!response.ok) throw new Error("failed");
}
const server = createReceiver(handle, secretsFile, 2);
server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
"""
COMMANDS = {
    "flask": [sys.executable, "-c", FLASK],
    "node": ["node", "--input-type=module", "-e", NODE],
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    directory = tmp_path_factory.mktemp("service")
    with Service("serve", f"sqlite:///{directory}/agentcron.db", directory) as service:
        yield service.wait_until_ready()


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def secrets_file(tmp_path):
    return tmp_path / "secrets.txt"


@pytest.fixture(params=COMMANDS)
def example(request, receiver, secrets_file):
    command = [*COMMANDS[request.param], receiver.url, secrets_file]
    with subprocess.Popen(command, cwd=CHECKOUT / "docs/examples", stdout=subprocess.PIPE) as child:
        try:
            yield f"http://127.0.0.1:{int(child.stdout.readline())}/hook"
        finally:
            child.kill()


def post(url, headers, body):
    return urllib3.request(
        "POST", url, body=body, headers=headers, retries=False, timeout=30
    ).status


def signed(delivery_id="dlv_1", secret="secret", age_sec=0):
    message = TriggerMessage("job_1", delivery_id, 1, 0, 1, {}, "{}", ["newer", secret], True)
    return message.stamp(round((time.time() - age_sec) * 1000))


def test_standardwebhooks_verifies_before_and_during_a_rotation(service, receiver):
    def verify(secret, arrival):
        webhook = Webhook("whsec_" + base64.b64encode(secret.encode()).decode())
        return webhook.verify(arrival.raw_body, dict(arrival.headers))["payload"]

    receiver.statuses = [503] * 9
    job = service.register(receiver.url, payload=PAYLOAD, retry_base_sec=1, retry_max_attempts=10)
    before = receiver.next_trigger()
    path = f"/v1/jobs/{job.id}/rotate-secret"
    new_secret = service.call("POST", path, {}, token=job.token)["hmac_secret"]
    while not (during := receiver.next_trigger()).is_signed_with(new_secret):
        pass
    service.call("DELETE", f"/v1/jobs/{job.id}", token=job.token)

    assert verify(job.secret, before) == PAYLOAD
    assert verify(job.secret, during) == verify(new_secret, during) == PAYLOAD
    with pytest.raises(WebhookVerificationError):
        verify(new_secret, before)


@pytest.mark.parametrize("example", ["node"], indirect=True)
@pytest.mark.parametrize("by_header", [True, False])
def test_node_verifies_each_signature(service, receiver, example, secrets_file, by_header):
    job = service.register(receiver.url, payload=PAYLOAD, signature_in_body=True)
    arrival = receiver.next_trigger()
    secrets_file.write_text(f"another\r\n{job.secret}\r\n")
    headers = dict(arrival.headers) if by_header else {}
    body = arrival.raw_body if by_header else json.dumps(arrival.body, sort_keys=True).encode()

    assert post(example, headers, body.replace(b"1.0,", b"2.0,")) == 401
    assert post(example, headers, body) == 200

    from_javascript = receiver.triggers.get_nowait().raw_body
    assert b"10000000000000000," in from_javascript
    assert verify_signed_body(from_javascript, job.secret)["payload"] == PAYLOAD


def test_work_that_fails_after_a_repeat_is_done_again(service, receiver, example, secrets_file):
    receiver.statuses = [500]
    receiver.may_answer.clear()
    retries = {"retry_base_sec": 1, "retry_max_backoff_sec": 2, "retry_max_attempts": 10}
    job = service.register(example, payload=PAYLOAD, timeout_ms=2000, **retries)
    secrets_file.write_text(job.secret)

    def repeat_was_put_off():
        runs = [job.get(f"/runs/{run['run_id']}") for run in job.get("/runs")["runs"]]
        return "still running" in json.dumps(runs)

    eventually(repeat_was_put_off)
    assert receiver.triggers.qsize() <= 1
    receiver.may_answer.set()

    job.wait_for_run("succeeded")
    assert receiver.triggers.qsize() == 2


def test_only_the_latest_successes_are_remembered(receiver, example, secrets_file):
    secrets_file.write_text("secret")

    assert [post(example, *signed(name)) for name in "aabacca"] == [200] * 7
    assert [arrival.body["delivery_id"] for arrival in receiver.triggers.queue] == list("abca")


def test_nothing_unverified_is_handled(receiver, example, secrets_file):
    assert post(example, *signed()) == 503
    secrets_file.write_text("secret\n")

    assert post(example, *signed(secret="other")) == 401
    assert post(example, *signed(age_sec=400)) == post(example, *signed(age_sec=-400)) == 401
    assert {post(example, {}, body) for body in (b"", b"null", b"\xff", b"{}")} == {401}
    assert receiver.triggers.empty()
