"""The jobs of a schedule on disk, so that a killed runner's successor can finish them."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .._model.errors import ChaosError

_FORMAT = 1

JobKey = tuple[str, str]


class Job(NamedTuple):
    """Work for the handler of `kind`, due on the boot-time clock. `details` are JSON.

    A job replaces the one with its kind and name. Jobs that are due together and have the same `inode` in their
    details go to the handler together. The handler of a `lasting` job may run for days.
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


class Journal:
    """Use one only inside `locked`. The runner listens on the FIFO `bell`, so it is alive while that has a reader."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.bell = directory / "bell"
        self._file = directory / "jobs.json"

    def read(self) -> dict[JobKey, Job] | None:
        """None where there is no journal."""
        try:
            stored = json.loads(self._file.read_bytes())
        except FileNotFoundError:
            return None
        if stored["format"] != _FORMAT:
            raise ChaosError(f"{self._file} was written by a later release. Use that release on this host.")
        return {job.key: job for job in (Job(**item) for item in stored["jobs"])}

    def write(self, jobs: Iterable[Job]) -> None:
        draft = self._file.with_suffix(".new")
        draft.write_text(json.dumps({"format": _FORMAT, "jobs": [job._asdict() for job in jobs]}), encoding="ascii")
        draft.replace(self._file)

    def remove(self) -> None:
        for path in self.directory.iterdir():
            path.unlink()
        self.directory.rmdir()


def _open_locked(directory: Path) -> int | None:
    """None if the directory was removed meanwhile."""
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
    """Makes the directory if need be."""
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
