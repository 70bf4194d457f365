"""How far each scenario has got, in files that any user can read and that outlast it.

Whether a scenario is in force is only ever read from the kernel, so a lost note costs its figures and nothing else.
Other users write notes too, so no link is followed. `namespace` is the prefix of the names of one namespace's notes.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._model import match
from .._model.errors import ChaosError
from .._model.rule import EVERYTHING, RuleKey
from . import directories, versions
from .timeline import Position, Timeline

_FORMAT = 1
_KEPT_S = 86400
# A note is rewritten in place, and padded so that it never gets shorter.
_PADDING = b" " * 1024
_MOST_BYTES = 4 << 20


@dataclass
class Note:
    """The progress of one scenario. `step` and `round` count from 1, and `place` is the stored name of its rule key.

    `next_ns` is when the next step is due, on the boot-time clock.
    """

    token: int
    index: int
    place: dict[str, Any]
    steps: int
    rounds: int | None
    round_ns: int
    start_wall_clock_ns: int
    deadline_ns: int | None = None
    step: int | None = None
    round: int | None = None
    next_ns: int | None = None
    skipped_steps: int = 0
    worst_lateness_ns: int = 0
    stopped: bool = False
    failure: str | None = None

    def reach(self, position: Position, start_ns: int) -> None:
        self.step, self.round = (position.step + 1 or None), position.round + 1
        self.next_ns = start_ns + position.until_ns

    @property
    def key(self) -> RuleKey:
        scope = match.read_match("match", self.place["match"], []) or EVERYTHING
        return RuleKey(self.place["direction"], scope, self.place["layer"])


def new(token: int, index: int, key: RuleKey, timeline: Timeline, start_wall_clock_ns: int) -> Note:
    written = {"direction": key.direction, "layer": key.layer, "match": match.format_match(key.match)}
    return Note(token, index, written, len(timeline), timeline.rounds, timeline.round_ns, start_wall_clock_ns)


@contextlib.contextmanager
def _opened(path: str | Path, flags: int, directory: int | None = None) -> Iterator[int]:
    descriptor = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644, dir_fd=directory)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _own_directory() -> Iterator[int]:
    with _opened(directories.own_notes(), os.O_DIRECTORY) as directory:
        if os.fstat(directory).st_uid != os.geteuid():
            raise PermissionError
        yield directory


def _read(directory: int, name: str) -> Note | None:
    """Tries twice, since a note can be caught while it is being written."""
    for _attempt in range(2):
        with contextlib.suppress(OSError, ValueError, TypeError, LookupError, RecursionError, ChaosError):
            with _opened(name, os.O_RDONLY, directory) as file:
                data = os.pread(file, min(os.fstat(file).st_size, _MOST_BYTES), 0)
            note = Note(**versions.current(json.loads(data), name)["note"])
            numbers = (value for key, value in vars(note).items() if key not in ("place", "failure") and value)
            return note if all(isinstance(value, int) for value in numbers) and hash(note.key) else None
    return None


def _found(namespace: str) -> Iterator[tuple[int, str, Note]]:
    """Yields each note with its directory and its name."""
    for path in directories.all_notes():
        with contextlib.suppress(OSError), _opened(path, os.O_DIRECTORY) as directory:
            names = (name for name in os.listdir(directory) if name.startswith(f"{namespace}-"))
            yield from ((directory, name, note) for name in names if (note := _read(directory, name)))


def read_all(namespace: str) -> list[Note]:
    """Returns the notes of all users, the oldest first."""
    return sorted((note for _directory, _name, note in _found(namespace)), key=lambda note: note.start_wall_clock_ns)


def read_own(namespace: str, token: int) -> Note | None:
    with contextlib.suppress(OSError), _own_directory() as directory:
        return _read(directory, f"{namespace}-{token:08x}")
    return None


def write(namespace: str, note: Note, create: bool = False) -> None:
    """Stores a note. Without `create`, one that has been forgotten does not come back."""
    with contextlib.suppress(OSError):
        if create:
            directories.own_notes().mkdir(exist_ok=True)
        flags = os.O_WRONLY | (os.O_CREAT if create else 0)
        with _own_directory() as directory, _opened(f"{namespace}-{note.token:08x}", flags, directory) as file:
            if create:
                os.fchmod(directory, 0o755)
                os.fchmod(file, 0o644)
            os.pwrite(file, json.dumps({"format": _FORMAT, "note": vars(note)}).encode() + _PADDING, 0)


def forget(namespace: str, goes: Callable[[Note], bool]) -> None:
    """Removes notes. Our own directory is also swept of what has lain for a day, such as those of lost containers."""
    for directory, name, note in _found(namespace):
        with contextlib.suppress(OSError):
            if goes(note):
                os.unlink(name, dir_fd=directory)
    with contextlib.suppress(OSError), _own_directory() as directory:
        for name in os.listdir(directory):
            if os.lstat(name, dir_fd=directory).st_mtime < time.time() - _KEPT_S:
                os.unlink(name, dir_fd=directory)
        directories.own_notes().rmdir()
