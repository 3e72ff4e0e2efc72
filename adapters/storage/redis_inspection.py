"""What can be learnt from a Redis server without writing to it."""

from contextlib import suppress
from functools import partial

from redis import ResponseError

from agentcron.adapters.storage.inspection import DEADLINE_MS, Inspection, clock_ahead_ms
from agentcron.adapters.storage.pool import Pool
from agentcron.adapters.storage.redis import SCHEMA_KEY, RedisStore
from agentcron.adapters.storage.redis_connection import (
    OUT_OF_MEMORY,
    RedisConnection,
    check_url,
    explain,
)
from agentcron.adapters.storage.redis_settings import durability, is_out_of_memory, server_settings
from agentcron.core.ports.clock import Clock
from agentcron.core.ports.store import StoreNeedsRepair


class RedisInspector(RedisStore):
    def __init__(self, url: str) -> None:
        check_url(url)
        self._pool = Pool(partial(RedisConnection, url), explain, DEADLINE_MS)

    def inspect(self, clock: Clock) -> Inspection:
        ahead_ms = None
        with self._pool.opening(), self._pool.connection() as connection:
            settings = server_settings(connection)
            connection.call("PING")  # A server that cannot write to its disk refuses this too.
            is_set_up = connection.call("GET", SCHEMA_KEY) is not None
            with suppress(ResponseError):  # Hosted servers may disable TIME.
                ahead_ms = clock_ahead_ms(clock, partial(_server_ms, connection))
        if is_out_of_memory(settings):
            raise StoreNeedsRepair(OUT_OF_MEMORY)
        return Inspection("Redis", is_set_up, durability(settings), ahead_ms)


def _server_ms(connection: RedisConnection) -> int:
    seconds, microseconds = map(int, connection.call("TIME"))
    return seconds * 1000 + microseconds // 1000
