"""The paths of the HTTP API."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from typing import Any

import falcon
from falcon import Request, Response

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


class _Resources:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def on_get_ports(self, _request: Request, response: Response) -> None:
        response.media = self._backend.read()

    def on_get_port(self, _request: Request, response: Response, port: str) -> None:
        response.media = self._backend.read([_port(port)])[port]

    def on_put_port(self, request: Request, response: Response, port: str) -> None:
        options = {"interface": _port(port), **bodies.rule_options(bodies.read_json(request))}
        response.media = self._backend.impair(options, _query(request)[1])

    def on_delete_port(self, request: Request, response: Response, port: str) -> None:
        interface = _port(port)
        options, check = _query(request, "direction", "layer")
        if bodies.read_json(request) != {}:
            raise falcon.HTTPBadRequest(description="body: DELETE takes none. Use POST /v1/clear to give a match.")
        response.media = self._backend.clear({"interface": interface, **options}, check)

    def on_get_port_stats(self, _request: Request, response: Response, port: str) -> None:
        response.media = self._backend.stats([_port(port)])[port]

    def on_get_stats(self, _request: Request, response: Response) -> None:
        response.media = self._backend.stats()

    def on_post_impair(self, request: Request, response: Response) -> None:
        response.media = self._backend.impair(bodies.read_json(request), _query(request)[1])

    def on_post_clear(self, request: Request, response: Response) -> None:
        response.media = self._backend.clear(bodies.read_json(request), _query(request)[1])

    def on_get_capabilities(self, _request: Request, response: Response) -> None:
        response.media = self._backend.capabilities()

    def on_get_metrics(self, _request: Request, response: Response) -> None:
        response.content_type = metrics.CONTENT_TYPE
        response.data = metrics.text(self._backend.read(), self._backend.stats())

    def on_get_openapi(self, _request: Request, response: Response) -> None:
        response.media = openapi.document()


ROUTES = {
    "/v1/ports": "ports",
    "/v1/ports/{port}": "port",
    "/v1/ports/{port}/stats": "port_stats",
    "/v1/stats": "stats",
    "/v1/impair": "impair",
    "/v1/clear": "clear",
    "/v1/capabilities": "capabilities",
    "/metrics": "metrics",
    "/openapi.json": "openapi",
}


def application(backend: Backend) -> falcon.App[Request, Response]:
    app = falcon.App()
    # Falcon's own encoder writes UTF-8, and so fails on a lone surrogate that a caller sent.
    app.resp_options.media_handlers[falcon.MEDIA_JSON] = falcon.media.JSONHandler(
        dumps=functools.partial(json.dumps, separators=(",", ":"))
    )
    app.req_options.strip_url_path_trailing_slash = True
    problems.handle_in(app)
    resources = _Resources(backend)
    for path, suffix in ROUTES.items():
        app.add_route(path, resources, suffix=suffix)
    return app
