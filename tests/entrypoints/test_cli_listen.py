import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import urllib3

from agentcron.core.wire.messages import ChallengeMessage, TriggerMessage
from agentcron.entrypoints.cli.job.credentials import CredentialsFile, SavedJob

SERVICE = "http://service.example"


class Listener(subprocess.Popen):
    def __init__(self, file, *options):
        options = ["--bind", "127.0.0.1:0", "--credentials", file.path, *options]
        command = [sys.executable, "-m", "agentcron", "listen", *options]
        super().__init__(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.url = self.stderr.readline().split()[-1]

    def post(self, headers, body):
        return urllib3.request("POST", self.url, body=body, headers=headers, timeout=30)

    def stop(self):
        self.send_signal(signal.SIGTERM)
        return self.stdout.read(), self.stderr.read()


@pytest.fixture
def file(tmp_path):
    file = CredentialsFile(tmp_path / "credentials.json")
    file.save(SavedJob(SERVICE, "job_known", "tick", hmac_secret="secret"))
    return file


@pytest.fixture
def listen(file):
    with ExitStack() as stack:

        def listen(*options):
            listener = stack.enter_context(Listener(file, *options))
            stack.callback(listener.kill)
            return listener

        yield listen


def trigger(job_id="job_known", secret="secret", payload="{}"):
    message = TriggerMessage(job_id, "dlv_1", 1, 0, 7, {}, payload, [secret], False)
    return message.stamp(round(time.time() * 1000))


def test_it_echoes_challenges_and_prints_triggers_as_text(listen):
    listener = listen()
    challenge = ChallengeMessage("job_1", "chl_1", SERVICE).stamp(0)
    payload = json.dumps({"say": "é😀\x1b[2J\n\x9b\u202e"})

    assert listener.post(*challenge).json() == {"challenge": "chl_1"}
    assert listener.post(*trigger(payload=payload)).status == 200
    assert listener.post(*trigger("job_other", payload='{"n":19.90}')).status == 200

    output, notes = listener.stop()
    known, unknown = output.splitlines()
    assert "tick  run 7, attempt 1  signature verified" in known
    assert known.endswith(r'{"say": "é😀\u001b[2J\n\u009b\u202e"}')
    assert "signature NOT checked" in unknown and unknown.endswith('{"n": 19.90}')
    assert "AGENTCRON_ALLOW_NETWORKS=127.0.0.1/32" in notes


def test_it_refuses_what_it_cannot_trust(listen, file):
    listener = listen()

    assert listener.post(*trigger(secret="wrong")).status == 401
    assert listener.post({}, trigger()[1]).status == 401
    assert listener.post({}, b"\xff[").status == 400
    assert listener.post({"Content-Length": "99999999"}, b"").status == 413
    file.path.write_text("damaged")
    assert listener.post(*trigger()).status == 503

    output, notes = listener.stop()
    assert output == ""
    assert "No signature matches" in notes


def test_it_waits_for_a_secret_that_is_being_claimed(listen, file):
    listener = listen("--json")
    file.save(SavedJob(SERVICE, "job_new", setup_token="setup"))
    headers, body = trigger("job_new")

    with ThreadPoolExecutor() as pool, file.locked():
        answer = pool.submit(listener.post, headers, body)
        with pytest.raises(TimeoutError):
            answer.result(timeout=0.3)
        file.save(SavedJob(SERVICE, "job_new", hmac_secret="secret"))

    assert answer.result().status == 200
    assert json.loads(listener.stop()[0]) == {"verified": True, "trigger": json.loads(body)}
