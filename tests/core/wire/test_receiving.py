import json
import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcron.core.wire.messages import ChallengeMessage, TriggerMessage
from agentcron.receiver import (
    VerificationError,
    answer_challenge,
    verify_signed_body,
    verify_trigger,
)

NOW_SEC = 1_800_000_000
PAYLOAD = '{"9":1.0,"10":1e-7,"😀":1e16,"\uff5e":[-0.0,null,true]}'
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def sent(secrets=("new", "old"), payload=PAYLOAD, in_body=True, **more):
    message = TriggerMessage("job_1", "dlv_1", 1, 0, 1, more, payload, list(secrets), in_body)
    return message.stamp(NOW_SEC * 1000)


def by_header(headers, body, secrets="new", now_sec=NOW_SEC):
    return verify_trigger(body, headers, secrets, now_sec=now_sec)


def in_body(_headers, body, secrets="new", now_sec=NOW_SEC):
    return verify_signed_body(body, secrets, now_sec=now_sec)


def failed_check(verify, *arguments, **options):
    with pytest.raises(VerificationError) as failure:
        verify(*arguments, **options)
    return failure.value.check


both = pytest.mark.parametrize("verify", [by_header, in_body])


@both
@pytest.mark.parametrize("secrets", ["new", "old", "old\n", ["other", "old"], ("", "new")])
def test_any_secret_may_match_any_signature(verify, secrets):
    headers, body = sent(from_a_later_version=1)

    trigger = verify(headers, body, secrets)

    assert trigger == json.loads(body) == pickle.loads(pickle.dumps(trigger))
    assert type(trigger["payload"]["9"]) is float


@both
def test_a_wrong_secret_or_a_changed_body_fails(verify):
    headers, body = sent()

    assert failed_check(verify, headers, body, "other") == "signature"
    assert failed_check(verify, headers, body.replace(b"1e-7", b"1e-8")) == "signature"


@both
@pytest.mark.parametrize("secrets", ["", " ", None, [], [None], "\ud800"])
def test_a_blank_secret_verifies_nothing(verify, secrets):
    assert failed_check(verify, *sent(secrets=[""]), secrets) == "secret"


@both
@pytest.mark.parametrize("sign", [1, -1])
def test_the_tolerance_is_300_s_either_way(verify, sign):
    assert verify(*sent(), now_sec=NOW_SEC + sign * 300)["job_id"] == "job_1"
    assert failed_check(verify, *sent(), now_sec=NOW_SEC + sign * 301) == "timestamp"


@both
def test_the_deepest_payload_verifies(verify):
    payload = '{"a":' * 32 + "1" + "}" * 32

    assert verify(*sent(payload=payload))["payload"] == json.loads(payload)


@pytest.mark.parametrize("recase", [str.lower, str.upper])
def test_header_names_may_be_in_any_case(recase):
    headers, body = sent(payload='{"n":9007199254740993}', in_body=False)

    trigger = by_header({recase(name): value for name, value in headers.items()}, body.decode())

    assert trigger["payload"] == {"n": 2**53 + 1}


@pytest.mark.parametrize("name", ["Signature", "Timestamp", "Delivery-Id"])
def test_a_missing_header_is_named(name):
    headers, body = sent()
    del headers[f"X-Cronjob-{name}"]

    with pytest.raises(VerificationError, match=f"X-Cronjob-{name} header is missing"):
        by_header(headers, body)


def test_the_body_signature_survives_other_serialisers():
    _, body = sent()
    parsed = json.loads(body)
    as_javascript = body.replace(b"1e16", b"10000000000000000").replace(b":1.0,", b":1,")

    for form in parsed, json.dumps(parsed, sort_keys=True, indent=2), as_javascript:
        assert in_body({}, form) == parsed


def test_digits_that_the_signature_cannot_cover_are_not_passed_on():
    _, body = sent()

    assert in_body({}, body.replace(b"1e16", b"10000000000000001"))["payload"]["😀"] == 1e16


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"\xff",
        b"[" * 5000,
        b"[]",
        b'{"a": NaN}',
        "\ud800",
        None,
        {1: 2},
        {"payload": object()},
        sent(in_body=False)[1],
        sent()[1].replace(b"1e16", b"9" * 400),
        sent()[1].replace(b"1e16", b"9" * 5000),
        sent()[1].replace(b'"payload":', b'"payload":{},"payload":'),
    ],
    ids=lambda body: type(body).__name__,
)
def test_a_malformed_body_is_a_failed_check(body):
    assert failed_check(in_body, {}, body) == "body"
    assert answer_challenge(body) is None


any_text = st.text(st.characters(exclude_categories=[])) | st.just("9" * 5000)
any_json = st.recursive(
    st.none() | st.integers() | st.just(10**400) | st.floats() | any_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(any_text, inner, max_size=3),
    max_leaves=4,
)


@seeded
@given(st.sampled_from(["Signature", "Timestamp", "Delivery-Id"]), any_text)
def test_a_replaced_header_is_a_failed_check(name, value):
    headers, body = sent()
    headers[f"X-Cronjob-{name}"] = value

    assert failed_check(by_header, headers, body) in ("headers", "signature")


@seeded
@given(st.sampled_from(["version", "timestamp", "delivery_id", "signatures"]), any_json)
def test_a_replaced_part_of_the_body_signature_is_a_failed_check(name, value):
    trigger = json.loads(sent()[1])
    trigger["cronjob_signature"][name] = value

    assert failed_check(in_body, {}, trigger) in ("body", "signature")


def test_only_a_challenge_is_answered():
    _, body = ChallengeMessage("job_1", "chl_1", "https://cron.example/verify").stamp(0)

    assert answer_challenge(body) == answer_challenge(json.loads(body)) == {"challenge": "chl_1"}
    assert answer_challenge(sent()[1]) is None
    assert answer_challenge({"type": "url_verification", "challenge": []}) is None


def test_importing_it_loads_no_framework_and_no_store():
    code = "import sys, agentcron.receiver; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    heavy = "falcon", "flask", "click", "marshmallow", "redis", "psycopg", "sqlite", "urllib3"
    ours = "agentcron.adapters", "agentcron.entrypoints", "agentcron.core.storage"
    assert "agentcron.receiver" in loaded
    assert [name for name in loaded if name.startswith(heavy + ours)] == []
