"""Reading the wire form of an impairment back into options, which the one validator then checks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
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
_TAGGED: dict[str, tuple[str, dict[str, Fields]]] = {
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
}
_PLAIN: dict[str, Fields] = {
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
}
_SCALARS = {"seed": _COUNT, "ecn": _FLAG}


def _fields(name: str, section: object) -> Fields:
    if name in _PLAIN:
        read_mapping(name, section, _PLAIN[name])
        return _PLAIN[name]
    tag, variants = _TAGGED[name]
    given = read_mapping(name, section, [tag, *{key: None for fields in variants.values() for key in fields}])
    fields = variants[read(f"{name}.{tag}", given.get(tag, ""), values.choice(*variants))]
    read_mapping(name, section, [tag, *fields])
    return fields


def from_wire(wire: object) -> dict[str, Any]:
    """Options for `impair`. The cleared impairment `{}` gives a zero delay, which removes a rule."""
    written: dict[str, Any] = {}
    for name, section in read_mapping("impairment", wire, [*_TAGGED, *_PLAIN, *_SCALARS]).items():
        if name in _SCALARS:
            written[name] = read(name, section, _SCALARS[name])
            continue
        for key, (option, reader, required) in _fields(name, section).items():
            if key in section:
                outer, _dot, inner = option.rpartition(".")
                (written.setdefault(outer, {}) if outer else written)[inner] = read(
                    f"{name}.{key}", section[key], reader
                )
            elif required:
                raise InputError(f"{name}.{key} is missing. Give it, or leave {name} out.")
    given = options.read_options("", written, merging=False)
    return options.spell(options.build("", given, given)) or {"delay": 0}
