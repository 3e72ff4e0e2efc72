import pytest

from agentcron.adapters.storage.redis_url import parse_url
from agentcron.adapters.storage.urls import locate, open_store
from agentcron.core.base.errors import CannotStart


@pytest.mark.parametrize(
    "url",
    [
        "redis+sentinel://me:p%40ss@a:26379,[::1]:5000/my-jobs/2?replicas=1&sentinel_password=a%2Bb",
        " Redis+Sentinel://me:p@ss@a, [::1]:5000/my%2Djobs/2/?sentinel_password=a+b&replicas=1&\n",
    ],
)
def test_a_sentinel_url_is_read_however_it_is_written(url):
    found = parse_url(locate(url).address)
    assert found.endpoints == (("a", 26379), ("::1", 5000))
    assert (found.primary_name, found.replicas) == ("my-jobs", 1)
    assert found.server_options == {"username": "me", "password": "p@ss", "db": 2}
    assert found.sentinel_options == {"password": "a+b"}


def test_the_database_and_the_port_may_be_left_out():
    assert parse_url("redis+sentinel://a/jobs").server_options == {}
    assert parse_url("redis://a").endpoints == (("a", 6379),)


HOST = ":hunter2@127.0.0.1:1"
NO_SENTINEL_URL = [
    *(HOST, f"{HOST}/", f"{HOST}/0", f"{HOST}/0?replicas=1", f"{HOST}/0/jobs", f"{HOST}/0#jobs"),
    *(f"{HOST}/jobs/zero", f"{HOST},/jobs", f"{HOST};127.0.0.1:2/jobs", f"{HOST} 127.0.0.1/jobs"),
    *(f"{HOST},redis://127.0.0.1:2/jobs", f"{HOST}/jobs?replica=1", f"{HOST}/jobs&replicas=1"),
    *(f"{HOST}/jobs?ssl_ca_certs=ca.pem", ":hunter2/x@127.0.0.1:1/jobs", ":hunter2@/jobs"),
    f"{HOST},{HOST}/jobs",
]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        *((f"redis+sentinel://{rest}", "not a Redis Sentinel URL") for rest in NO_SENTINEL_URL),
        *(
            (f"{scheme}://{HOST}/jobs", r"redis\+sentinel")
            for scheme in ("sentinel", "redis-sentinel")
        ),
        (f"redis://{HOST},127.0.0.1:2/0", r"several.*redis\+sentinel"),
        (f"redis://{HOST}/0?sentinel_password=hunter2", "not a Redis URL"),
        *(
            (f"redis://{HOST}/0?replicas{rest}", "as a number")
            for rest in ("", "=", "=all", "=-1", "=1.5", "=1&replicas=2", "=1?db=2")
        ),
    ],
)
def test_a_mistyped_url_is_refused_without_being_quoted(url, message):
    with pytest.raises(CannotStart, match=message) as refusal:
        open_store(url)
    assert "hunter2" not in str(refusal.value)
    assert refusal.value.__context__ is None
