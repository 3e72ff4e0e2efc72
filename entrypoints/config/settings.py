"""Settings, read from the environment and checked before anything starts."""

import ipaddress
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import urlsplit

from agentcron.adapters.transport.proxy import Proxy
from agentcron.core.alerts.sending import alert_guard
from agentcron.core.base.errors import CannotStart, Refusal
from agentcron.core.policy import Policy
from agentcron.core.wire.addresses import AddressGuard
from agentcron.entrypoints.config.variables import (
    VARIABLES,
    given_variables,
    read_variable,
    unknown_variables,
)

log = logging.getLogger(__name__)

# Where the advice for a job's webhook would mislead.
_ALERT_URL_ADVICE = {
    "userinfo": "Take the user name and password out of it, and verify the signature instead.",
    "https_required": "Use https: plain http goes only to private networks.",
}


@dataclass(frozen=True)
class Settings:
    store_url: str = field(default="sqlite:///agentcron.db", repr=False)
    allow_unsafe_store: bool = False
    secret_keys: tuple[str, ...] = field(default=(), repr=False)
    public_url: str | None = None
    transport: str = "urllib3"
    ca_bundle: str | None = None
    proxy: Proxy | None = None
    proxy_networks: tuple[ipaddress.IPv4Network | ipaddress.IPv6Network, ...] = ()
    api_processes: int = 1
    keep_alive_sec: int = 620
    """Longer than load balancers keep an idle connection: 60 s at AWS, and 600 s at Google."""
    trusted_proxies: int = 0
    allow_networks: tuple[ipaddress.IPv4Network | ipaddress.IPv6Network, ...] = ()
    registration_token: str | None = field(default=None, repr=False)
    alert_url: str | None = field(default=None, repr=False)
    alert_secret: str | None = field(default=None, repr=False)
    run_commands: bool | None = None
    tuning: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The fields of `Policy` that differ from their defaults."""

    def __post_init__(self) -> None:
        if self.trusted_proxies:
            self.check_exposure("AGENTCRON_TRUSTED_PROXIES puts it behind a proxy")
        if self.public_url and not _is_loopback(urlsplit(self.public_url).hostname or ""):
            self.check_exposure(f"AGENTCRON_PUBLIC_URL is {self.public_url}")
        if self.alert_url:
            self._check_alerts(self.alert_url)

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        for name, advice in unknown_variables(environment).items():
            log.warning("unknown setting", extra={"fields": {"name": name, "advice": advice}})
        values = {
            VARIABLES[name][0]: read_variable(name, text)
            for name, text in given_variables(environment).items()
        }
        own = {name: values.pop(name) for name in cls.__dataclass_fields__ if name in values}
        return cls(**own, tuning=values)

    @property
    def runs_commands(self) -> bool:
        """Whether this worker runs command targets. Where machines share a store, only if told."""
        is_local = self.store_url.lower().startswith(("sqlite:", "memory:"))
        return is_local if self.run_commands is None else self.run_commands

    def outbound_proxy(self) -> Proxy | None:
        return self.proxy and replace(self.proxy, networks=self.proxy_networks)

    def policy(self) -> Policy:
        return Policy(
            AddressGuard(self.allow_networks),
            self.registration_token,
            alerts_enabled=self.alert_url is not None,
            **self.tuning,
        )

    def check_exposure(self, cause: str) -> None:
        """Given that others can reach the service, refuse to let them reach private networks."""
        if self.allow_networks and not self.registration_token:
            raise CannotStart(
                f"The service is exposed ({cause}), so anyone could use it to reach the networks "
                "in AGENTCRON_ALLOW_NETWORKS. Set AGENTCRON_REGISTRATION_TOKEN, or unset "
                "AGENTCRON_ALLOW_NETWORKS."
            )

    def _check_alerts(self, url: str) -> None:
        try:
            alert_guard(self.allow_networks).check_url(url)
        except Refusal as refusal:
            advice = _ALERT_URL_ADVICE.get(str(refusal.details["reason"]), refusal.message)
            raise CannotStart(f"AGENTCRON_ALERT_URL cannot be used. {advice}") from None
        if not self.alert_secret:
            raise CannotStart(
                "AGENTCRON_ALERT_URL is set, so AGENTCRON_ALERT_SECRET is required, to sign the "
                "alerts. `openssl rand -hex 32` makes one."
            )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
