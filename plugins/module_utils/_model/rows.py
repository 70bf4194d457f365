"""What a row of the table of options says, and how any option is read and written back by its row."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from . import units, values
from .errors import InputError


class Wire(NamedTuple):
    """One field of the wire form. `unit` turns its number into what a user would write.

    It stands in these `variants` of its section, or in all. A `sparse` one is left out while it is at its default.
    `attribute` names the part of the option's value that it holds, if not the whole.
    """

    path: str
    json_type: str = "integer"
    unit: str = ""
    variants: tuple[str, ...] = ()
    required: bool = False
    sparse: bool = False
    attribute: str = ""


class Scalar(NamedTuple):
    """A type of value: its reader, and what writes a clean value back."""

    read: Callable[[object], Any]
    format: Callable[[Any], Any] = lambda value: value


class Group(NamedTuple):
    """A value that is a mapping of options. `build` gets its path and their clean values, by field."""

    rows: Mapping[str, Option]
    build: Callable[[str, dict[str, Any]], Any]
    cleared: Any = None


class Option(NamedTuple):
    """One option. `field` is the attribute that holds its clean value.

    It does nothing without one of the options or tags that it `needs`. Within a group, one with an `example` must be
    given, and one that `shows_zero` is written back even then.
    """

    field: str
    value: Scalar | Group
    wire: tuple[Wire, ...] = ()
    help: str = ""
    tags: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    example: str = ""
    shows_zero: bool = False

    def read(self, path: str, written: object) -> Any:
        group = self.value
        if isinstance(group, Scalar):
            return values.read(path, written, group.read)
        if values.is_cleared(written):
            return group.cleared
        given = values.present(path, written, group.rows)
        for name, row in group.rows.items():
            if row.example and name not in given:
                message = f"{path}: {name} is missing. Give it, such as `{name}: {row.example}`."
                raise InputError(message, f"{path}.{name}")
        rows = group.rows
        return group.build(path, {rows[name].field: rows[name].read(f"{path}.{name}", given[name]) for name in given})

    def format(self, value: Any) -> Any:
        if isinstance(self.value, Scalar):
            return self.value.format(value)
        parts = ((name, row, getattr(value, row.field)) for name, row in self.value.rows.items())
        return {name: row.format(part) for name, row, part in parts if part or row.shows_zero}


PERCENT = Scalar(units.percent, units.format_percent)
FLAG = Scalar(values.flag)


def duration(most_ns: int, bare_ns: int = 0) -> Scalar:
    return Scalar(units.duration(most_ns, bare_ns), units.format_duration)


def count(most: int) -> Scalar:
    return Scalar(values.integer(0, most))


def wire(path: str, *variants: str, json_type: str = "integer", unit: str = "", **more: Any) -> tuple[Wire, ...]:
    """Describes a field of the wire form, whose name gives the type of a time or a percentage."""
    json_type, unit = "number" if path.endswith("percent") else json_type, "ns" if path.endswith("_ns") else unit
    return (Wire(path, json_type, unit, variants, **more),)
