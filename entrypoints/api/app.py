"""The WSGI application."""

from collections.abc import Mapping
from typing import Any
from wsgiref.types import WSGIApplication

import falcon

from agentcron.core.engine import Engine
from agentcron.core.errors import Refusal, invalid
from agentcron.entrypoints.api import http
from agentcron.entrypoints.api.catalog import OPERATIONS
from agentcron.entrypoints.api.failures import failure_answer
from agentcron.entrypoints.api.operation import Call, Operation
from agentcron.entrypoints.api.quota import perform


def create_app(engine: Engine, *, trusted_proxies: int = 0) -> WSGIApplication:
    app = falcon.App()
    app.req_options.strip_url_path_trailing_slash = True
    app.req_options.keep_blank_qs_values = False
    app.add_error_handler((Exception, falcon.HTTPError), _answer_failure)
    by_path: dict[str, dict[str, Operation]] = {}
    for operation in OPERATIONS.values():
        by_path.setdefault(operation.path.rstrip("/") or "/", {})[operation.method] = operation
    # Uptime monitors use HEAD. Elsewhere it could use up an answer that is shown once.
    by_path["/status"]["HEAD"] = by_path["/status"]["GET"]
    for path, by_method in by_path.items():
        app.add_route(path, _Resource(engine, by_method, trusted_proxies))
    return app


class _Resource:
    def __init__(
        self, engine: Engine, by_method: Mapping[str, Operation], trusted_proxies: int
    ) -> None:
        self._engine = engine
        self._by_method = by_method
        self._trusted_proxies = trusted_proxies
        for method in by_method:
            setattr(self, f"on_{method.lower()}", self._respond)

    def _respond(self, req: falcon.Request, resp: falcon.Response, **path: str) -> None:
        operation = self._by_method[req.method]
        if operation.method != "GET":
            http.refuse_foreign_origin(req, self._engine.deployment.link(""))
        call = Call(
            operation,
            self._engine,
            path=path,
            raw_query=req.params,
            raw_body=http.read_body(req, operation.body_limit_bytes),
            bearer=http.bearer_token(req),
            client_address=http.client_address(req, self._trusted_proxies),
            headers=req.headers_lower,
        )
        http.write_answer(resp, perform(call))


def _answer_failure(
    req: falcon.Request, resp: falcon.Response, error: Exception, params: dict[str, Any]
) -> None:
    if isinstance(error, falcon.HTTPMethodNotAllowed):
        resp.set_headers(error.headers or {})
        error = Refusal("method_not_allowed", f"This path takes {resp.get_header('Allow')}.")
    elif isinstance(error, falcon.HTTPNotFound):
        error = Refusal("not_found", "There is no such path. To create a job, POST /v1/jobs.")
    elif isinstance(error, falcon.HTTPError):
        error = invalid("request", error.description or error.title)
    http.write_answer(resp, failure_answer(error))
