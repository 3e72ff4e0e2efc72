from dataclasses import replace
from ipaddress import ip_network
from pathlib import Path

import pytest

from agentcron.core.base.errors import CannotStart
from agentcron.core.policy import Policy
from agentcron.entrypoints.config.settings import Settings
from agentcron.entrypoints.config.variables import VARIABLES
from agentcron.entrypoints.processes.listener import public_url

KEY = "k" * 32


def read(**values):
    return Settings.from_environment({f"AGENTCRON_{name}": text for name, text in values.items()})


def test_blank_values_are_unset():
    assert Settings.from_environment(dict.fromkeys(VARIABLES, " \r")) == Settings()


def test_values_are_read_as_people_write_them():
    assert read(
        STORE=" sqlite:///mine.db\r",
        SECRET_KEY=f"{KEY}new , {KEY}old,",
        PUBLIC_URL=" HTTP://LocalHost:8080/Cron/ ",
        ALLOW_NETWORKS="10.0.0.0/8, ::1 192.168.1.7,",
        TRANSPORT="Urllib3",
        SENDS_PER_HOST=" 7 ",
    ) == Settings(
        store_url="sqlite:///mine.db",
        secret_keys=(f"{KEY}new", f"{KEY}old"),
        public_url="http://localhost:8080/Cron",
        allow_networks=tuple(map(ip_network, ["10.0.0.0/8", "::1/128", "192.168.1.7/32"])),
        tuning={"sends_per_host": 7},
    )


def test_settings_reach_the_policy():
    policy = read(
        ALLOW_NETWORKS="10.0.0.0/8",
        REGISTRATION_TOKEN="token",
        CREATES_PER_MINUTE="0",
        PENDING_PER_HOST="1",
        SENDS_PER_HOST="2",
        STATUS_STALE_SEC="3",
        STATUS_LATE_MS="4",
        STATUS_ALLOWED_MISSES="5",
    ).policy()

    assert policy.guard.allows("10.1.2.3", "http")
    assert replace(policy, guard=None) == Policy(None, "token", None, 0, 1, 2, 3, 4, 5)


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("SECRET_KEY", f"{KEY},private", "32 or more"),
        ("SECRET_KEY", ",", "32 or more"),
        ("PUBLIC_URL", "cron.example.com", "https://"),
        ("PUBLIC_URL", "https://me:private@example.com", "no user"),
        ("PUBLIC_URL", "https://example.com:port", "https://"),
        ("PUBLIC_URL", "https://[::1", "https://"),
        ("PUBLIC_URL", "https://example.com/?a=b", "query"),
        ("ALLOW_NETWORKS", "localhost", "127.0.0.0/8"),
        ("ALLOW_NETWORKS", "10.0.0.5/8", "host bits"),
        ("TRANSPORT", "requests", "urllib3"),
        ("CA_BUNDLE", "missing.pem", "No such file"),
        ("CA_BUNDLE", __file__, "holds none"),
        ("REGISTRATION_TOKEN", "Bearer private", "no spaces"),
        ("TRUSTED_PROXIES", "10.0.0.1", "whole number"),
        ("CREATES_PER_MINUTE", "-1", "from 0"),
        ("SENDS_PER_HOST", "0", "from 1"),
    ],
)
def test_a_bad_value_names_the_variable_and_the_fix_but_no_secret(name, text, advice):
    with pytest.raises(CannotStart, match=f"^AGENTCRON_{name} .*{advice}") as refusal:
        read(**{name: text})

    assert "private" not in str(refusal.value).replace(__file__, "")


def test_the_repr_holds_no_secret():
    assert "private" not in repr(
        read(STORE="redis://:private@db", SECRET_KEY=f"private{KEY}", REGISTRATION_TOKEN="private")
    )


def test_an_unknown_variable_gets_a_warning_with_its_near_miss(caplog):
    read(ALLOWED_NETWORKS="10.0.0.0/8", XYZ="1", REFERENCE_DIR="x", LOG_FORMAT="json")

    assert [record.fields["advice"] for record in caplog.records] == [
        "It is ignored. Did you mean 'AGENTCRON_ALLOW_NETWORKS'?",
        "It is ignored.",
    ]


@pytest.mark.parametrize(
    ("values", "host"),
    [
        ({"PUBLIC_URL": "https://cron.example.com"}, "127.0.0.1"),
        ({"TRUSTED_PROXIES": "1"}, "127.0.0.1"),
        ({"PUBLIC_URL": "http://localhost:8080"}, "0.0.0.0"),
        ({}, "192.0.2.1"),
    ],
)
def test_an_exposed_service_reaches_private_networks_only_behind_a_token(values, host):
    def start(**more):
        return public_url(read(**values, **more), host, 8080)

    with pytest.raises(CannotStart, match="Set AGENTCRON_REGISTRATION_TOKEN"):
        start(ALLOW_NETWORKS="10.0.0.0/8")
    assert start(ALLOW_NETWORKS="10.0.0.0/8", REGISTRATION_TOKEN="token") == start()


def test_the_public_url_defaults_to_the_bind_address():
    settings = read(ALLOW_NETWORKS="10.0.0.0/8")

    assert public_url(settings, "127.0.0.1", 80) == "http://127.0.0.1:80"
    assert public_url(settings, "::1", 80) == "http://[::1]:80"


@pytest.mark.parametrize("wildcard", ["0.0.0.0", "::"])
def test_a_wildcard_bind_needs_a_public_url(wildcard):
    with pytest.raises(CannotStart, match="Set AGENTCRON_PUBLIC_URL"):
        public_url(Settings(), wildcard, 80)


def test_the_manual_lists_every_variable():
    manual = (Path(__file__).parents[2] / "docs/reference/settings.md").read_text()

    assert [name for name in VARIABLES if f"| `{name}` |" not in manual] == []
