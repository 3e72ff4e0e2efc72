"""A client that calls the API inside this process, for a command that has the store at hand."""

from collections.abc import Mapping

import falcon.testing
import urllib3

from agentcron.core.storage.engine import Engine
from agentcron.entrypoints.client.client import Client
from agentcron.entrypoints.client.connection import Connection, Reply, read_reply
from agentcron.entrypoints.client.keyed import KeyedApi
from agentcron.entrypoints.web import create_app

_ORIGIN = "http://localhost"


class InProcessClient(Client):
    def __init__(self, engine: Engine, api_key: str) -> None:
        super().__init__(_ORIGIN)
        self._connection = _InProcess(engine)
        self._api = KeyedApi(self._connection, api_key)


class _InProcess(Connection):
    def __init__(self, engine: Engine) -> None:
        super().__init__(_ORIGIN, timeout_sec=0, retries=0, max_wait_sec=0)
        self._app = create_app(engine)

    def _send_once(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        content: bytes | None,
        held_sec: int,
    ) -> Reply:
        path = url.removeprefix(_ORIGIN)
        answer = falcon.testing.simulate_request(
            self._app, method, path, headers=dict(headers), body=content
        )
        return read_reply(
            urllib3.HTTPResponse(answer.content, dict(answer.headers), answer.status_code)
        )
