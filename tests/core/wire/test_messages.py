import base64
import hashlib
import hmac
import json

from tests.support.world import DAY, MINUTE, JobHandle


def mac(secret, text):
    return hmac.new(secret.encode(), text.encode(), hashlib.sha256)


def expected_signature(request, *secrets):
    stamp, delivery = (request.headers[f"X-Cronjob-{n}"] for n in ("Timestamp", "Delivery-Id"))
    signed = f"v1:{stamp}:{delivery}:{request.body.decode()}"
    return ", ".join(f"v1={mac(secret, signed).hexdigest()}" for secret in secrets)


def test_a_trigger_is_signed_both_ways(world):
    job = world.job()
    world.run(MINUTE)
    (request,) = world.triggers
    headers = request.headers
    assert headers["X-Cronjob-Timestamp"] == str(world.clock.now_ms() // 1000)
    assert headers["X-Cronjob-Signature"] == expected_signature(request, job.secret)
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.{request.body.decode()}"
    standard = base64.b64encode(mac(job.secret, signed).digest()).decode()
    assert headers["webhook-signature"] == f"v1,{standard}"


def test_the_payload_comes_last_and_unchanged(world):
    world.job(payload={"z": 2**64 + 1, "a": ["é😀", 1.0], "10": "\0", "9": None})
    world.run(MINUTE)
    ending = '"payload":{"z":18446744073709551617,"a":["é😀",1.0],"10":"\\u0000","9":null}}'
    assert world.triggers[0].body.decode().endswith(ending)


def test_the_body_signature_covers_canonical_json(world):
    job = world.job(payload={"b": 1.0, "a": 1e-7})
    job.call("PATCH", body={"signature_in_body": True})
    world.run(MINUTE)
    body = json.loads(world.triggers[0].body)
    canonical = (
        f'{{"attempt":1,"delivery_id":"{body["delivery_id"]}","job_id":"{job.id}",'
        f'"payload":{{"a":1e-7,"b":1}},"run_number":1,"scheduled_at":"{world.at(MINUTE)}",'
        f'"sent_at":"{world.at(MINUTE)}","type":"trigger"}}'
    )
    signed = f"v1b:{world.clock.now_ms() // 1000}:{body['delivery_id']}:{canonical}"
    assert body["cronjob_signature"]["signatures"] == [mac(job.secret, signed).hexdigest()]
    assert list(body)[-1] == "payload"


def test_two_secrets_sign_during_the_grace_and_never_three(world):
    job = world.job(schedule={"cron": "0 */12 * * *"})
    second, third = (job.call("POST", "/rotate-secret").json for _ in range(2))
    assert third["previous"]["expires_at"] == world.at(DAY)
    world.run(DAY)
    during, after = world.triggers
    newest, retiring = third["hmac_secret"], second["hmac_secret"]
    assert during.headers["X-Cronjob-Signature"] == expected_signature(during, newest, retiring)
    assert after.headers["X-Cronjob-Signature"] == expected_signature(after, newest)


def test_outgoing_auth_goes_with_challenges_and_triggers(world):
    world.job(outgoing_auth={"header": "x-api-key", "value": "clé"})
    world.run(MINUTE)
    assert [request.headers["x-api-key"] for request in world.transport.requests] == ["clé"] * 2


def test_decimals_keep_every_digit(world):
    payload = b'{"amount":12345678901234567.89,"tiny":1e-400}'
    body = b'{"webhook_url":"https://a.example","schedule":{"interval_sec":60},"payload":%s}'
    job = JobHandle(world, world.call("POST", "/v1/jobs", body % payload).json)
    world.run()
    job.poll()
    world.run(MINUTE)
    assert world.triggers[0].body.endswith(payload + b"}")
