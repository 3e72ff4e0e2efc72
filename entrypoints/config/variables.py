"""The environment variables: their names, how each is read, and advice on a misspelt one."""

import difflib
import ipaddress
import re
import ssl
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from agentcron.adapters.transport.proxy import parse_proxy
from agentcron.core.base.errors import CannotStart, near_miss
from agentcron.core.policy import MAX_RETENTION_DAYS
from agentcron.entrypoints.config.keys import parse_keys

_PREFIX = "AGENTCRON_"


def given_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in environment.items() if name in VARIABLES and text.strip()}


def read_variable(name: str, text: str) -> Any:
    try:
        return VARIABLES[name][1](text.strip())
    except ValueError as problem:
        raise CannotStart(f"{name} {problem}") from None


def unknown_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The names that look meant for agentcron and are not its own, each with advice."""
    hints = {}
    for name in (name for name in environment if name not in KNOWN_NAMES):
        if name.upper().startswith(_PREFIX):
            hints[name] = _near_miss_among_names(name)
        elif close := difflib.get_close_matches(name.upper(), KNOWN_NAMES, n=1, cutoff=0.9):
            hints[name] = near_miss(name, close)
    return {name: f"It is ignored.{hint}" for name, hint in hints.items()}


def _near_miss_among_names(name: str) -> str:
    # With the prefix left on, any name would be close to every other.
    stems = (known.removeprefix(_PREFIX) for known in KNOWN_NAMES)
    return near_miss(name[len(_PREFIX) :], stems).replace(" '", f" '{_PREFIX}")


# Each parser's ValueError completes a sentence that begins with the variable's name.


def _whole_number(minimum: int, maximum: int = 999_999_999) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text) or not minimum <= int(text) <= maximum:
            raise ValueError(f"must be a whole number from {minimum} to {maximum}, not {text!r}.")
        return int(text)

    return parse


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError(f"must be true or false, not {text!r}.")
    return text.lower() in ("true", "1", "yes", "on")


def _public_url(text: str) -> str:
    problem = ValueError(
        "must be the http:// or https:// address at which clients reach the service, such as "
        "https://cron.example.com, with no user, query or fragment."
    )
    try:
        parts = urlsplit(text)
        is_complete = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise problem from None
    if not is_complete or re.search(r"[\s@?#\\]", text):
        raise problem
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def _networks(text: str) -> tuple[ipaddress.IPv4Network | ipaddress.IPv6Network, ...]:
    try:
        return tuple(ipaddress.ip_network(item) for item in text.replace(",", " ").split())
    except ValueError as problem:
        raise ValueError(
            f"must list networks, such as 127.0.0.0/8,192.168.1.0/24, but {problem}."
        ) from None


def _transport(text: str) -> str:
    if text.lower() not in ("urllib3", "curl"):
        raise ValueError(f"must be urllib3 or curl, not {text!r}.")
    # Here as well as in the worker, which `serve` would start again and again.
    if text.lower() == "curl":
        import_module("agentcron.adapters.transport.curl")
    return text.lower()


def _ca_bundle(text: str) -> str:
    path = Path(text).expanduser()
    try:
        ssl.create_default_context(cafile=path)
    except OSError as problem:
        cause = "it holds none" if isinstance(problem, ssl.SSLError) else problem.strerror
        raise ValueError(f"must name a file of PEM certificates. {path}: {cause}.") from None
    return str(path)


def _bearer_token(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("travels in a header, so it must be ASCII with no spaces.")
    return text


def _signing_secret(text: str) -> str:
    if not re.fullmatch(r"[ -~]+", text):
        raise ValueError("must be printable ASCII. `openssl rand -hex 32` makes one.")
    return text


# Each variable's field in `Settings` or `Policy`, and its parser.
VARIABLES: Mapping[str, tuple[str, Callable[[str], Any]]] = {
    "AGENTCRON_STORE": ("store_url", str),
    "AGENTCRON_ALLOW_UNSAFE_STORE": ("allow_unsafe_store", _switch),
    "AGENTCRON_SECRET_KEY": ("secret_keys", parse_keys),
    "AGENTCRON_PUBLIC_URL": ("public_url", _public_url),
    "AGENTCRON_TRANSPORT": ("transport", _transport),
    "AGENTCRON_CA_BUNDLE": ("ca_bundle", _ca_bundle),
    "AGENTCRON_OUTBOUND_PROXY": ("proxy", parse_proxy),
    "AGENTCRON_OUTBOUND_PROXY_NETWORKS": ("proxy_networks", _networks),
    "AGENTCRON_API_PROCESSES": ("api_processes", _whole_number(1, 256)),
    "AGENTCRON_KEEP_ALIVE_SEC": ("keep_alive_sec", _whole_number(1, 86_400)),
    "AGENTCRON_TRUSTED_PROXIES": ("trusted_proxies", _whole_number(0)),
    "AGENTCRON_ALLOW_NETWORKS": ("allow_networks", _networks),
    "AGENTCRON_REGISTRATION_TOKEN": ("registration_token", _bearer_token),
    "AGENTCRON_METRICS_TOKEN": ("metrics_token", _bearer_token),
    "AGENTCRON_ALERT_URL": ("alert_url", str),
    "AGENTCRON_ALERT_SECRET": ("alert_secret", _signing_secret),
    "AGENTCRON_CREATES_PER_MINUTE": ("creates_per_minute", _whole_number(0)),
    "AGENTCRON_PENDING_PER_HOST": ("pending_per_host", _whole_number(0)),
    "AGENTCRON_SENDS_PER_HOST": ("sends_per_host", _whole_number(1)),
    "AGENTCRON_RUN_COMMANDS": ("run_commands", _switch),
    "AGENTCRON_MAX_COMMANDS": ("max_commands", _whole_number(1)),
    "AGENTCRON_STATUS_STALE_SEC": ("stale_after_sec", _whole_number(1)),
    "AGENTCRON_STATUS_LATE_MS": ("late_threshold_ms", _whole_number(0)),
    "AGENTCRON_STATUS_ALLOWED_MISSES": ("allowed_misses", _whole_number(0)),
    "API_CONFIGURATION_ENABLED": ("configuration_enabled", _switch),
    "API_ADMISSION_ENABLED": ("admission_enabled", _switch),
    "AGENTCRON_REQUESTS_PER_MINUTE": ("requests_per_minute", _whole_number(1)),
    "AGENTCRON_RETENTION_DAYS": ("retention_days", _whole_number(1, MAX_RETENTION_DAYS)),
    "AGENTCRON_RECEIPT_RETENTION_SEC": ("receipt_retention_sec", _whole_number(1)),
    "AGENTCRON_AGENT_MAX_SCHEDULES": ("max_schedules", _whole_number(2)),
    "AGENTCRON_AGENT_MAX_ENABLED_SCHEDULES": ("max_enabled_schedules", _whole_number(2)),
    "AGENTCRON_AGENT_MAX_RUNS_PER_DAY": ("max_runs_per_day", _whole_number(1)),
    "AGENTCRON_AGENT_TIMER_LEAD_SEC": ("timer_lead_sec", _whole_number(0)),
}
# The command line reads these, and the test suite the last.
_READ_ELSEWHERE = (
    "LOG_FORMAT",
    "URL",
    "API_KEY",
    "JOB_TOKEN",
    "HMAC_SECRET",
    "STEERING_FILE",
    "DELIVERY_ID",
    "REFERENCE_DIR",
)
KNOWN_NAMES = {*VARIABLES, *(_PREFIX + stem for stem in _READ_ELSEWHERE)}
