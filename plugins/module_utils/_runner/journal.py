"""The jobs of a schedule on disk, so that a killed runner's successor can finish them."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .._model.errors import ChaosError
from .._model.values import Json
from .._store import versions

_FORMAT = 2

JobKey = tuple[str, str]


class Job(NamedTuple):
    """Work for the handler of `kind`, due on the boot-time clock. `details` are JSON.

    A job replaces the one with its kind and name. Jobs that are due together and have the same `inode` in their
    details go to the handler together. A `lasting` job takes many short turns, and its handler never waits.
    """

    kind: str
    name: str
    due_ns: int
    details: Mapping[str, Any]
    failures: int = 0
    lasting: bool = False

    @property
    def key(self) -> JobKey:
        return self.kind, self.name


# Does the work of some jobs, and returns when each that goes on is due again. It is tried again if it
# raises, so it must be safe to repeat.
Handler = Callable[[Sequence[Job]], Mapping[JobKey, int]]


class Contents(NamedTuple):
    """The jobs, and the `revision` of the runner that is in charge of them."""

    jobs: dict[JobKey, Job]
    revision: int


def _from_format_1(stored: Json) -> Json:
    """It had unconfirmed changes as jobs. Their handler moves them to the kernel, so they are due at once."""
    for job in stored["jobs"]:
        details = job["details"]
        job["details"] = {**details, "inode": details.get("inode", details.get("netns_inode", job["name"]))}
        job["due_ns"] = 0 if job["kind"] == "unconfirmed" else job["due_ns"]
    return {**stored, "revision": 0}


class Journal:
    """The files of a schedule, for use inside `locked`. The runner is alive while the FIFO `bell` has a reader."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.bell = directory / "bell"
        self._file = directory / "jobs.json"

    def read(self) -> Contents | None:
        try:
            stored = versions.current(json.loads(self._file.read_bytes()), self._file, [_from_format_1])
        except FileNotFoundError:
            return None
        return Contents({job.key: job for job in (Job(**item) for item in stored["jobs"])}, stored["revision"])

    def write(self, jobs: Iterable[Job], revision: int) -> None:
        stored = {"format": _FORMAT, "revision": revision, "jobs": [job._asdict() for job in jobs]}
        draft = self._file.with_suffix(".new")
        draft.write_text(json.dumps(stored), encoding="ascii")
        draft.replace(self._file)

    def remove(self) -> None:
        for path in self.directory.iterdir():
            path.unlink()
        self.directory.rmdir()


def _open_locked(directory: Path) -> int | None:
    """Locks the directory, or returns None if it was removed meanwhile."""
    directory.mkdir(mode=0o700, exist_ok=True)
    with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as opened:
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        opened.callback(os.close, descriptor)
        status = os.fstat(descriptor)
        if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            raise ChaosError(f"Timers are kept in {directory}, but it is not private to this user. Remove it.")
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if os.path.samestat(status, directory.lstat()):
            opened.pop_all()
            return descriptor
    return None


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[Journal]:
    """Locks a journal, and makes its directory if need be."""
    try:
        descriptor = None
        while descriptor is None:
            descriptor = _open_locked(directory)
        try:
            yield Journal(directory)
        finally:
            # A forked child may still share the descriptor, so closing alone would not unlock.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)
    except OSError as error:
        raise ChaosError(
            f"Timers are kept in {directory}: {error.strerror}. Make room there, or use `become`."
        ) from None
