"""A client that keeps its connection and checks little, so that the server is what is timed."""

import json
import time
from http.client import HTTPConnection

from tests.support.receiver import PATIENCE_SEC


class TimedClient:
    def __init__(self, address, token=None):
        self._connection = HTTPConnection(address, timeout=PATIENCE_SEC)
        self._token = token
        self.durations_ms, self.errors = [], []

    def call(self, method, path, body=None, token=None):
        """The answer, or None after adding to `errors`."""
        token = token or self._token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        started = time.perf_counter()
        try:
            self._connection.request(method, path, body and json.dumps(body).encode(), headers)
            response = self._connection.getresponse()
            answer = response.read()
        except OSError as error:
            self.close()
            return self.errors.append(repr(error))
        finally:
            self.durations_ms.append((time.perf_counter() - started) * 1000)
        return json.loads(answer) if response.status < 300 else self.errors.append(answer)

    def close(self):
        self._connection.close()
