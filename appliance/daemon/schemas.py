"""JSON Schemas, made from the model's own tables. They describe; only the model validates."""

from __future__ import annotations

from collections.abc import Iterable

from ...plugins.module_utils._model import request, wire
from ...plugins.module_utils._model.ports import PORTS
from ...plugins.module_utils._model.rule import BOTH, EGRESS, EVERYTHING, INGRESS
from ...plugins.module_utils._model.values import Json
from .backend import LINK_COUNTERS
from .bodies import EXPIRES, SCOPE_KEYS
from .problems import KINDS

TEXT, INTEGER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
PORT = {"type": "string", "enum": list(PORTS)}
DIRECTION = {"type": "string", "enum": [EGRESS, INGRESS, BOTH]}

_CLOCKS = {"monotonic_ns": INTEGER, "wall_clock_ns": INTEGER}
_RULE_COUNTERS = ("tx_bytes", "tx_packets", "dropped", "overlimits", "requeues", "backlog_bytes", "backlog_packets")
_BOUNDS: dict[str, Json] = {
    "number": {"minimum": 0, "maximum": 100},
    "integer": {"minimum": 0},
    "array": {"items": TEXT},
}


def ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _list(item: Json) -> Json:
    return {"type": "array", "items": item}


def _closed(properties: Json, required: Iterable[str] = ()) -> Json:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _answer(required: Json, **optional: Json) -> Json:
    """A later release may add keys."""
    return {"type": "object", "properties": {**required, **optional}, "required": list(required)}


def _variant(section: str, name: str) -> Json:
    fields = {key: field for key, (_option, field) in wire.SECTIONS[section][name].items()}
    tag = {wire.TAGS[section]: {"const": name}} if name else {}
    typed = {key: {"type": field.json_type, **_BOUNDS.get(field.json_type, {})} for key, field in fields.items()}
    inner = {key: _section(path) for key, path in wire.subsections(section).items()}
    return _closed({**tag, **typed, **inner}, [*tag, *(key for key, field in fields.items() if field.required)])


def _section(section: str) -> Json:
    variants = [_variant(section, name) for name in wire.SECTIONS[section]]
    return {"oneOf": variants} if section in wire.TAGS else variants[0]


def _option(key: str) -> Json:
    """One with no type takes whatever the module's option takes."""
    nested: dict[str, Json] = {
        "interface": {"anyOf": [PORT, _list(PORT)]},
        "match": ref("Match"),
        "exclude": _list(ref("Match")),
        "rules": _list(ref("RuleOptions")),
    }
    setting = request.SETTINGS.get(key)
    if key in nested or not (setting and setting.json_type):
        return nested.get(key, {})
    return {"type": setting.json_type, **({"enum": list(setting.choices)} if setting.choices else {})}


def _options(keys: Iterable[str]) -> Json:
    return {key: {**_option(key), "description": request.describe(key)} for key in keys if key != "netns"}


def _requests() -> Json:
    item = {"type": ["string", "integer"]}
    expires = {**INTEGER, "minimum": 1, "maximum": request.MAX_EXPIRE_NS}
    return {
        "Impairment": _section(""),
        "Match": _closed({key: {"anyOf": [item, _list(item)]} for key in vars(EVERYTHING)}),
        "Rule": {
            **_closed({"impairment": ref("Impairment"), **_options(SCOPE_KEYS), EXPIRES: expires}),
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
    key = {"port": PORT, "interface": TEXT, "direction": DIRECTION, "layer": TEXT, **_CLOCKS}
    scope = {"match": ref("Match"), "exclude": _list(ref("Match"))}
    divergences, applied, rules = _list(ref("Divergence")), _list(ref("AppliedState")), _list(ref("RuleOptions"))
    binding = {"interface": TEXT, "bdf": {"type": ["string", "null"]}, "ifindex": INTEGER}
    kinds = {"type": "string", "enum": [*(kind for kind, _status in KINDS.values()), "not-found"]}
    return {
        "Divergence": _answer(
            {**dict.fromkeys(("interface", "direction", "field", "reason"), TEXT), "requested": {}, "applied": {}}
        ),
        "AppliedState": _answer(
            {**key, "priority": INTEGER, "summary": TEXT, "impairment": ref("Impairment")},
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
                "rules": _list(_answer({**key, **dict.fromkeys(_RULE_COUNTERS, INTEGER)}, **scope)),
            }
        ),
        "Stats": _answer(dict.fromkeys(PORTS, ref("PortStats"))),
        "Capabilities": _answer({"backend": TEXT, "version": TEXT, "kinds": {}, "distributions": _list(TEXT)}),
        "Problem": _answer({"error": _answer({"kind": kinds, "message": TEXT}, field=TEXT)}),
    }


def components() -> Json:
    return {**_requests(), **_answers()}
