"""From a trace file to the rows of a timeline."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from typing import IO, Any, Union

from .._model import units
from .._model.errors import TraceError
from .._model.impairment import MAX_PACKETS, Impairment, Queue
from .._store.timeline import COLUMNS, Row
from .._tc import sizing
from . import csv_header
from .csv_trace import CsvTrace
from .mahimahi import FRAME_BYTES, Mahimahi

MAX_ROWS = 3_000_000

Trace = Union[CsvTrace, Mahimahi]

_LONGEST_LINE = 1 << 16
_MOST_TITLE_LINES = 200
_ONE_NUMBER = re.compile(r"[\s\"']*[0-9]+(\.0)?[\s,;\"']*")
# A stall has the rate before it, by which its queue is sized. The first has none before it.
_FIRST_STALL_BPS = 1_000_000


def recognise(source: str, file: IO[str]) -> Trace:
    """Lines of words above the header, or above the first number, are a title."""
    lines = iter(functools.partial(file.readline, _LONGEST_LINE), "")
    for number, line in enumerate(itertools.islice(lines, _MOST_TITLE_LINES), 1):
        if "\0" in line:
            raise TraceError(f"{source} is not UTF-8 text. Unpack it, or save it as CSV in UTF-8.")
        if _ONE_NUMBER.fullmatch(line):
            return Mahimahi(source, enumerate(itertools.chain([line], lines), number))
        header = csv_header.header_in(f"{source} line {number}", line)
        if header:
            return CsvTrace(source, header, number, lines)
        kind, unit = csv_header.kind_and_unit(line) or (csv_header.TIME, "")
        if kind != csv_header.TIME and not re.search(r"\w\s+\w", unit):
            break
    raise TraceError(
        f"{source} is neither a mahimahi trace nor CSV with a header that names a time column and one of delay, rtt, "
        "jitter, loss and rate. Start it like `time (s),delay (ms),rate (mbit/s)`."
    )


class Survey:
    """Turns a trace into rows, and meanwhile learns what has to be known of all of them."""

    def __init__(self, source: str, trace: Trace, given: Mapping[str, Any]) -> None:
        self._source = source
        self._trace = trace
        self._current: list[float] = [given.get(name, 0) for name in COLUMNS]
        self._positions = [COLUMNS.index(name) for name in trace.columns]
        self._empty = set(trace.columns)
        self.lowest: dict[str, Any] = {}
        self.highest: dict[str, Any] = {}
        self.last_times = (0, 0)
        self.count = self.repeats = self.longest_stall_ns = 0
        self.stalls = False
        self._bit_ns = self._stalled_ns = 0

    def _every_row(self) -> Iterator[Row]:
        """A cell without a value keeps the one above it."""
        current, stalled, rate_bps = self._current, False, int(self._current[3])
        for at_ns, values in self._trace.rows():
            if self._empty:
                self._empty -= {name for name, value in zip(self._trace.columns, values) if value is not None}
            for position, value in zip(self._positions, values):
                if value is not None:
                    current[position] = value
                    if position == 3:
                        stalled = value < units.MIN_RATE_BPS
                        rate_bps = (rate_bps or _FIRST_STALL_BPS) if stalled else 8 * round(value / 8 + 0.01)
            yield at_ns, round(current[0]), round(current[1]), current[2], rate_bps, 0, stalled

    def _distinct_rows(self) -> Iterator[Row]:
        """Of rows with one time, the last counts."""
        rows = self._every_row()
        held = next(rows, None)
        if not held:
            raise TraceError(f"{self._source} has no rows, or none after time 0. Give it some.")
        for row in rows:
            if row[0] == held[0]:
                self.repeats += 1
            else:
                lasts_ns = row[0] - held[0]
                self._stalled_ns = self._stalled_ns + lasts_ns if held[6] else 0
                self.longest_stall_ns = max(self.longest_stall_ns, self._stalled_ns)
                self._bit_ns += 0 if held[6] else held[4] * lasts_ns
                self.last_times = (held[0], row[0])
                yield held
            held = row
        if len(self._empty) == len(self._positions):
            raise TraceError(f"{self._source} has times and no values. Fill in its {self._trace.columns[0]}.")
        yield held

    def rows(self) -> Iterator[Row]:
        rows = self._distinct_rows()
        while batch := list(itertools.islice(rows, 4096)):
            self.count += len(batch)
            if self.count > MAX_ROWS:
                raise TraceError(f"{self._source} has more than {MAX_ROWS} steps. Shorten it, or thin it out.")
            _times, *columns, _bases, stalls = zip(*batch)
            self.stalls = self.stalls or any(stalls)
            for name, values in zip(COLUMNS, columns):
                # A rate of zero is no limit, and so not a low one.
                least = min(filter(None, values), default=units.MAX_RATE_BPS) if name == "rate" else min(values)
                self.lowest[name] = min(least, self.lowest.get(name, least))
                self.highest[name] = max(self.highest.get(name, 0), *values)
            yield from batch

    def queue(self) -> Queue:
        """One size throughout: that of the highest rate, or what arrives at the mean rate in the longest stall."""
        fastest = Impairment(delay_ns=self.highest["delay"], rate_bps=self.highest["rate"])
        mean_bps = self._bit_ns // max(self.last_times[1], 1)
        stalled = sizing.ceil_div(mean_bps * self.longest_stall_ns, 8 * FRAME_BYTES * units.SECOND)
        return Queue(min(max(sizing.queue_size(fastest, FRAME_BYTES)[1], stalled), MAX_PACKETS))

    def warnings(self, stated: Collection[str]) -> Iterator[str]:
        if self.repeats:
            yield f"{self._source}: {self.repeats} rows have the time of the row after them, which replaces them."
        if self._trace.has_bare_loss and 0 < self.highest["loss"] < 1:
            yield f"{self._source}: loss has no unit and is read as percent. If that is right, call it `loss (%)`."
        for name in self._trace.columns:
            if name in self._empty:
                yield f"{self._source}: the column for {name} has no values."
            elif name in stated:
                yield f"{self._source} has a column for {name}, so the option holds only until that has a value."
