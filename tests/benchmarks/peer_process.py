"""python -m tests.benchmarks.peer_process DIRECTORY CA_BUNDLE

APScheduler 3 on SQLite in WAL mode, with the quickest settings that we found for it. Once its
jobs are stored, it shifts its clock to just before the instant, and prints the offset.
"""

import gc
import json
import sys
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import pycurl
import sqlalchemy
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers import base
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.date import DateTrigger

from tests.benchmarks.load import HOURLY, INSTANT_MS, trigger

# Its one scheduling thread is the limit, and more senders only take the interpreter from it.
THREADS = 1
SYNCHRONOUS = "OFF"
# It does nothing ahead of an instant, so more time would gain it nothing.
READY_AHEAD_MS = 1000
SEEDING_AHEAD_MS = 1_800_000

connections = threading.local()


class ShiftedDatetime(datetime):
    offset_ms = 0

    @classmethod
    def now(cls, tz=None):
        return datetime.fromtimestamp(time.time() + cls.offset_ms / 1000, tz)

    @classmethod
    def set(cls, now_ms):
        cls.offset_ms = now_ms - time.time_ns() // 1_000_000


def send(url, number, after_ms):
    if not hasattr(connections, "curl"):
        connections.curl = pycurl.Curl()
        connections.curl.setopt(pycurl.CAINFO, sys.argv[2])
        connections.curl.setopt(pycurl.MAXCONNECTS, 256)
        connections.curl.setopt(pycurl.PROXY, "")
    now_ms = time.time_ns() // 1_000_000 + ShiftedDatetime.offset_ms
    headers, body = trigger(number, after_ms).stamp(now_ms)
    curl = connections.curl
    curl.setopt(pycurl.URL, url)
    curl.setopt(pycurl.HTTPHEADER, [f"{name}: {value}" for name, value in headers.items()])
    curl.setopt(pycurl.POSTFIELDS, body)
    curl.perform_rb()


def open_scheduler(path):
    engine = sqlalchemy.create_engine(f"sqlite:///{path}")

    @sqlalchemy.event.listens_for(engine, "connect")
    def tune(connection, _):
        connection.executescript(f"PRAGMA journal_mode=WAL; PRAGMA synchronous={SYNCHRONOUS}")

    return BackgroundScheduler(
        jobstores={"default": SQLAlchemyJobStore(engine=engine)},
        executors={"default": ThreadPoolExecutor(THREADS)},
        job_defaults={"misfire_grace_time": None},
        timezone=UTC,
    )


def main(directory):
    base.datetime = ShiftedDatetime
    ShiftedDatetime.set(INSTANT_MS - SEEDING_AHEAD_MS)
    scheduler = open_scheduler(directory / "peer.db")
    scheduler.start(paused=True)
    hourly = CronTrigger.from_crontab(HOURLY, UTC)
    for number, (url, after_ms) in enumerate(json.loads((directory / "load.json").read_text())):
        once = DateTrigger(datetime.fromtimestamp((INSTANT_MS + after_ms) / 1000, UTC), UTC)
        scheduler.add_job(send, once if after_ms else hourly, (url, number, after_ms))
    gc.disable()  # Our worker puts collections off, so the peer pays for none.
    ShiftedDatetime.set(INSTANT_MS - READY_AHEAD_MS)
    scheduler.resume()
    print(ShiftedDatetime.offset_ms, flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
