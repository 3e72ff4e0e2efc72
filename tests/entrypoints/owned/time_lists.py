"""Times a list by label among few jobs and many: python -m tests.entrypoints.owned.time_lists"""

import statistics
import tempfile
import time
from contextlib import closing
from functools import partial

from agentcron.adapters.storage.urls import open_store
from agentcron.core.jobs.settings import DEFAULTS
from agentcron.core.jobs.spec import Spec
from agentcron.core.management import keyed
from agentcron.core.schedules.schedule import Once
from tests.support.owners import OwnerWorld
from tests.support.world import DAY

BATCH_SIZE = 500
JOBS_PER_CUSTOMER = 3


def add_jobs(member_id, start, tx):
    for number in range(start, start + BATCH_SIZE):
        labels = {"customer": str(number // JOBS_PER_CUSTOMER)}
        spec = Spec(schedule=Once(tx.now_ms + DAY), settings=DEFAULTS, labels=labels)
        wanted = keyed.declared_destination(tx, "hook", member_id)
        keyed.ensure_job(tx, f"r{number}", spec, wanted, member_id)


def list_ms(world, customer):
    started = time.perf_counter()
    page = world.ada.call("GET", f"/v1/jobs?label=customer={customer}")
    elapsed_ms = (time.perf_counter() - started) * 1000
    assert len(page.json["jobs"]) == JOBS_PER_CUSTOMER
    return elapsed_ms


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(open_store(f"sqlite:///{folder}/few.db")) as few,
        closing(open_store(f"sqlite:///{folder}/many.db")) as many,
    ):
        worlds = {1000: OwnerWorld(few), 100_000: OwnerWorld(many)}
        for count, world in worlds.items():
            for start in range(0, count, BATCH_SIZE):
                world.engine.transact(partial(add_jobs, world.member.id, start))
        # In turns, so that a drift in the machine's speed affects both alike.
        rounds = [
            [list_ms(world, turn * count // 1000) for count, world in worlds.items()]
            for turn in range(300)
        ]
        for count, times_ms in zip(worlds, zip(*rounds, strict=True), strict=True):
            print(f"{count:,} jobs: {statistics.median(times_ms):.2f} ms")


if __name__ == "__main__":
    main()
