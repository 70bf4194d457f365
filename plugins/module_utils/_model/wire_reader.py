"""Reading the wire form of an impairment back into options, which the one validator then checks."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import options, values
from .errors import InputError
from .values import read, read_mapping


def _typed(description: str, kinds: tuple[type, ...], unit: str = "") -> Callable[[object], Any]:
    def reader(value: object) -> Any:
        if not isinstance(value, kinds) or (isinstance(value, bool) and bool not in kinds):
            raise ValueError(f"is not {description}. Give one.")
        return f"{value}{unit}" if unit else value

    return reader


_COUNT = _typed("an integer", (int,))
_NS = _typed("an integer", (int,), "ns")
_PERCENT = _typed("a number", (int, float))
_FLAG = _typed("a boolean", (bool,))
_LIST = _typed("a list", (list,))

# A section's fields, each with its option, its reader and whether it is required.
Fields = Mapping[str, tuple[str, Callable[[object], Any], bool]]


def _chance(name: str) -> Fields:
    return {"percent": (name, _PERCENT, True), "correlation_percent": (f"{name}_correlation", _PERCENT, False)}


_DELAY: Fields = {"delay_ns": ("delay", _NS, True)}
_JITTER: Fields = {
    "jitter_ns": ("jitter", _NS, True),
    "distribution": ("distribution", _typed("text", (str,)), False),
    "keep_order": ("keep_order", _FLAG, False),
}
_GEMODEL: Fields = {
    f"{key}_percent": (f"gemodel.{key}", _PERCENT, key == "p") for key in ("p", "r", "bad_loss", "good_loss")
}
_OUTAGE: Fields = {
    "start_ns": ("drop.window.start", _NS, False),
    "outage_ns": ("drop.window.outage", _NS, True),
    "percent": ("drop.window.percent", _PERCENT, False),
}
_CYCLE: Fields = {"period_ns": ("drop.window.period", _NS, True), "jitter_ns": ("drop.window.jitter", _NS, False)}
TAGGED: dict[str, tuple[str, dict[str, Fields]]] = {
    "latency": ("kind", {"constant": _DELAY, "stochastic": {**_DELAY, **_JITTER}}),
    "loss": ("model", {"random": _chance("loss"), "gilbert-elliott": _GEMODEL}),
    "queue": (
        "unit",
        {
            "packets": {"size": ("queue", _COUNT, True)},
            # The duration comes last and so wins: the size only reports what it came to.
            "time": {"size": ("queue", _COUNT, False), "duration_ns": ("queue", _NS, True)},
        },
    ),
    "drop.window": ("kind", {"single": _OUTAGE, "recurring": {**_OUTAGE, **_CYCLE}}),
}
PLAIN: dict[str, Fields] = {
    "duplicate": _chance("duplicate"),
    "corrupt": _chance("corrupt"),
    "reorder": {**_chance("reorder"), "gap": ("reorder_gap", _COUNT, False)},
    "rate": {
        "bits_per_second": ("rate", _typed("an integer", (int,), "bit"), True),
        "burst_bytes": ("burst", _COUNT, False),
    },
    "limit": {"packets": ("limit", _COUNT, True)},
    "slot": {
        "min_delay_ns": ("slot.min_delay", _NS, True),
        "max_delay_ns": ("slot.max_delay", _NS, False),
        "packets": ("slot.packets", _COUNT, False),
        "bytes": ("slot.bytes", _COUNT, False),
    },
    "drop.quota": {"bytes": ("drop.quota.bytes", _COUNT, True), "percent": ("drop.quota.percent", _PERCENT, False)},
    "drop.flow": {"fields": ("drop.flow.fields", _LIST, False), "one_in": ("drop.flow.one_in", _COUNT, True)},
}
SCALARS = {"seed": _COUNT, "ecn": _FLAG, "drop.nth": _COUNT, "drop.filter": _LIST}


def _fields(name: str, section: object) -> Fields:
    if name in PLAIN:
        read_mapping(name, section, PLAIN[name])
        return PLAIN[name]
    tag, variants = TAGGED[name]
    given = read_mapping(name, section, [tag, *{key: None for fields in variants.values() for key in fields}])
    fields = variants[read(f"{name}.{tag}", given.get(tag, ""), values.choice(*variants))]
    read_mapping(name, section, [tag, *fields])
    return fields


def _options_in(prefix: str, wire: object) -> Iterator[tuple[str, Any]]:
    """Each option by its dotted path. `prefix` is empty, or names the section that holds these sections."""
    paths = (path.removeprefix(prefix) for path in (*TAGGED, *PLAIN, *SCALARS) if path.startswith(prefix))
    known = dict.fromkeys(path.partition(".")[0] for path in paths)
    for written, section in read_mapping(prefix.rstrip(".") or "impairment", wire, known).items():
        name = prefix + written
        if name in SCALARS:
            yield name, read(name, section, SCALARS[name])
        elif name in TAGGED or name in PLAIN:
            for key, (option, reader, required) in _fields(name, section).items():
                if key in section:
                    yield option, read(f"{name}.{key}", section[key], reader)
                elif required:
                    raise InputError(f"{name}.{key} is missing. Give it, or leave {name} out.")
        else:
            yield from _options_in(f"{name}.", section)


def path_of(option: str, wire: Any) -> str:
    """The field of `wire` that gave an option, for an error message. Any other path stays as it is."""
    sections = [
        *PLAIN.items(),
        *((name, fields) for name, (_tag, kinds) in TAGGED.items() for fields in kinds.values()),
    ]
    paths = [f"{name}.{key}" for name, fields in sections for key, field in fields.items() if field[0] == option]
    for path in reversed(paths):
        with contextlib.suppress(LookupError, TypeError):
            functools.reduce(operator.getitem, path.split("."), wire)
            return path
    return option


def from_wire(wire: object) -> dict[str, Any]:
    """Options for `impair`. The cleared impairment `{}` gives a zero delay, which removes a rule."""
    written: dict[str, Any] = {}
    for option, value in _options_in("", wire):
        *outer, inner = option.split(".")
        functools.reduce(lambda mapping, key: mapping.setdefault(key, {}), outer, written)[inner] = value
    given = options.read_options("", written, merging=False)
    return options.spell(options.build("", given, given)) or {"delay": 0}
