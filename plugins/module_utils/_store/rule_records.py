"""The record of one rule: JSON with explicit keys, in which options and matches are written as a user would.

Anyone with CAP_NET_ADMIN can write one, so it is read as input. What is wrong raises InputError, ValueError or
TypeError, and a key that this release does not know raises UnknownKeyError.
"""

from __future__ import annotations

import binascii
from array import array
from collections.abc import Mapping

from .._model import match, options, values
from .._model.rule import (
    DEFAULT_LAYER,
    EVERYTHING,
    MANAGEMENT,
    REFUSE,
    Pending,
    Resources,
    Rule,
    RuleKey,
    Scenario,
    Table,
)
from .._model.values import Json
from .._tc.objects import BFIFO, NETEM, PLUG, TBF

KEYS = (
    *("match", "layer", "options", "exclude", "priority", "management", "deadline_ns", "earlier"),
    *("scenario", "pending", "unrestored", "tables", "filters", "window_origin_ns"),
)

_NUMBER = values.integer(-(2**63), 2**63)
_MANAGEMENT = values.choice(*MANAGEMENT)
_STEPPED_KIND = values.choice(TBF, NETEM, PLUG, BFIFO)


def encode_bytes(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def encode_table(table: Table) -> Json:
    return {**vars(table), "entries": encode_bytes(array("h", table.entries).tobytes())}


def decode_table(stored: object) -> Table:
    given = values.read_mapping("table", stored, vars(Table("", 0)))
    entries = array("h", binascii.a2b_base64(given["entries"]))
    return Table(values.text(given["name"]), _NUMBER(given["id"]), entries, _NUMBER(given["written_entries"]))


def encode(rule: Rule) -> Json:
    """Leaves out what is at its default. Tables are large and shared, so it has only their ids."""
    pending, resources = rule.pending, rule.resources
    stored = {
        "match": rule.key.match != EVERYTHING and match.format_match(rule.key.match),
        "layer": rule.key.layer != DEFAULT_LAYER and rule.key.layer,
        "options": options.formatted(rule.impairment),
        "exclude": [match.format_match(item) for item in rule.exclude],
        "priority": rule.priority,
        "management": rule.management != REFUSE and rule.management,
        "deadline_ns": rule.deadline_ns,
        "earlier": rule.earlier and encode(rule.earlier),
        "scenario": rule.scenario and rule.scenario._asdict(),
        "pending": pending and {**pending._asdict(), "earlier": pending.earlier and encode(pending.earlier)},
        "unrestored": rule.unrestored,
        "tables": [table.id for table in resources.tables],
        "filters": {text: encode_bytes(code) for text, code in resources.filters},
        "window_origin_ns": resources.window_origin_ns,
    }
    return {key: value for key, value in stored.items() if value}


def _scenario(stored: object) -> Scenario:
    given = values.read_mapping("scenario", stored, Scenario._fields)
    shape = tuple(map(_STEPPED_KIND, given["shape"]))
    return Scenario(
        _NUMBER(given["token"]), values.text(given["digest"]), _NUMBER(given["start_ns"]), shape, bool(given["stalled"])
    )


def _pending(stored: object, direction: str, tables: Mapping[int, Table]) -> Pending:
    given = values.read_mapping("pending", stored, Pending._fields)
    earlier = decode(given["earlier"], direction, tables) if given["earlier"] else None
    return Pending(values.text(given["name"]), _NUMBER(given["deadline_ns"]), _NUMBER(given["size"]), earlier)


def _code(text: str) -> bytes:
    code = binascii.a2b_base64(text)
    if not code or len(code) % 8:
        raise ValueError("is no program")
    return code


def decode(stored: object, direction: str, tables: Mapping[int, Table]) -> Rule:
    given = values.present("", stored, KEYS)
    scope = match.read_match("match", given["match"], []) if "match" in given else EVERYTHING
    return Rule(
        RuleKey(direction, scope or EVERYTHING, values.text(given.get("layer", DEFAULT_LAYER))),
        options.parsed(given.get("options", {})),
        match.read_exclude("exclude", given["exclude"], []) if "exclude" in given else (),
        _NUMBER(given.get("priority", 0)),
        _MANAGEMENT(given.get("management", REFUSE)),
        _NUMBER(given["deadline_ns"]) if "deadline_ns" in given else None,
        decode(given["earlier"], direction, tables) if "earlier" in given else None,
        _scenario(given["scenario"]) if "scenario" in given else None,
        _pending(given["pending"], direction, tables) if "pending" in given else None,
        str(given.get("unrestored", "")),
        Resources(
            tuple(tables[number] for number in given.get("tables", ())),
            tuple((text, _code(code)) for text, code in dict(given.get("filters", {})).items()),
            _NUMBER(given["window_origin_ns"]) if "window_origin_ns" in given else None,
        ),
    )
