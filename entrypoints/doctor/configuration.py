"""Checks of the settings and the key."""

import os
import shlex
from collections.abc import Mapping

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.storage.urls import sqlite_path
from agentcron.core.storage.deployment import Manifest, open_salt
from agentcron.entrypoints.config.keys import existing_key_file, find_keys
from agentcron.entrypoints.config.logs import FORMATTERS
from agentcron.entrypoints.config.settings import Settings
from agentcron.entrypoints.config.variables import given_variables, read_variable, unknown_variables
from agentcron.entrypoints.doctor.report import Report

_STRONG_SECRET_LENGTH = 32
_PROXY_VARIABLES = ("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy")
# What the other checks need. No rule ties one of these to another setting.
_SELF_CONTAINED = (
    "AGENTCRON_STORE",
    "AGENTCRON_ALLOW_UNSAFE_STORE",
    "AGENTCRON_SECRET_KEY",
    "AGENTCRON_STATUS_STALE_SEC",
)


def check_settings(report: Report, environment: Mapping[str, str]) -> Settings:
    """Report every bad value, where a start stops at the first, and return what is usable."""
    for name, advice in unknown_variables(environment).items():
        message = f"{name!r} is not a setting. {advice} Correct its name, or unset it."
        report.add("settings", "warning", message)
    if environment.get("AGENTCRON_LOG_FORMAT", "").strip().lower() not in ("", *FORMATTERS):
        report.add("settings", "failure", "AGENTCRON_LOG_FORMAT must be text or json.")
    given, usable = given_variables(environment), {}
    for name, text in given.items():
        with report.checking("settings"):
            read_variable(name, text)
            usable[name] = text
    settings = Settings.from_environment({n: usable[n] for n in _SELF_CONTAINED if n in usable})
    with report.checking("settings"):
        settings = Settings.from_environment(usable)
    if "AGENTCRON_ALERT_SECRET" in given and "AGENTCRON_ALERT_URL" not in given:
        message = "AGENTCRON_ALERT_SECRET is set, but no alert is sent. Set AGENTCRON_ALERT_URL."
        report.add("settings", "warning", message)
    elif settings.alert_secret and len(settings.alert_secret) < _STRONG_SECRET_LENGTH:
        message = "AGENTCRON_ALERT_SECRET is short. `openssl rand -hex 32` makes a strong one."
        report.add("settings", "warning", message)
    _check_proxy(report, given)
    report.otherwise("settings", "ok", "Every variable is known, and its value usable.")
    return settings


def _check_proxy(report: Report, given: Mapping[str, str]) -> None:
    if "AGENTCRON_OUTBOUND_PROXY" in given:
        return
    # One's own service has its settings in a file, and its owner's shell knows of the proxy.
    hints = [name for name in _PROXY_VARIABLES if os.environ.get(name, "").strip()]
    hints += given.keys() & {"AGENTCRON_OUTBOUND_PROXY_NETWORKS"}
    if hints:
        message = f"{hints[0]} is set, but webhooks, watches and alerts use no proxy."
        report.add(
            "settings", "warning", f"{message} If they need one, set AGENTCRON_OUTBOUND_PROXY."
        )


def check_key(report: Report, settings: Settings, manifest: Manifest | None) -> None:
    key_file = None if settings.secret_keys else existing_key_file(settings.store_url)
    database = sqlite_path(settings.store_url)
    is_new = database and not (database.is_file() and database.stat().st_size)
    if is_new and not settings.secret_keys and not key_file:  # `find_keys` would make one.
        report.add("key", "ok", "The first start will make a key file beside the database.")
        return
    if key_file and key_file.stat().st_mode & 0o077:
        fix = f"chmod 600 {shlex.quote(str(key_file))}"
        report.add("key", "warning", f"Other users have access to the key file. Run: {fix}")
    cipher = AesGcmCipher(find_keys(settings.secret_keys, settings.store_url))
    source = f"The key file {key_file}" if key_file else "AGENTCRON_SECRET_KEY"
    if manifest:
        open_salt(manifest, cipher)
        report.add("key", "ok", f"{source} opens the store's secrets.")
    else:
        report.add("key", "ok", f"{source} is well formed. There was no data to try it on.")
