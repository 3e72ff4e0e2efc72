"""The WSGI application."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any
from wsgiref.types import WSGIApplication

import falcon

from agentcron.core.base.errors import Refusal, invalid
from agentcron.core.storage.deployment import CONSOLE_PATH
from agentcron.core.storage.engine import Engine
from agentcron.entrypoints import http
from agentcron.entrypoints.console.app import Console
from agentcron.entrypoints.mcp import streamable_http
from agentcron.entrypoints.operations.agents.routing import BODY_LIMIT_BYTES
from agentcron.entrypoints.operations.catalog import OPERATIONS
from agentcron.entrypoints.operations.failures import failure_answer
from agentcron.entrypoints.operations.operation import Answer, Incoming, Operation
from agentcron.entrypoints.operations.quota import perform
from agentcron.entrypoints.operations.waiting_room import WaitingRoom
from agentcron.entrypoints.rest.guide import guide
from agentcron.entrypoints.rest.metrics import metrics
from agentcron.entrypoints.rest.openapi import openapi_document

_MAX_WAITING = 16
"""Few, for a server that is not ours."""

Endpoint = Callable[..., Answer]
"""Takes the request, and the path's fields by name."""


def create_app(
    engine: Engine, *, trusted_proxies: int = 0, max_waiting: int = _MAX_WAITING
) -> WSGIApplication:
    """Each inbox request that waits holds one of the server's threads, up to `max_waiting`."""
    app = falcon.App()
    app.req_options.strip_url_path_trailing_slash = True
    app.add_error_handler((Exception, falcon.HTTPError), _answer_failure)
    resources: dict[str, SimpleNamespace] = {}
    for (method, path), endpoint in _endpoints(engine, trusted_proxies, max_waiting).items():
        resource = resources.setdefault(path.rstrip("/") or "/", SimpleNamespace())
        setattr(resource, f"on_{method.lower()}", partial(_respond, endpoint))
    for path, resource in resources.items():
        # A key is its owner's own text, so it may hold a slash.
        app.add_route(path.replace("/by-key/{key}", "/by-key/{key:path}"), resource)
    app.add_sink(Console(engine).respond, f"{CONSOLE_PATH}(/|$)")
    return app


def _endpoints(
    engine: Engine, trusted_proxies: int, max_waiting: int = _MAX_WAITING
) -> dict[tuple[str, str], Endpoint]:
    room = WaitingRoom(engine, max_waiting)

    def incoming(req: falcon.Request, limit_bytes: int) -> Incoming:
        if req.method not in ("GET", "HEAD"):
            http.refuse_foreign_origin(req, public_url())
        return Incoming(
            engine=engine,
            waiting_room=room,
            raw_body=http.read_body(req, limit_bytes),
            bearer=http.bearer_token(req),
            client_address=http.client_address(req, trusted_proxies),
            headers=req.headers_lower,
            has_hung_up=partial(http.has_hung_up, req),
        )

    def rest(operation: Operation, req: falcon.Request, /, **path: str) -> Answer:
        return perform(incoming(req, operation.body_limit_bytes).to(operation, path, req.params))

    def public_url() -> str:
        return engine.deployment.link("")

    def llms_txt(req: falcon.Request) -> Answer:
        return Answer(200, guide(public_url(), engine.policy))

    endpoints: dict[tuple[str, str], Endpoint] = {
        ("GET", "/"): llms_txt,
        ("GET", "/llms.txt"): llms_txt,
        ("GET", "/openapi.json"): lambda req: Answer(200, openapi_document(public_url())),
        ("GET", "/.well-known/mcp"): lambda req: Answer(
            200, streamable_http.discovery(public_url())
        ),
        ("GET", "/metrics"): lambda req: metrics(engine, http.bearer_token(req)),
        ("POST", "/mcp"): lambda req: streamable_http.respond(
            incoming(req, BODY_LIMIT_BYTES), req.params
        ),
        **{(op.method, op.path): partial(rest, op) for op in OPERATIONS.values()},
    }
    # Uptime monitors use HEAD. Elsewhere it could use up an answer that is shown once.
    return endpoints | {("HEAD", path): endpoints["GET", path] for path in ("/", "/status")}


def _respond(endpoint: Endpoint, req: falcon.Request, resp: falcon.Response, **path: str) -> None:
    http.write_answer(resp, endpoint(req, **path))


def _answer_failure(
    req: falcon.Request, resp: falcon.Response, error: Exception, params: dict[str, Any]
) -> None:
    if isinstance(error, falcon.HTTPMethodNotAllowed):
        resp.set_headers(error.headers or {})
        error = Refusal("method_not_allowed", f"This path takes {resp.get_header('Allow')}.")
    elif isinstance(error, falcon.HTTPNotFound):
        error = Refusal("not_found", "There is no such path. GET /llms.txt lists those there are.")
    elif isinstance(error, falcon.HTTPError):
        error = invalid("request", error.description or error.title)
    http.write_answer(resp, failure_answer(error))
