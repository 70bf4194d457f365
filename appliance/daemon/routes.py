"""The paths of the HTTP API."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import falcon
from falcon import Request, Response

from ...plugins.module_utils import api
from ...plugins.module_utils._model import values
from ...plugins.module_utils._model.ports import PORTS
from . import bodies, metrics, openapi, problems
from .backend import Backend


def _port(name: str) -> str:
    if name not in PORTS:
        raise falcon.HTTPNotFound(description=f"There is no port {name[:80]!r}. Use {' or '.join(PORTS)}.")
    return name


def _query(request: Request, *known: str) -> tuple[Mapping[str, Any], bool]:
    """The options in it, and whether it asks for a rehearsal. A misspelt `check` must never make a real change."""
    given = dict(values.read_mapping("", request.params, (*known, "check"), "query"))
    return given, values.read("check", given.pop("check", False), values.flag)


def _put_port(backend: Backend, request: Request, port: str) -> Any:
    return backend.impair({"interface": port, **bodies.rule_options(bodies.read_json(request))}, _query(request)[1])


def _delete_port(backend: Backend, request: Request, port: str) -> Any:
    options, check = _query(request, "direction", "layer")
    if bodies.read_json(request) != {}:
        raise falcon.HTTPBadRequest(description="body: DELETE takes none. Use POST /v1/clear to give a match.")
    return backend.clear({"interface": port, **options}, check)


# By path and method. Each gets the backend, the request and any port in the path, and returns JSON or the metrics.
ROUTES: dict[str, dict[str, Callable[..., Any]]] = {
    "/v1/ports": {"get": lambda backend, _request: backend.read()},
    "/v1/ports/{port}": {
        "get": lambda backend, _request, port: backend.read([port])[port],
        "put": _put_port,
        "delete": _delete_port,
    },
    "/v1/ports/{port}/stats": {"get": lambda backend, _request, port: backend.stats([port])[port]},
    "/v1/stats": {"get": lambda backend, _request: backend.stats()},
    "/v1/impair": {"post": lambda backend, request: backend.impair(bodies.read_json(request), _query(request)[1])},
    "/v1/clear": {"post": lambda backend, request: backend.clear(bodies.read_json(request), _query(request)[1])},
    "/v1/capabilities": {"get": lambda _backend, _request: api.capabilities()},
    "/metrics": {"get": lambda backend, _request: metrics.text(backend.read(), backend.stats())},
    "/openapi.json": {"get": lambda _backend, _request: openapi.document()},
}


def _respond(handler: Callable[..., Any], backend: Backend, request: Request, response: Response, **path: str) -> None:
    answer = handler(backend, request, *map(_port, path.values()))
    if isinstance(answer, bytes):
        response.content_type, response.data = metrics.CONTENT_TYPE, answer
    else:
        response.media = answer


def application(backend: Backend) -> falcon.App[Request, Response]:
    app = falcon.App()
    # Falcon's own encoder writes UTF-8, and so fails on a lone surrogate that a caller sent.
    app.resp_options.media_handlers[falcon.MEDIA_JSON] = falcon.media.JSONHandler(
        dumps=functools.partial(json.dumps, separators=(",", ":"))
    )
    app.req_options.strip_url_path_trailing_slash = True
    problems.handle_in(app)
    for path, handlers in ROUTES.items():
        responders = {f"on_{method}": functools.partial(_respond, one, backend) for method, one in handlers.items()}
        app.add_route(path, SimpleNamespace(**responders))
    return app
