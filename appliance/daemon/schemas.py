"""JSON Schemas, made from the model's own tables. They describe; only the model validates."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any

from ...plugins.module_utils._model import request, wire_reader
from ...plugins.module_utils._model.ports import PORTS
from ...plugins.module_utils._model.rule import BOTH, EGRESS, EVERYTHING, IMPAIR, INGRESS, REFUSE, SPARE
from ..descriptions import DESCRIPTIONS
from .backend import LINK_COUNTERS, Json
from .bodies import EXPIRES, PLACE_KEYS
from .problems import KINDS

TEXT, INTEGER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
PORT = {"type": "string", "enum": list(PORTS)}
DIRECTION = {"type": "string", "enum": [EGRESS, INGRESS, BOTH]}

_CLOCKS = {"monotonic_ns": INTEGER, "wall_clock_ns": INTEGER}
_RULE_COUNTERS = ("tx_bytes", "tx_packets", "dropped", "overlimits", "requeues", "backlog_bytes", "backlog_packets")
# A value of each JSON type. A reader's type is that of the first one that it takes.
_SAMPLES: tuple[tuple[object, Json], ...] = (
    (True, FLAG),
    (0.5, {"type": "number", "minimum": 0, "maximum": 100}),
    (1, {**INTEGER, "minimum": 0}),
    ("text", TEXT),
    ([], {"type": "array", "items": TEXT}),
)


def ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _list(item: Json) -> Json:
    return {"type": "array", "items": item}


def _closed(properties: Json, required: Iterable[str] = ()) -> Json:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _answer(required: Json, **optional: Json) -> Json:
    """A later release may add keys."""
    return {"type": "object", "properties": {**required, **optional}, "required": list(required)}


def _taken_by(reader: Callable[[object], Any]) -> Json:
    for sample, schema in _SAMPLES:
        with contextlib.suppress(ValueError):
            reader(sample)
            return schema
    return {}


def _section(fields: wire_reader.Fields, **tag: Json) -> Json:
    properties = {key: _taken_by(reader) for key, (_option, reader, _required) in fields.items()}
    return _closed({**tag, **properties}, [*tag, *(key for key, field in fields.items() if field[2])])


def _impairment() -> Json:
    sections = {
        **{
            path: {"oneOf": [_section(fields, **{tag: {"const": name}}) for name, fields in variants.items()]}
            for path, (tag, variants) in wire_reader.TAGGED.items()
        },
        **{path: _section(fields) for path, fields in wire_reader.PLAIN.items()},
        **{path: _taken_by(reader) for path, reader in wire_reader.SCALARS.items()},
    }
    whole = _closed({})
    for path, schema in sections.items():
        *outer, inner = path.split(".")
        holder = functools.reduce(lambda found, key: found["properties"].setdefault(key, _closed({})), outer, whole)
        holder["properties"][inner] = schema
    return whole


def _options(keys: Iterable[str]) -> Json:
    """An option that is not listed here takes whatever the module's option takes."""
    known: dict[str, Json] = {
        "interface": {"anyOf": [PORT, _list(PORT)]},
        "direction": DIRECTION,
        "uplink": {"type": "string", "enum": [EGRESS, INGRESS]},
        "layer": TEXT,
        "profile": TEXT,
        "match": ref("Match"),
        "exclude": _list(ref("Match")),
        "priority": INTEGER,
        "management": {"type": "string", "enum": [REFUSE, SPARE, IMPAIR]},
        "state": {"type": "string", "enum": [request.REPLACED, request.MERGED, request.OVERRIDDEN]},
        "rules": _list(ref("RuleOptions")),
        "force": FLAG,
        "remove_foreign": FLAG,
    }
    return {key: {**known.get(key, {}), "description": DESCRIPTIONS.get(key, key)} for key in keys if key != "netns"}


def _requests() -> Json:
    item = {"type": ["string", "integer"]}
    expires = {**INTEGER, "minimum": 1, "maximum": request.MAX_EXPIRE_NS}
    return {
        "Impairment": _impairment(),
        "Match": _closed({key: {"anyOf": [item, _list(item)]} for key in vars(EVERYTHING)}),
        "Rule": {
            **_closed({"impairment": ref("Impairment"), **_options(PLACE_KEYS), EXPIRES: expires}),
            "examples": [{"impairment": {"rate": {"bits_per_second": 10_000_000}}}],
        },
        "RuleOptions": _closed(_options(request.RULE_KEYS)),
        "ImpairOptions": {
            **_closed(_options(request.IMPAIR_KEYS)),
            "examples": [{"interface": list(PORTS), "rate": "10mbit", "match": {"port": 5432}}],
        },
        "ClearOptions": _closed(_options(request.CLEAR_KEYS)),
    }


def _answers() -> Json:
    place = {"port": PORT, "interface": TEXT, "direction": DIRECTION, "layer": TEXT, **_CLOCKS}
    scope = {"match": ref("Match"), "exclude": _list(ref("Match"))}
    divergences, applied, rules = _list(ref("Divergence")), _list(ref("AppliedState")), _list(ref("RuleOptions"))
    binding = {"interface": TEXT, "bdf": {"type": ["string", "null"]}, "ifindex": INTEGER}
    kinds = {"type": "string", "enum": [*(kind for kind, _status in KINDS.values()), "not-found"]}
    return {
        "Divergence": _answer(
            {**dict.fromkeys(("interface", "direction", "field", "reason"), TEXT), "requested": {}, "applied": {}}
        ),
        "AppliedState": _answer(
            {**place, "priority": INTEGER, "summary": TEXT, "impairment": ref("Impairment")},
            **scope,
            divergences=divergences,
            expires_in_ns=INTEGER,
            predicted=FLAG,
        ),
        "Outcome": _answer(
            {"changed": FLAG, "applied": applied, "before": rules}, divergences=divergences, warnings=_list(TEXT)
        ),
        "Port": _answer(
            {**binding, "status": {"enum": ["clean", "impaired", "foreign"]}, "applied": applied, "rules": rules},
            divergences=divergences,
            scenarios=_list({"type": "object"}),
        ),
        "Ports": _answer(dict.fromkeys(PORTS, ref("Port"))),
        "PortStats": _answer(
            {
                "interface": TEXT,
                "link": _answer({**dict.fromkeys(LINK_COUNTERS, INTEGER), **_CLOCKS}),
                "rules": _list(_answer({**place, **dict.fromkeys(_RULE_COUNTERS, INTEGER)}, **scope)),
            }
        ),
        "Stats": _answer(dict.fromkeys(PORTS, ref("PortStats"))),
        "Capabilities": _answer({"backend": TEXT, "version": TEXT, "kinds": {}, "distributions": _list(TEXT)}),
        "Problem": _answer({"error": _answer({"kind": kinds, "message": TEXT}, field=TEXT)}),
    }


def components() -> Json:
    return {**_requests(), **_answers()}
