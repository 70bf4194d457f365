"""Errors as HTTP answers: a status, and `{"error": {"kind", "message", "field"}}`."""

from __future__ import annotations

import errno
from http import HTTPStatus
from typing import Any

import falcon

from ...plugins.module_utils import api
from .backend import BusyError

# The first that fits counts.
KINDS: dict[type[api.ChaosError], tuple[str, HTTPStatus]] = {
    api.InputError: ("invalid", HTTPStatus.UNPROCESSABLE_ENTITY),
    api.RefusedError: ("refused", HTTPStatus.CONFLICT),
    api.UnsupportedError: ("unsupported", HTTPStatus.CONFLICT),
    BusyError: ("busy", HTTPStatus.TOO_MANY_REQUESTS),
    api.PartlyAppliedError: ("partly-applied", HTTPStatus.INTERNAL_SERVER_ERROR),
    api.KernelError: ("kernel", HTTPStatus.BAD_GATEWAY),
    api.ChaosError: ("failed", HTTPStatus.INTERNAL_SERVER_ERROR),
}


def _answer(response: falcon.Response, status: int, kind: str, message: str, option: str | None = None) -> None:
    field = {"field": option or "body"} if kind == "invalid" else {}
    response.status = status
    response.media = {"error": {"kind": kind, "message": message, **field}}


def _ours(_request: falcon.Request, response: falcon.Response, error: Exception, _parameters: Any) -> None:
    kind, status = next(found for family, found in KINDS.items() if isinstance(error, family))
    timed_out = isinstance(error, api.KernelError) and error.code == errno.ETIMEDOUT
    _answer(
        response, HTTPStatus.GATEWAY_TIMEOUT if timed_out else status, kind, str(error), getattr(error, "option", None)
    )


def _of_http(request: falcon.Request, response: falcon.Response, error: falcon.HTTPError) -> None:
    if error.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        message = error.description or f"There is no {request.method} {request.path[:200]!r}. See /openapi.json."
        _answer(response, error.status_code, "not-found", message)
    elif error.status_code < HTTPStatus.INTERNAL_SERVER_ERROR:
        _answer(response, error.status_code, "invalid", error.description or error.title)
    else:
        _answer(response, error.status_code, "failed", "chaosd has a fault. See `journalctl -u chaosd`.")


def handle_in(application: falcon.App[falcon.Request, falcon.Response]) -> None:
    application.add_error_handler(api.ChaosError, _ours)
    application.set_error_serializer(_of_http)
