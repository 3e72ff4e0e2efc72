"""Ways to run a function in several threads or processes at once."""

import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Protocol, TypeVar

RACERS = 4
TIMEOUT_SEC = 60

T = TypeVar("T")


class Race(Protocol):
    def __call__(self, run: Callable[[int], T]) -> list[T]:
        """Start `run(0)`, `run(1)` and so on together, and return their results in that order."""


def in_threads(run: Callable[[int], T]) -> list[T]:
    start = threading.Barrier(RACERS)

    def racer(number: int) -> T:
        start.wait(TIMEOUT_SEC)
        return run(number)

    with ThreadPoolExecutor(RACERS) as pool:
        return list(pool.map(racer, range(RACERS)))


def in_processes(run: Callable[[int], T]) -> list[T]:
    forking = multiprocessing.get_context("fork")
    start = forking.Barrier(RACERS)

    def racer(number: int, result: Connection) -> None:
        start.wait(TIMEOUT_SEC)
        result.send(run(number))

    children = []
    try:
        for number in range(RACERS):
            reader, writer = forking.Pipe(duplex=False)
            child = forking.Process(target=racer, args=(number, writer))
            child.start()
            writer.close()
            children.append((child, reader))
        # EOFError here means that a child failed. Its traceback is in the captured output.
        return [reader.recv() for _, reader in children]
    finally:
        for child, reader in children:
            child.kill()
            child.join()
            reader.close()


def new_barrier(race: Race) -> threading.Barrier:
    """For the racers to meet at again."""
    if race is in_processes:
        return multiprocessing.get_context("fork").Barrier(RACERS)
    return threading.Barrier(RACERS)
