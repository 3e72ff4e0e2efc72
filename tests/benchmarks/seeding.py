"""Stores filled through the core's use cases, with jobs like those that the API leaves."""

import ipaddress
from contextlib import closing, contextmanager
from functools import partial

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.adapters.clock import ManualClock
from agentcron.adapters.storage.urls import open_store
from agentcron.core.assembly import open_engine
from agentcron.core.base.instants import MINUTE_MS
from agentcron.core.jobs.settings import DeliverySettings
from agentcron.core.jobs.spec import Spec, seal_payload
from agentcron.core.management.registration import issue_credentials, register
from agentcron.core.policy import Policy
from agentcron.core.schedules.schedule import Cron, Once
from agentcron.core.targets.challenges import verify
from agentcron.core.wire.addresses import AddressGuard
from tests.benchmarks.load import HOURLY, INSTANT_MS, PAYLOAD_JSON
from tests.support.service import SECRET_KEY

LOOPBACK = "127.0.0.0/8"
BATCH_SIZE = 500


@contextmanager
def opened(store_url, now_ms=INSTANT_MS - MINUTE_MS):
    """An engine on the manual clock."""
    policy = Policy(AddressGuard([ipaddress.ip_network(LOOPBACK)]), pending_per_host=0)
    with closing(open_store(store_url)) as store:
        yield open_engine(store, ManualClock(now_ms), AesGcmCipher([SECRET_KEY]), policy)


def cron(expression):
    return Cron(expression, "UTC", "job")


def add_job(tx, url, schedule):
    """Registered, verified and claimed. Returns the job and its management token."""
    spec = Spec(
        schedule=schedule, settings=DeliverySettings(), payload=seal_payload(tx, PAYLOAD_JSON, None)
    )
    job, _ = register(tx, spec, url=url, auth=None, mode="echo", stranger_address=None)
    verify(tx, job, job.target.verification, "echo")
    return job, issue_credentials(tx, job).management_token


def seed(store_url, load):
    with opened(store_url) as engine:
        for start in range(0, len(load), BATCH_SIZE):
            engine.transact(partial(_add_jobs, load[start : start + BATCH_SIZE]))
    return store_url


def _add_jobs(load, tx):
    for due in load:
        add_job(tx, due.url, Once(INSTANT_MS + due.after_ms) if due.after_ms else cron(HOURLY))
