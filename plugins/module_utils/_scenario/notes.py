"""How far each scenario has got, in files that any user can read and that outlast it.

Whether a scenario is in force is only ever read from the kernel, so a lost note costs its figures and nothing else.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._kernel import namespaces
from .._model.errors import ChaosError
from .._model.match import read_match, spell_match
from .._model.rule import Place
from .._run.sessions import Session
from .._schedule import home
from .timeline import Position, Timeline

_FORMAT = 1
_KEPT_S = 86400
_SO_NETNS_COOKIE = 71
# A note is rewritten in place, and padded so that it never gets shorter.
_BLOCK_BYTES = 1024


@dataclass
class Note:
    """`step` and `round` count from 1. `next_ns` is when the next step is due, on the boot-time clock."""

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

    def read_place(self) -> Place:
        return Place(self.place["direction"], read_match("", self.place["match"], []), self.place["layer"])  # type: ignore[arg-type]


def new(token: int, index: int, place: Place, timeline: Timeline, start_wall_clock_ns: int) -> Note:
    spelt = {"direction": place.direction, "layer": place.layer, "match": spell_match(place.match)}
    return Note(token, index, spelt, len(timeline), timeline.rounds, timeline.round_ns, start_wall_clock_ns)


def _prefix(session: Session) -> str:
    """The inode of a namespace is soon used again. Its cookie, from Linux 5.14, never is."""
    cookie = b""
    with session.entered(), socket.socket(socket.AF_UNIX) as inside, contextlib.suppress(OSError):
        cookie = inside.getsockopt(socket.SOL_SOCKET, _SO_NETNS_COOKIE, 8)
    return f"{namespaces.boot_id()}-{session.inode}-{cookie.hex()}"


def _decode(data: bytes) -> Note | None:
    try:
        stored = json.loads(data)
        return Note(**stored["note"]) if stored["format"] == _FORMAT else None
    except ValueError:
        return None


def _found(session: Session) -> Iterator[tuple[Path, Note]]:
    prefix = _prefix(session)
    for directory in home.note_directories():
        for path in directory.glob(f"{prefix}-*"):
            with contextlib.suppress(OSError):
                # The second reading is for one that was caught while it was being written.
                note = _decode(path.read_bytes()) or _decode(path.read_bytes())
                if note:
                    yield path, note


def read_all(session: Session) -> list[Note]:
    """The oldest first."""
    return sorted((note for _path, note in _found(session)), key=lambda note: note.start_wall_clock_ns)


def forget(session: Session, goes: Callable[[Note], bool]) -> None:
    """Also sweeps out what has lain for a day, such as the notes of containers that are gone."""
    for path, note in list(_found(session)):
        if goes(note):
            with contextlib.suppress(OSError):
                path.unlink()
    for directory in home.note_directories():
        with contextlib.suppress(OSError):
            for path in directory.iterdir():
                if path.stat().st_mtime < time.time() - _KEPT_S:
                    path.unlink()
            directory.rmdir()


class Pad(contextlib.ExitStack):
    """The open file of one note. Once that has been forgotten, writing does not bring it back."""

    def __init__(self, session: Session, token: int) -> None:
        super().__init__()
        self._descriptor: int | None = None
        with contextlib.suppress(OSError, ChaosError):
            self._descriptor = self._open(home.own_note_directory(), f"{_prefix(session)}-{token:08x}")

    def _open(self, directory: Path, name: str) -> int:
        directory.mkdir(exist_ok=True)
        status = directory.lstat()
        if status.st_uid != os.geteuid() or not stat.S_ISDIR(status.st_mode):
            raise ChaosError(f"{directory} is someone else's.")
        directory.chmod(0o755)
        descriptor = os.open(directory / name, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644)
        self.callback(os.close, descriptor)
        os.fchmod(descriptor, 0o644)
        return descriptor

    def read(self) -> Note | None:
        if self._descriptor is None:
            return None
        return _decode(os.pread(self._descriptor, os.fstat(self._descriptor).st_size, 0))

    def write(self, note: Note) -> None:
        if self._descriptor is not None:
            data = json.dumps({"format": _FORMAT, "note": vars(note)}).encode()
            with contextlib.suppress(OSError):
                os.pwrite(self._descriptor, data + b" " * _BLOCK_BYTES, 0)
