"""The OpenAPI document."""

from __future__ import annotations

import functools

from ...plugins.module_utils._model.values import Json
from . import schemas
from .schemas import ref

_PORT = {"name": "port", "in": "path", "required": True, "schema": schemas.PORT}


def _query(name: str, description: str, schema: Json) -> Json:
    return {"name": name, "in": "query", "description": description, "schema": schema}


def _json(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _operation(name: str, summary: str, answer: Json, *parameters: Json) -> Json:
    problem = {"description": "An error. Unless its kind is partly-applied, nothing changed.", **_json(ref("Problem"))}
    return {
        "operationId": name,
        "summary": summary,
        "parameters": list(parameters),
        "responses": {"200": {"description": "Success.", **answer}, "default": problem},
    }


def _reading(name: str, summary: str, answer: str, *parameters: Json) -> Json:
    return {"get": _operation(name, summary, _json(ref(answer)), *parameters)}


def _change(name: str, summary: str, body: str | None, *parameters: Json) -> Json:
    check = _query("check", "Predict the outcome, and change nothing.", schemas.FLAG)
    operation = _operation(name, summary, _json(ref("Outcome")), *parameters, check)
    return {**operation, "requestBody": {"required": body != "ClearOptions", **_json(ref(body))}} if body else operation


@functools.cache
def document() -> Json:
    only = (
        _query("direction", "By default both.", schemas.DIRECTION),
        _query("layer", "By default all.", schemas.TEXT),
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "chaosd", "version": "1", "description": "Impairs the two ports of an in-line appliance."},
        "paths": {
            "/v1/ports": _reading("readPorts", "Read what the kernel holds on both ports.", "Ports"),
            "/v1/ports/{port}": {
                **_reading("readPort", "Read what the kernel holds on one port.", "Port", _PORT),
                "put": _change("applyRule", "Set one rule, given in the wire form, and read it back.", "Rule", _PORT),
                "delete": _change("clearPort", "Remove the port's rules.", None, _PORT, *only),
            },
            "/v1/ports/{port}/stats": _reading("readPortStats", "Read one port's counters.", "PortStats", _PORT),
            "/v1/stats": _reading("readStats", "Read both ports' cumulative counters.", "Stats"),
            "/v1/impair": {"post": _change("impair", "Set rules with the options of chaos_impair.", "ImpairOptions")},
            "/v1/clear": {"post": _change("clear", "Remove rules with the options of chaos_clear.", "ClearOptions")},
            "/v1/capabilities": _reading("readCapabilities", "Try what this kernel can do.", "Capabilities"),
            "/metrics": {"get": _operation("readMetrics", "Prometheus metrics.", {"content": {"text/plain": {}}})},
            "/openapi.json": {"get": _operation("readOpenApi", "This document.", _json({"type": "object"}))},
        },
        "components": {"schemas": schemas.components()},
    }
