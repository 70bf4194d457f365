"""The wire form of an impairment: integers with their unit in the key, in sections that can have tagged variants."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from . import options, values
from .errors import InputError, about
from .impairment import NO_IMPAIRMENT, Impairment, Queue
from .rows import Group, Option, Wire

# The key that names the variant, in each section that has several.
TAGS = {"latency": "kind", "loss": "model", "queue": "unit", "drop.window": "kind"}

_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    "integer": ("an integer", (int,)),
    "number": ("a number", (int, float)),
    "boolean": ("a boolean", (bool,)),
    "string": ("text", (str,)),
    "array": ("a list", (list,)),
}

# The fields of one variant by key, each with the path of its option.
Fields = dict[str, tuple[str, Wire]]


def _sections() -> dict[str, dict[str, Fields]]:
    found: dict[str, dict[str, Fields]] = {}
    for option, row in options.leaves():
        for field in row.wire:
            section, _dot, key = field.path.rpartition(".")
            for variant in field.variants or [""]:
                found.setdefault(section, {}).setdefault(variant, {})[key] = option, field
    return found


# By section and variant. The outermost section and the only variant have the name "".
SECTIONS = _sections()


def subsections(section: str) -> dict[str, str]:
    """Returns the sections directly inside one, by their key there."""
    return {name.rpartition(".")[2]: name for name in SECTIONS if name and name.rpartition(".")[0] == section}


def _nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for path, value in flat.items():
        *outer, inner = path.split(".")
        functools.reduce(lambda mapping, key: mapping.setdefault(key, {}), outer, nested)[inner] = value
    return nested


def _values(rows: Mapping[str, Option], holder: Any, defaults: Any = None) -> Iterator[tuple[str, Any, bool]]:
    """Yields the path and the value of each field, and whether it is in use."""
    for row in rows.values():
        value = getattr(holder, row.field)
        if isinstance(row.value, Group) and value:
            yield from _values(row.value.rows, value)
        for field in row.wire:
            part = getattr(value, field.attribute) if field.attribute and value else value
            in_use = part != getattr(defaults, row.field) if defaults and not field.attribute else bool(part)
            yield field.path, list(part) if isinstance(part, tuple) else part, in_use


def to_wire(impairment: Impairment, burst_bytes: int, queue_packets: int) -> dict[str, Any]:
    """Writes an impairment with the burst and the queue that are in force, whether given or sized by us."""
    queue = Queue(queue_packets, impairment.queue.duration_ns if impairment.queue else 0)
    sized = replace(impairment, burst_bytes=burst_bytes, queue=queue) if impairment.rate_bps else impairment
    found = list(_values(options.OPTIONS, sized, NO_IMPAIRMENT))
    held, used = {path: value for path, value, _in_use in found}, {path for path, _value, in_use in found if in_use}
    flat = {}
    for section, variants in SECTIONS.items():
        keys = {path.rpartition(".")[2] for path in used if path.rpartition(".")[0] == section}
        if keys:
            variant = next(name for name, fields in variants.items() if keys <= fields.keys())
            flat.update({f"{section}.{TAGS[section]}": variant} if variant else {})
            shown = (field for key, (_option, field) in variants[variant].items() if key in keys or not field.sparse)
            flat.update({field.path: held[field.path] for field in shown})
    return _nest(flat)


def _typed(field: Wire, value: object) -> object:
    description, types = _TYPES[field.json_type]
    if not isinstance(value, types) or (isinstance(value, bool) and bool not in types):
        raise ValueError(f"is not {description}. Give one.")
    return f"{value}{field.unit}" if field.unit else value


def _read_section(path: str, section: str, written: object) -> Iterator[tuple[str, Any, Any, Any]]:
    """Yields each option with the path and the value of its field, and the value as a user would write it."""
    variants, inner, tag = SECTIONS[section], subsections(section), [TAGS[section]] if section in TAGS else []
    given = values.read_mapping(path, written, [*tag, *{key: 0 for one in variants.values() for key in one}, *inner])
    variant = values.read(f"{path}.{tag[0]}", given.get(tag[0], ""), values.choice(*variants)) if tag else ""
    values.read_mapping(path, given, [*tag, *variants[variant], *inner])
    for key, (option, field) in variants[variant].items():
        if key in given:
            typed = values.read(f"{path}.{key}", given[key], functools.partial(_typed, field))
            yield option, f"{path}.{key}", given[key], typed
        elif field.required:
            raise about(f"{path}.{key}", f" is missing. Give it, or leave {section} out.")
    for key in (key for key in inner if key in given):
        yield from _read_section(f"{path}.{key}", inner[key], given[key])


def from_wire(impairment: object) -> dict[str, Any]:
    """Turns the wire form into options, which the one validator has checked. `{}` gives a zero delay."""
    found = {option: field for option, *field in _read_section("impairment", "", impairment)}
    try:
        given = options.read_options(
            "", _nest({option: value for option, (_path, _raw, value) in found.items()}), merging=False
        )
        return options.formatted(options.build("", given, given)) or {"delay": 0}
    except InputError as error:
        # The validator names options, and the caller wrote fields.
        path, raw, typed = found.get(error.option or "", (f"impairment.{error.option}", error.value, None))
        message, value = str(error), error.value if raw is typed else raw
        rest = message.removeprefix(error.option or "")
        raise InputError(f"{path}{rest}" if rest != message else f"{path}: {message}", path, value) from None
