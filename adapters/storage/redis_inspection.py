"""What can be learnt from a Redis server without writing to it."""

from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial

from redis import ResponseError

from agentcron.adapters.storage.durability import Durability
from agentcron.adapters.storage.inspection import DEADLINE_MS, Inspection, clock_ahead_ms
from agentcron.adapters.storage.pool import Pool
from agentcron.adapters.storage.redis import SCHEMA_KEY, RedisStore
from agentcron.adapters.storage.redis_connection import (
    Connector,
    RedisConnection,
    ReportedConnection,
)
from agentcron.adapters.storage.redis_errors import OUT_OF_MEMORY, explain
from agentcron.adapters.storage.redis_settings import durability, is_out_of_memory, server_settings
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.store import StoreNeedsRepair, StoreUnavailable


class RedisInspector(RedisStore):
    def __init__(self, url: str) -> None:
        self._connector = Connector(url)
        self._pool = Pool(self._connector.connect, explain, DEADLINE_MS)

    def inspect(self, clock: Clock) -> Inspection:
        ahead_ms = None
        with self._pool.opening(), self._pool.connection() as connection:
            settings = server_settings(connection)
            connection.call("PING")  # A server that cannot write to its disk refuses this too.
            is_set_up = connection.call_confirmed("GET", SCHEMA_KEY) is not None
            with suppress(ResponseError):  # Hosted servers may disable TIME.
                ahead_ms = clock_ahead_ms(clock, partial(_server_ms, connection))
        if is_out_of_memory(settings):
            raise StoreNeedsRepair(OUT_OF_MEMORY)
        unsafe, doubts = durability(settings, connection.replicas)
        doubts = [*doubts, *self._risks_of_replicas(connection)]
        return Inspection("Redis", is_set_up, Durability(unsafe, doubts), ahead_ms)

    def _risks_of_replicas(self, primary: RedisConnection) -> Iterator[str]:
        """Any of them may be promoted, and nothing would start on one that is unsafe."""
        for replica in primary.report.replicas if isinstance(primary, ReportedConnection) else ():
            pool = Pool(partial(self._connector.connect_to, replica), explain, DEADLINE_MS)
            try:
                with closing(pool), pool.connection() as connection:
                    risks = durability(server_settings(connection), primary.replicas).unsafe
            except StoreUnavailable as problem:
                risks = [f"It could not be checked ({problem})."]
            yield from (f"On the replica {replica.host}:{replica.port}: {risk}" for risk in risks)


def _server_ms(connection: RedisConnection) -> int:
    seconds, microseconds = map(int, connection.call("TIME"))
    return seconds * 1000 + microseconds // 1000
