"""The rows of a CSV trace. A million of them must take seconds, so plain numbers bypass the readers of options."""

from __future__ import annotations

import csv
import functools
import re
from collections.abc import Iterable, Iterator, Sequence

from .._model import options, units
from .._model.errors import TraceError
from .._model.values import read
from . import timestamps
from .csv_header import RTT, SCALES, TIME, Column, Header

_QUANTITY = re.compile(r"\+?([0-9]{0,20})(?:([.,])([0-9]{0,30}))?([eE][+-]?[0-9]{1,2})?\s*([^0-9.,:]{0,20})")
_CLOCK = re.compile(r"([0-9]{1,3}):([0-5][0-9]):([0-5][0-9](?:[.,][0-9]{1,9})?)")
_GROUPING_SPACE = re.compile(r"(?<=[0-9])\s(?=[0-9]{3}(?![0-9]))")
# Not a spreadsheet's error, such as #REF!.
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]?\s*$)")
_NO_VALUE = frozenset(("", "-", "na", "n/a", "#n/a", "nan", "null", "none"))
# As in the options, a bare delay is milliseconds and a bare loss is percent.
_BARE = {"delay": units.MILLISECOND, RTT: units.MILLISECOND, "jitter": units.MILLISECOND, "loss": 1}
_MOST = {TIME: 1e19, "delay": units.DAY, RTT: units.DAY, "jitter": 2**31 - 1, "loss": 100, "rate": units.MAX_RATE_BPS}
_EXAMPLES = {TIME: "time (s)", "rate": "rate (kbit/s)"}


class _Notation:
    """Tells 1,500 and 1.500 by the decimal mark that the file has shown. Beside semicolons neither is assumed."""

    def __init__(self, delimiter: str) -> None:
        self.mark = "" if delimiter == ";" else "."

    def number(self, whole: str, mark: str, fraction: str, exponent: str) -> float:
        could_group = len(fraction) == 3 and 0 < len(whole) <= 3 and whole[0] != "0"
        if could_group and mark != self.mark:
            raise ValueError(f"is ambiguous. Write {whole}{fraction} or {whole}{mark}{fraction}0.")
        self.mark = mark or self.mark
        return float(f"{whole}.{fraction}{exponent}")


class _Cells:
    """Reads one column."""

    def __init__(self, kind: str, column: Column, notation: _Notation) -> None:
        self.position = column.position
        self.title = column.title
        self.kind = kind
        self.has_unit = bool(column.scale)
        self._bare = column.scale or _BARE.get(kind)
        self._most = _MOST[kind]
        self._scale = functools.lru_cache(maxsize=64)(SCALES[kind])
        self._notation = notation

    def _moment(self, cell: str) -> float | None:
        clock = _CLOCK.fullmatch(cell)
        if clock:
            return (3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))) * units.SECOND
        moment = timestamps.parse(cell)
        return moment and moment[0]

    def _with_unit(self, cell: str) -> float | None:
        found = _QUANTITY.fullmatch(_GROUPING_SPACE.sub("", cell))
        if found and (found[1] or found[3]):
            whole, mark, fraction, exponent, unit = found.groups("")
            number, scale = (
                self._notation.number(whole, mark, fraction, exponent),
                self._scale(unit) if unit else self._bare,
            )
            self.has_unit = self.has_unit or bool(unit)
            if number and not scale:
                raise ValueError(f"needs a unit. Put it in the header, such as `{_EXAMPLES[self.kind]}`.")
            return number * (scale or 0)
        if self.kind != TIME:
            return None if cell.lower() in _NO_VALUE else self._as_option(cell)
        moment = self._moment(cell)
        if moment is None:
            raise ValueError("is not a time. Write it like 1.5s, 00:01:30 or 2030-01-31 12:00:00.")
        return moment

    def _as_option(self, cell: str) -> float:
        if self.kind in ("loss", "rate"):
            return units.percent(cell) if self.kind == "loss" else units.rate(cell)
        return units.duration(int(self._most))(cell)

    def value(self, cell: str) -> float | None:
        try:
            amount = float(cell) * self._bare if self._bare and self._notation.mark == "." else -1.0
        except ValueError:
            amount = -1.0
        if 0 <= amount <= self._most:
            return amount
        scaled = self._with_unit(cell.strip())
        if scaled and scaled > self._most:
            limit = options.OPTIONS.get(self.kind, options.OPTIONS["delay"]).format(int(self._most))
            raise ValueError(f"is too large. Check its unit, and give at most {limit}.")
        return scaled


class CsvTrace:
    """`columns` are named as options. A round trip is halved into a delay."""

    end_ns: int | None = None

    def __init__(self, source: str, header: Header, header_line: int, lines: Iterable[str]) -> None:
        self._source = source
        self._header = header
        self._header_line = header_line
        self._reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
        notation = _Notation(header.delimiter)
        kinds = [kind for kind in header.columns if kind != TIME]
        self._cells = [_Cells(kind, header.columns[kind], notation) for kind in (TIME, *kinds)]
        self._halved = kinds.index(RTT) if RTT in kinds else None
        self._needed = max(cells.position for cells in self._cells) + 1
        self.columns = tuple("delay" if kind == RTT else kind for kind in kinds)
        self.is_round_trip = RTT in kinds
        ignored = ", ".join(repr(title[:40]) for title in header.ignored[:20])
        self.warnings = (f"{source}: these columns are not used: {ignored}.",) if ignored else ()

    @property
    def has_bare_loss(self) -> bool:
        """Whether its losses could be fractions."""
        return any(cells.kind == "loss" and not cells.has_unit for cells in self._cells)

    @property
    def _where(self) -> str:
        return f"{self._source} line {self._header_line + self._reader.line_num}"

    def _carefully(self, row: Sequence[str]) -> list[float | None] | None:
        """None for a row that says nothing."""
        if not "".join(row).strip() or _COMMENT.match(row[0]):
            return None
        if len(row) < self._needed or "".join(row[self._header.width :]).strip():
            raise TraceError(
                f"{self._where} has {len(row)} cells, and the header {self._header.width}. "
                "Give each row a cell for each column, and put quotes round a decimal comma."
            )
        return [read(f"{self._where}, {cells.title}", row[cells.position], cells.value) for cells in self._cells]

    def _values(self) -> Iterator[list[float | None]]:
        readers, width = [(cells.position, cells.value) for cells in self._cells], self._header.width
        try:
            for row in self._reader:
                try:
                    values = [value(row[at]) for at, value in readers] if len(row) == width else self._carefully(row)
                except ValueError:
                    values = self._carefully(row)
                if values:
                    yield values
        except csv.Error as error:
            raise TraceError(f"{self._where}: {error}. Save the file as plain CSV, and close its quotes.") from None

    def rows(self) -> Iterator[tuple[int, list[float | None]]]:
        """Times count from the first row. A cell without a value is None."""
        first, last_ns = None, 0
        for time, *values in self._values():
            first = time if first is None else first
            at_ns = round((time or 0) - (first or 0))
            if at_ns < last_ns:
                raise TraceError(f"{self._where}: its time is before that of the row above. Sort the rows by time.")
            if self._halved is not None and (round_trip := values[self._halved]):
                values[self._halved] = round_trip / 2
            last_ns = at_ns
            yield at_ns, values
