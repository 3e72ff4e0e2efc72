"""The conventions of the Agents API: a key, retry keys, ETags and numbered pages."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any
from uuid import uuid4

from agentcron.entrypoints.client.connection import Connection, Reply, header_value
from agentcron.entrypoints.client.errors import ConfigurationRevisionConflict

PREFIX = "/api/v1"
PAGE_SIZE = 100
REREADS = 5


def retry_key(idempotency_key: str | None) -> dict[str, str]:
    key = str(uuid4()) if idempotency_key is None else idempotency_key
    return {"Idempotency-Key": header_value(key, "idempotency_key")}


class KeyedApi:
    """A write that carries a retry key may be repeated."""

    def __init__(self, connection: Connection, api_key: str | None) -> None:
        self._connection = connection
        self.headers = {} if api_key is None else {"X-Api-Key": header_value(api_key, "api_key")}

    def read(self, path: str, **query: object) -> Reply:
        return self._connection.send(
            "GET", PREFIX + path, self.headers, query=query, repeatable=True
        )

    def read_pages(self, path: str, **query: object) -> Iterator[Any]:
        """It counts pages itself: `next` may name another origin, which must not get the key."""
        for number in count(1):
            page = self.read(path, **query, page=number, page_size=PAGE_SIZE).body
            yield from page["results"]
            if page["next"] is None:
                return

    def write(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        headers = {**self.headers, **retry_key(idempotency_key), **(headers or {})}
        return self._connection.send(method, PREFIX + path, headers, body=body, repeatable=True)

    def write_unkeyed(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any],
        *,
        dry_run: bool = False,
        held_sec: int = 0,
    ) -> Reply:
        """With no retry key: a dry run needs no receipt, and the callback and a take have none."""
        query = {"dry_run": "true"} if dry_run else None
        return self._connection.send(
            method,
            PREFIX + path,
            self.headers,
            body=body,
            query=query,
            repeatable=dry_run,
            held_sec=held_sec,
        )

    def write_if_match(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None,
        etag: str | None,
        idempotency_key: str | None,
        *,
        etag_path: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """With no `etag`, it reads the current one, and reads again if another write came first."""

        def write_at(revision: str | None) -> Reply:
            conditional = {**(headers or {}), "If-Match": header_value(revision or "", "etag")}
            return self.write(method, path, body, idempotency_key, conditional)

        if etag is not None:
            return write_at(etag)
        if idempotency_key is not None:
            raise ValueError("Give etag with idempotency_key: a replay must repeat its If-Match.")
        for _ in range(REREADS):
            try:
                return write_at(self.read(etag_path or path).etag)
            except ConfigurationRevisionConflict:
                continue
        return write_at(self.read(etag_path or path).etag)
