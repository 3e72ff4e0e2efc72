import json

import pytest

from agentcron.entrypoints.operations.catalog import OPERATIONS
from tests.support import reference
from tests.support.world import PUBLIC_URL, WEBHOOK_URL, refusal

VALID = json.dumps({"webhook_url": WEBHOOK_URL, "schedule": {"interval_sec": 60}})


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def test_every_operation_of_the_reference_is_served():
    if reference.document() is None:
        pytest.skip("AGENTCRON_REFERENCE_DIR is not set")
    for path, operations in reference.document()["paths"].items():
        for method, theirs in operations.items():
            ours = OPERATIONS[theirs["operationId"]]
            assert (ours.method, ours.path) == (method.upper(), path)
            assert str(ours.status) in theirs["responses"]


@pytest.mark.parametrize(
    ("fields", "field", "advice"),
    [
        ({"shedule": 1}, "shedule", "Did you mean 'schedule'?"),
        ({"schedule": {"cron": "@daily", "timeZone": "UTC"}}, "schedule.timeZone", "'timezone'"),
        ({"schedule": "0 * * * *"}, "schedule", "JSON object"),
        ({"schedule": {}}, "schedule", "exactly one"),
        ({"schedule": {"interval_sec": "60"}}, "schedule.interval_sec", "without quotes"),
        ({"schedule": {"interval_sec": 60.5}}, "schedule.interval_sec", "whole number"),
        ({"schedule": {"interval_sec": 59}}, "schedule.interval_sec", "from 60"),
        ({"schedule": {"run_at": "2030-01-01T00:00:00"}}, "schedule.run_at", "offset"),
        ({"schedule": {"run_at": "2020-01-01T00:00:00Z"}}, "schedule.run_at", "future"),
        ({"schedule": {"run_at": "9999-12-31T23:59:59-23:00"}}, "schedule.run_at", "years"),
        ({"max_runs": True}, "max_runs", "whole number"),
        ({"max_runs": 1_000_001}, "max_runs", "1000000"),
        ({"catchup_window_sec": 604_801}, "catchup_window_sec", "0 to 604800"),
        ({"retry_max_attempts": 11}, "retry_max_attempts", "1 to 10"),
        ({"retry_base_sec": 0}, "retry_base_sec", "1 to 3600"),
        ({"retry_max_backoff_sec": 86_401}, "retry_max_backoff_sec", "86400"),
        ({"timeout_ms": 999}, "timeout_ms", "1000 to 30000"),
        ({"timeout_ms": None}, "timeout_ms", "leave it out"),
        ({"signature_in_body": "yes"}, "signature_in_body", "true or false"),
        ({"catchup_policy": "all"}, "catchup_policy", "run_all"),
        ({"name": "x" * 201}, "name", "200"),
        ({"name": "a\0b"}, "name", "NUL"),
        ({"name": "\ud800"}, "body", "surrogate"),
        ({"payload": []}, "payload", "JSON object"),
        ({"payload": {"x": "é" * 4093}}, "payload", "8194 bytes"),
        ({"payload": nested(32)}, "body", "32 levels"),
        ({"payload": {"id": 2**53}, "signature_in_body": True}, "signature_in_body", "string"),
        ({"outgoing_auth": {"value": "a\r\nb"}}, "outgoing_auth.value", "line break"),
        ({"outgoing_auth": {"header": "X-Key"}}, "outgoing_auth.value", "required"),
        *(
            ({"outgoing_auth": {"header": header, "value": "v"}}, "outgoing_auth.header", "X-")
            for header in ("Host", "x-CRONJOB-signature", "X-a:b", "X-a\nb")
        ),
    ],
)
def test_a_refusal_names_the_field_and_stores_nothing(world, fields, field, advice):
    before = list(world.store.dump())
    result = world.request_job(**fields)
    assert (*refusal(result), result.json["field"]) == (400, "invalid_request", field)
    assert advice in result.json["message"]
    assert list(world.store.dump()) == before


@pytest.mark.parametrize(
    "fields",
    [
        {"schedule": {"interval_sec": 60.0}, "name": None, "outgoing_auth": None, "max_runs": None},
        {"schedule": {"run_at": "2030-01-01 09:00z"}, "name": ""},
        {"payload": {"x": "é" * 4092}},
        {"payload": nested(31)},
    ],
)
def test_accepted_at_the_edge(world, fields):
    assert world.request_job(**fields).status_code == 202


@pytest.mark.parametrize(
    ("raw", "advice"),
    [
        (b"", "required"),
        (b"[]", "JSON object"),
        (b"{'a': 1}", "line 1, column 2"),
        (b'{"a": NaN}', "NaN"),
        (b'{"a": 1e400}', "infinite"),
        (b'{"a": 1, "a": 2}', "twice"),
        (b'{"a": "\xe9"}', "UTF-8"),
        (b"[" * 20_000, "32 levels"),
        (b"1" * 9000, "too many digits"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_malformed_bodies(world, raw, advice):
    result = world.call("POST", "/v1/jobs", raw)
    assert refusal(result) == (400, "invalid_request")
    assert advice in result.json["message"]


@pytest.mark.parametrize("path", ["/", "/v1/jobs", "/v1/jobs/"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_body_is_json_however_it_is_labelled_or_saved(world, path, encoding):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert world.call("POST", path, VALID.encode(encoding), headers=form).status_code == 202


def test_the_size_limit(world):
    assert world.call("POST", "/v1/jobs", VALID.ljust(65_536).encode()).status_code == 202
    too_large = world.call("POST", "/v1/jobs", VALID.ljust(65_537).encode())
    assert refusal(too_large) == (413, "payload_too_large")


def test_a_private_webhook_is_refused_with_the_setting_that_allows_it(world):
    result = world.request_job(webhook_url="https://127.0.0.1/hook")
    assert refusal(result) == (400, "webhook_url_refused")
    assert "AGENTCRON_ALLOW_NETWORKS" in result.json["message"]


def test_unknown_paths_and_methods_get_the_envelope(world):
    assert refusal(world.call("GET", "/v2/jobs")) == (404, "not_found")
    wrong_method = world.call("PUT", "/v1/jobs")
    assert refusal(wrong_method) == (405, "method_not_allowed")
    assert "POST" in wrong_method.headers["Allow"]


@pytest.mark.parametrize(
    ("origin", "status"), [("https://evil.example", 403), ("null", 403), (PUBLIC_URL, 202)]
)
def test_a_write_from_a_foreign_page_is_refused(world, origin, status):
    assert world.request_job(headers={"Origin": origin}).status_code == status


def test_links_ignore_the_host_header(world):
    created = world.request_job(headers={"Host": "evil.example"}).json
    assert created["verification"]["job_url"] == f"{PUBLIC_URL}/v1/jobs/{created['job_id']}"


def test_preview(world):
    schedule = {"cron": "30 2 * * *", "timezone": "america/new_york"}
    body = {"schedule": schedule, "after": "2027-03-13T12:00:00Z", "count": 1}
    job, named = (
        world.call("POST", "/v1/schedules/preview", body | {"dialect": dialect}).json
        for dialect in ("job", "named")
    )
    assert job["now"] == world.at(0)
    assert job["occurrences"][0]["at"] == "2027-03-14T07:00:00.000Z"
    assert named["occurrences"][0]["at"] == "2027-03-15T06:30:00.000Z"
    assert job["warnings"]
