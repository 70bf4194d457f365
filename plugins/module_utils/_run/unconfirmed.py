"""Unconfirmed changes in the schedule: what each has replaced, and when that comes back.

They are made only in our own namespace, and each is within one layer. A job changes under its interfaces' locks.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from .._model import request
from .._model.request import Edit
from .._model.rule import Place
from .._schedule import home, schedule
from .._schedule.journal import Job, locked
from . import report
from .report import Json
from .views import View

KIND = "unconfirmed"


class Entry(NamedTuple):
    """One place of a change.

    `earlier` has the options that bring its rule back, and `earlier_deadline_ns` that rule's deadline. `written` is
    the fingerprint of what the change left there, and None until that has been read back.
    """

    ifindex: int
    earlier: Json
    earlier_deadline_ns: int | None
    written: int | None = None
    written_deadline_ns: int | None = None

    def edit(self, **more: Any) -> Edit:
        ((_target, (edit,)),) = request.read_impair({**self.earlier, **more}).entries
        return edit


class Pending(NamedTuple):
    """`peers` were spared before the change. It is `overtaken` once a later call has decided one of its places."""

    layer: str
    deadline_ns: int
    entries: list[Entry]
    peers: list[Json]
    overtaken: bool = False

    @property
    def indexes(self) -> list[int]:
        return list({entry.ifindex: None for entry in self.entries})


def decode(details: Mapping[str, Any]) -> Pending:
    entries = [Entry(**entry) for entry in details["entries"]]
    return Pending(details["layer"], details["deadline_ns"], entries, details["peers"], details["overtaken"])


def encode(pending: Pending) -> Json:
    return {**pending._asdict(), "entries": [entry._asdict() for entry in pending.entries]}


def _job(name: str, pending: Pending) -> Job:
    return Job(KIND, name, pending.deadline_ns, encode(pending))


def _among(jobs: Iterable[Job]) -> dict[str, Pending]:
    return {job.name: decode(job.details) for job in jobs if job.kind == KIND}


def read_all() -> dict[str, Pending]:
    """Those of this user, by name."""
    if not home.directory().exists():
        return {}
    with locked(home.directory()) as journal:
        return _among((journal.read() or {}).values())


def put(name: str, pending: Pending) -> None:
    schedule.update(put=[_job(name, pending)])


def drop(name: str) -> None:
    schedule.update(drop=[(KIND, name)])


def release(decided: Callable[[int, Place], bool]) -> None:
    with schedule.editing() as jobs:
        for name, pending in _among(jobs.values()).items():
            left = [entry for entry in pending.entries if not decided(entry.ifindex, entry.edit().place)]
            if not left:
                del jobs[KIND, name]
            elif left != pending.entries:
                jobs[KIND, name] = _job(name, pending._replace(entries=left, overtaken=True))


def spelt_rules(view: View) -> dict[Place, Json]:
    """As options, without the time left."""
    return {
        place: {key: value for key, value in options.items() if key != "expire"}
        for place, options in zip(view.resting, report.as_options(view))
    }


def fingerprint(spelt: Json | None) -> int:
    """It outlasts a renaming of the interface."""
    return zlib.crc32(json.dumps({**spelt, "interface": ""}, sort_keys=True).encode()) if spelt else 0
