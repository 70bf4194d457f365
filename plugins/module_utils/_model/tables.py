"""Delay distribution tables: the built-in ones, the operator's text format, and the id that names one.

A table is an inverse distribution function. netem picks an entry at random and adds entry / 8192 x jitter.
"""

from __future__ import annotations

import functools
import math
import re
import statistics
import zlib
from array import array
from collections.abc import Iterator, Sequence

from .errors import about
from .impairment import DISTRIBUTIONS
from .rule import Table

SCALE = 8192
KERNEL_MAX_ENTRIES = 16384

_ENTRIES = 4096
_CONTENT_BITS = 20
_LOWEST, _HIGHEST = -32768, 32767


def _pareto() -> list[int]:
    """Shape 3, moved to mean zero and scaled to deviation one before its tail is clamped."""
    return [round(min(_HIGHEST, ((1 - k / _ENTRIES) ** (-1 / 3) - 1.5) * 4 / 3 * SCALE)) for k in range(_ENTRIES)]


def _normal() -> list[int]:
    """Unclamped quantiles, taken down to a grid of 0.00005, which makes the table equal to the one tc uses."""
    quantile = statistics.NormalDist().inv_cdf
    step = 0.00005
    return [round(math.floor(quantile((4 * k + 0.5) / (4 * _ENTRIES)) / step) * step * SCALE) for k in range(_ENTRIES)]


def _paretonormal() -> list[int]:
    normal, pareto = _normal(), _pareto()
    return [int((normal[k] + 3 * pareto[k]) / 4) for k in range(_ENTRIES)]


@functools.cache
def built_in(name: str) -> Table:
    raw = {"normal": _normal, "pareto": _pareto, "paretonormal": _paretonormal}[name]()
    return Table(name, DISTRIBUTIONS[name], array("h", (max(_LOWEST, min(_HIGHEST, entry)) for entry in raw)), _ENTRIES)


def _name_part(name: str) -> int:
    return zlib.crc32(name.encode()) % 4095 + 1


def is_named(table_id: int, name: str) -> bool:
    """Whether an id belongs to this name. It hashes the name and the entries apart, and so survives an edit."""
    return table_id >> _CONTENT_BITS == _name_part(name)


def _is_title(cells: Sequence[str]) -> bool:
    """Whether a line is words. One that is mostly numbers is a row with a bad first cell, and must not be skipped."""
    numeric = [any(map(str.isdigit, cell)) for cell in cells]
    return not numeric[0] and 2 * sum(numeric) <= len(cells)


def _numbers(source: str, text: str) -> Iterator[int]:
    started = False
    for position, line in enumerate(text.splitlines(), 1):
        cells = [cell.strip(",\"'") for cell in re.split(r"[\s;]+", line.partition("#")[0])]
        cells = [part for cell in cells for part in (cell.split(",") if cell.count(",") > 1 else [cell]) if part]
        if not started and cells and _is_title(cells):
            continue
        for cell in cells:
            found = re.fullmatch(r"([+-]?[0-9]{1,9})(?:\.0)?", cell)
            if not found or not _LOWEST <= int(found[1]) <= _HIGHEST:
                raise about(
                    "distribution",
                    f": {source} line {position}: {cell[:40]!r} is not a whole number from {_LOWEST} to "
                    f"{_HIGHEST}. Write numbers with spaces between them, and start other lines with #.",
                    cell,
                )
            started = True
            yield int(found[1])


def parse(name: str, source: str, text: str) -> Table:
    """Reads an operator's table, past any title. One that is too long for the kernel keeps even quantiles."""
    written = list(_numbers(source, text))
    if not written:
        raise about("distribution", f": {source} holds no numbers. Write whole numbers with spaces between them.", name)
    kept = written
    if len(written) > KERNEL_MAX_ENTRIES:
        written.sort()
        kept = [written[(2 * k + 1) * len(written) // (2 * KERNEL_MAX_ENTRIES)] for k in range(KERNEL_MAX_ENTRIES)]
    entries = array("h", kept)
    content = zlib.crc32(entries.tobytes()) % (1 << _CONTENT_BITS)
    return Table(name, _name_part(name) << _CONTENT_BITS | content, entries, len(written))
