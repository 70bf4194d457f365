"""What the header of a CSV trace says: which column is what, and in which unit."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from .._model import units
from .._model.errors import InputError, TraceError
from .._model.values import read

TIME, RTT = "time", "rtt"

_NAMES = {
    TIME: "time[ _-]?stamp|time|elapsed|offset|(?:at|ts?)(?![a-z])|(?=(?:s|secs?|seconds|ms|milliseconds)$)",
    "delay": "delay|latency|owd",
    RTT: "rtt|round[ _-]?trip(?:[ _-]?time)?",
    "jitter": "jitter",
    "loss": "loss(?:[ _-]?rate)?",
    "rate": "(?:bit|data)?[ _-]?rate|bandwidth|throughput|capacity|bw",
}
_QUALIFIERS = "packet|link|one[ _-]?way|elapsed|relative|unix|epoch|(?:down|up)(?:link|load)?|dl|ul"
_TITLES = {
    kind: re.compile(rf"(?:(?:{_QUALIFIERS})[ _-]*)*(?:{names})[\s_(\[,/:-]*(?:in[ _])?(.*?)[)\]\s]*", re.IGNORECASE)
    for kind, names in _NAMES.items()
}
_ANY_TIME = units.duration(10**30)


def _per_rate_unit(unit: str) -> float:
    amount = 1 if unit[:1].lower() in "kmgt" else 1000
    return units.rate(f"{amount}{re.sub('[ _](?:per[ _])?s$', '/s', unit)}") / amount


# From the spelling of a unit to its size in nanoseconds, percent or bits a second.
SCALES: Mapping[str, Callable[[str], float]] = {
    **dict.fromkeys((TIME, "delay", RTT, "jitter"), lambda unit: _ANY_TIME(f"1{unit}")),
    "loss": lambda unit: units.percent("1" if unit.lower() in ("pct", "perc") else f"1{unit}"),
    "rate": _per_rate_unit,
}


class Column(NamedTuple):
    """`scale` is that of the header's unit, if it has one."""

    position: int
    title: str
    scale: float | None


class Header(NamedTuple):
    delimiter: str
    width: int
    columns: Mapping[str, Column]
    ignored: Sequence[str]


def kind_and_unit(title: str) -> tuple[str, str] | None:
    plain = unicodedata.normalize("NFKC", title[:100]).strip(" \t\r\n#\"'")
    matches = ((kind, pattern.fullmatch(plain)) for kind, pattern in _TITLES.items())
    return next(((kind, found[1]) for kind, found in matches if found), None)


def _column(where: str, kind: str, candidates: Sequence[tuple[int, str, str]]) -> Column:
    """Beside `delay_ms`, a column such as `delay_spread` is some other figure."""
    valid, refusals = [], []
    for position, title, unit in candidates:
        try:
            valid.append(Column(position, title, read(f"{where}, {title!r}", unit, SCALES[kind]) if unit else None))
        except InputError as refusal:
            refusals.append(refusal)
    if not valid:
        raise refusals[0]
    if len(valid) > 1:
        raise TraceError(
            f"{where}: {valid[0].title!r} and {valid[1].title!r} both give the {kind}. Rename or remove one."
        )
    return valid[0]


def _candidates(titles: Sequence[str]) -> dict[str, list[tuple[int, str, str]]]:
    found: dict[str, list[tuple[int, str, str]]] = {}
    for position, title in enumerate(titles):
        named = kind_and_unit(title)
        if named:
            found.setdefault(named[0], []).append((position, title, named[1]))
    return found


def header_in(where: str, line: str) -> Header | None:
    """None unless the line names a time and one other column that we know."""
    for delimiter in ";\t,| ":
        titles = [
            title.strip()
            for title in next(csv.reader([line.lstrip("# ")], delimiter=delimiter, skipinitialspace=True), [])
        ]
        found = _candidates(titles)
        # A sentence above the header can have such words too.
        if TIME in found and len(found) > 1 and (delimiter != " " or len(found) == len(list(filter(None, titles)))):
            columns = {kind: _column(where, kind, candidates) for kind, candidates in found.items()}
            if RTT in columns and "delay" in columns:
                raise TraceError(f"{where}: there is a delay and a round trip. Rename or remove one of the two.")
            used = {column.position for column in columns.values()}
            ignored = [title for position, title in enumerate(titles) if title and position not in used]
            return Header(delimiter, len(titles), columns, ignored)
    return None
