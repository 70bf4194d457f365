"""The steps of one direction as a file, which is written and played without being held in memory.

It has rows of one size, then a JSON summary, then that summary's length. Options that few steps differ in are the
summary's `bases`.
"""

from __future__ import annotations

import bisect
import functools
import hashlib
import itertools
import json
import os
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any, NamedTuple

from .._model import options
from .._model.impairment import Impairment
from .._model.units import MILLISECOND, SECOND
from . import versions

COLUMNS = ("delay", "jitter", "loss", "rate")

# The time, the columns, the number of the base, and whether the link stalls.
Row = tuple[int, int, int, float, int, int, bool]

_FORMAT = 1
_ROW = struct.Struct("=qqqdqI?")
_LENGTH = struct.Struct("=Q")
_ROWS_AT_ONCE = 4096
_LONGEST_SPILL_NS = 50 * MILLISECOND


class ScenarioStep(NamedTuple):
    """What the link does during a step."""

    impairment: Impairment
    stalled: bool = False


class Position(NamedTuple):
    """A round and a step, from 0, with times from the start. `step` is -1 before the first of a round."""

    round: int
    step: int
    since_ns: int
    until_ns: int


def base_of(given: Mapping[str, Any]) -> dict[str, Any]:
    """Formats those of the clean options that have no column."""
    impairment = Impairment(**{options.OPTIONS[name].field: value for name, value in given.items()})
    return {name: value for name, value in options.formatted(impairment).items() if name not in COLUMNS}


class Recorder:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._digest = hashlib.sha256()
        self._count = 0

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._digest.update(data)

    def add(self, rows: Iterable[Row]) -> None:
        rows = iter(rows)
        while data := b"".join(itertools.starmap(_ROW.pack, itertools.islice(rows, _ROWS_AT_ONCE))):
            self._write(data)
            self._count += len(data) // _ROW.size

    def finish(self, bases: Sequence[Mapping[str, Any]], round_ns: int, rounds: int | None) -> Timeline:
        summary = {"format": _FORMAT, "count": self._count, "bases": bases, "round_ns": round_ns, "rounds": rounds}
        self._digest.update(json.dumps(summary, sort_keys=True).encode())
        text = json.dumps({**summary, "digest": self._digest.hexdigest()[:16]}).encode()
        self._file.write(text + _LENGTH.pack(len(text)))
        self._file.flush()
        return Timeline(self._file)


class Timeline:
    """The steps in a file. As a sequence it has the times of one round. `rounds` is None if there is no end."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        end = os.fstat(file.fileno()).st_size - _LENGTH.size
        (length,) = _LENGTH.unpack(os.pread(file.fileno(), _LENGTH.size, end))
        summary = versions.current(json.loads(os.pread(file.fileno(), length, end - length)), "This scenario")
        self.digest: str = summary["digest"]
        self.round_ns: int = summary["round_ns"]
        self.rounds: int | None = summary["rounds"]
        self._count: int = summary["count"]
        self._base = functools.cache(lambda number: options.read_options("", summary["bases"][number], merging=False))

    def _row(self, step: int) -> Row:
        return _ROW.unpack(os.pread(self.file.fileno(), _ROW.size, step * _ROW.size))

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, step: int) -> int:
        return self._row(step)[0]

    @property
    def length_ns(self) -> int | None:
        return self.rounds and self.rounds * self.round_ns

    def step(self, step: int) -> ScenarioStep:
        _at_ns, *columns, base, stalled = self._row(step)
        given = options.combine(self._base(base), dict(zip(COLUMNS, columns)))
        return ScenarioStep(options.build("", given, stated=()), stalled)

    def position(self, elapsed_ns: int) -> Position:
        """Finds the step that is due. Each time is worked out from the start, so no error adds up."""
        if elapsed_ns < 0:
            return Position(0, -1, elapsed_ns, self[0])
        round_number, within_ns = divmod(elapsed_ns, self.round_ns)
        began_ns = round_number * self.round_ns
        following = bisect.bisect_right(self, within_ns)
        since_ns = self[following - 1] if following else 0
        until_ns = self[following] if following < self._count else self.round_ns
        return Position(round_number, following - 1, began_ns + since_ns, began_ns + until_ns)

    def _next_faster_ns(self, position: Position, rate_bps: int, horizon_ns: int) -> int | None:
        """When the link next runs at twice this rate or more, if that is before the horizon."""
        for ahead in range(position.step + 1, position.step + 1 + min(self._count, _ROWS_AT_ONCE)):
            rounds_ahead, step = divmod(ahead, self._count)
            at_ns, _delay, _jitter, _loss, later_bps, _base, stalled = self._row(step)
            at_ns += (position.round + rounds_ahead) * self.round_ns
            if at_ns >= horizon_ns:
                break
            if not stalled and not 0 < later_bps < 2 * rate_bps:
                return at_ns
        return None

    def hurried(
        self, step: ScenarioStep, position: Position, elapsed_ns: int, frame_bytes: int
    ) -> tuple[ScenarioStep, int | None]:
        """Returns the step as it is to be written, and when to ask again.

        htb makes a packet wait for as long as the last one took, whatever the rate has become since. So a very low
        rate is raised just enough that no frame holds up a faster step.
        """
        rate_bps = step.impairment.rate_bps
        frame_ns = 8 * frame_bytes * SECOND // rate_bps if rate_bps and not step.stalled else 0
        if frame_ns <= 2 * _LONGEST_SPILL_NS:
            return step, None
        faster_ns = self._next_faster_ns(position, rate_bps, elapsed_ns + frame_ns + SECOND)
        if faster_ns is None or faster_ns - elapsed_ns > frame_ns:
            return step, faster_ns and faster_ns - frame_ns
        needed_bps = 8 * frame_bytes * SECOND // (faster_ns - elapsed_ns + _LONGEST_SPILL_NS)
        return ScenarioStep(
            replace(step.impairment, rate_bps=max(rate_bps, needed_bps))
        ), elapsed_ns + _LONGEST_SPILL_NS
