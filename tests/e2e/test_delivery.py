import ssl
from contextlib import ExitStack

import trustme

from agentcron.core.base.instants import DAY_MS, MINUTE_MS
from tests.support.receiver import Receiver
from tests.support.service import SECRET_KEY, Job, eventually


def test_echo_flow_ends_in_a_signed_trigger_and_no_secret_is_logged(start, receiver):
    service = start()
    created = service.create(
        f"{receiver.url}/private-path",
        payload={"task": "café"},
        outgoing_auth={"value": "Bearer private-value"},
    )
    job = service.claim(created)

    trigger = receiver.next_trigger()
    assert trigger.is_signed_with(job.secret)
    assert trigger.delay_ms >= 0
    assert trigger.path == "/hook/private-path"
    assert trigger.headers["Authorization"] == "Bearer private-value"
    assert trigger.body["payload"] == {"task": "café"}
    assert job.wait_for_run("succeeded")["delivery_id"] == trigger.body["delivery_id"]

    assert service.stop() == 0
    assert job.id in service.log
    challenge = receiver.next_challenge().body["challenge"]
    secrets = [job.secret, job.token, created["setup_token"], challenge, SECRET_KEY, "private-"]
    assert [secret for secret in secrets if secret in service.log + service.output] == []


def test_callback_flow_with_the_api_and_the_worker_apart(start, receiver):
    api, worker = start("api"), start("worker")
    receiver.echoes = False
    created = api.create(receiver.url, verification_mode="callback")

    challenge = receiver.next_challenge().body
    path = f"/v1/jobs/{created['job_id']}/verify"
    assert challenge["verify_url"] == f"http://{api.address}{path}"
    job = Job.of(api, api.call("POST", path, {"challenge": challenge["challenge"]}))

    trigger = receiver.next_trigger()
    assert trigger.is_signed_with(job.secret)
    assert trigger.delay_ms >= 0
    assert (worker.stop(), api.stop()) == (0, 0)


def test_a_failed_attempt_is_retried_under_the_same_delivery_id(start, receiver):
    receiver.statuses = [503]
    job = start().register(receiver.url, retry_base_sec=1)

    first, second = receiver.next_trigger(), receiver.next_trigger()
    assert (first.body["attempt"], second.body["attempt"]) == (1, 2)
    assert first.body["delivery_id"] == second.body["delivery_id"]
    assert second.at_ms - first.at_ms >= 800
    assert second.is_signed_with(job.secret)
    attempts = job.wait_for_run("succeeded")["deliveries"]
    assert [attempt["status_code"] for attempt in attempts] == [503, 200]


def test_a_410_pauses_the_job(start, receiver):
    before = start()
    job = before.register(receiver.url, {"interval_sec": 60})
    before.stop()

    receiver.statuses = [410]
    job.service = start(clock_offset_ms=MINUTE_MS)

    job.wait_for_run("failed")
    paused = job.get()
    assert (paused["status"], paused["status_reason"]) == ("paused", "webhook_gone_410")


def test_days_of_downtime_are_caught_up_as_each_job_asks(start, receiver):
    before = start()
    merged, each, skipped = (
        before.register(
            receiver.url, {"interval_sec": 86_400}, catchup_policy=policy, catchup_window_sec=604800
        )
        for policy in ("run_once", "run_all", "skip")
    )
    before.stop()

    merged.service = each.service = skipped.service = start(
        clock_offset_ms=3 * DAY_MS + 10 * MINUTE_MS
    )

    triggers = [receiver.next_trigger().body for _ in range(4)]
    assert [body["missed_count"] for body in triggers if body["job_id"] == merged.id] == [3]
    assert [body["run_number"] for body in triggers if body["job_id"] == each.id] == [1, 2, 3]
    assert merged.wait_for_run("succeeded")["kind"] == "catchup"
    assert skipped.wait_for_run("missed")["missed_count"] == 3
    assert receiver.triggers.empty()


def test_tls_needs_the_right_name_under_a_trusted_root(start, tmp_path):
    trusted, unknown = trustme.CA(), trustme.CA()
    trusted.cert_pem.write_to_path(tmp_path / "roots.pem")
    service = start(
        settings={"CA_BUNDLE": str(tmp_path / "roots.pem")}, hosts={"agent.test": ["127.0.0.1"]}
    )
    with ExitStack() as receivers:

        def receiver_with(certificate):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            return receivers.enter_context(Receiver(tls=context, host="agent.test"))

        good = receiver_with(trusted.issue_cert("agent.test"))
        job = service.register(good.url)
        for certificate in (trusted.issue_cert("other.test"), unknown.issue_cert("agent.test")):
            impostor = receiver_with(certificate)
            assert "tls" in _challenge_result(service, impostor.url)
            assert impostor.challenges.empty()
        assert good.next_trigger().is_signed_with(job.secret)


def _challenge_result(service, webhook_url):
    created = service.create(webhook_url, {"interval_sec": 60})
    return eventually(lambda: service.verification(created)["verification"]["last_result"])
