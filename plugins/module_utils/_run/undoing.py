"""Putting back what an unconfirmed change replaced."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from .._kernel import clock
from .._model.controller import UNKNOWN
from .._model.request import REPLACED, Edit, ImpairRequest
from .._model.rule import SshPeer
from .._model.units import MILLISECOND
from .._schedule.journal import Job
from . import transaction, unconfirmed
from .changes import Change
from .impairing import Task
from .management import ManagementPath
from .sessions import Session, Sessions
from .unconfirmed import Entry, Pending
from .views import View, look

# A foreign root that has appeared since is found from the change itself, and left alone.
_RESTORING = ImpairRequest((), REPLACED, None, force=True, warnings=())


@contextlib.contextmanager
def holding(name: str, remembered: Pending | None = None) -> Iterator[tuple[Pending | None, list[View]]]:
    """The change of this name and its interfaces, as they are once those are locked."""
    with Sessions() as sessions:
        session = sessions.open(None)
        seen = unconfirmed.read_all().get(name, remembered)
        indexes = seen.indexes if seen else []
        sessions.lock({session: indexes})
        yield unconfirmed.read_all().get(name, remembered), look(session, indexes) if indexes else []


def still_in_force(pending: Pending, view: View) -> Iterator[Entry]:
    """Leaves out a place with another user's rule or scenario, since their calls cannot reach this schedule."""
    spelt = unconfirmed.spelt_rules(view)
    playing = {place for place, rule in view.unexpired.items() if rule.scenario}
    for entry in pending.entries:
        if entry.ifindex == view.state.link.index:
            place = entry.edit().place
            found = unconfirmed.fingerprint(spelt.get(place))
            ran_out = entry.written_deadline_ns is not None and entry.written_deadline_ns <= view.now_ns
            if place not in playing and (entry.written in (None, found) or (ran_out and not found)):
                yield entry


def _restoring(entry: Entry, now_ns: int) -> Edit:
    if entry.earlier_deadline_ns is None:
        return entry.edit()
    left_ns = entry.earlier_deadline_ns - now_ns
    if left_ns < MILLISECOND:
        return Edit("", entry.edit().place, {}, {}, frozenset())
    return entry.edit(expire=f"{left_ns}ns")


def undo(pending: Pending, views: Sequence[View], check_mode: bool = False) -> bool:
    """Whether there was anything to put back. The caller holds the locks."""

    def earlier_path(session: Session) -> ManagementPath:
        """The rules were there before, so nothing is refused, and they spare whom they spared then."""
        path = ManagementPath(session, UNKNOWN)
        path.carries, path.tunnels, path.peers = {}, {}, {SshPeer(**peer) for peer in pending.peers}
        return path

    task = Task(_RESTORING, check_mode, earlier_path)
    changes: list[Change] = [
        task.change(view, [_restoring(entry, view.now_ns) for entry in still_in_force(pending, view)]) for view in views
    ]
    ours = [change for change in changes if change.steps and not change.destroys_foreign]
    if not check_mode:
        transaction.commit(ours)
    return bool(ours)


def time_out(jobs: Sequence[Job]) -> None:
    """The runner's handler. The change may have been confirmed, or given more time, while this waited for a lock."""
    for job in jobs:
        with holding(job.name) as (pending, views):
            if pending and pending.deadline_ns <= clock.now_ns():
                undo(pending, views)
                unconfirmed.drop(job.name)
