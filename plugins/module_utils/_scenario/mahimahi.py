"""mahimahi's traces: each line is a millisecond at which one full packet may pass.

A rate cannot follow single packets, so they are gathered into bins that end on one. A long gap is a stall.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .._model.errors import TraceError
from .._model.units import DAY, MILLISECOND
from .._model.values import read
from .._tc.stack import BUCKET_MS

FRAME_BYTES = 1514

_BIN_MS, _GAP_MS = 100, 200
# A bin beside a gap lasts at least this long, so that a player that is a little late does not miss it.
_SHORTEST_MS = 20
_LAST_MS = 30 * DAY // MILLISECOND


def _millisecond(line: str) -> int | None:
    word = line.partition("#")[0].strip(" \t\r\n,;\"'").removesuffix(".0")
    if word and not (word.isascii() and word.isdigit() and len(word) < 20):
        raise ValueError("is not a whole number of milliseconds. A mahimahi trace has one on each line.")
    return int(word) if word else None


def _times(source: str, lines: Iterable[tuple[int, str]]) -> Iterator[int]:
    last = 0
    for number, line in lines:
        try:
            time: int | None = int(line)
        except ValueError:
            time = read(f"{source} line {number}", line.strip(), _millisecond)
        if time is None:
            continue
        if not last <= time <= _LAST_MS:
            problem = f"is before {last}. Sort the lines" if time < last else "is over 30 days. Count from 0"
            raise TraceError(f"{source} line {number}: {time} ms {problem}.")
        last = time
        yield time


def _bins(times: Iterable[int]) -> Iterator[tuple[int, int, float]]:
    """The start, the end and the packets of each.

    htb sends as soon as it owes nothing, and fills its bucket in a stall. The bin before each stall makes up for both.
    """
    start = last = count = 0
    for time in times:
        if time - last >= _GAP_MS:
            end = max(last, start + _SHORTEST_MS) if count else start
            if count:
                yield start, end, (count - 0.5) * (end - start) / (end - start + BUCKET_MS)
            start, count = time - _SHORTEST_MS, 0
            yield end, start, 0
        elif time > last and last - start >= _BIN_MS:
            yield start, last, count
            start, count = last, 0
        last = time
        count += 1
    if last > start:
        yield start, last, count


class Mahimahi:
    """`end_ns` is known once the rows have been read."""

    columns = ("rate",)
    is_round_trip = has_bare_loss = False
    warnings: tuple[str, ...] = ()

    def __init__(self, source: str, lines: Iterable[tuple[int, str]]) -> None:
        self._times = _times(source, lines)
        self.end_ns: int | None = None

    def rows(self) -> Iterator[tuple[int, list[float | None]]]:
        for start, end, packets in _bins(self._times):
            self.end_ns = end * MILLISECOND
            yield start * MILLISECOND, [packets * FRAME_BYTES * 8000 / (end - start)]
