"""Expiry. A deadline is stored with its rule in the kernel, and a job only says when to look at the interface.

So a job can never remove a newer rule, or one on a recreated interface. Jobs change under the interface's lock.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from .._kernel import namespaces
from .._model.errors import ChaosError, PartlyAppliedError
from .._plan.layout import Goal
from .._schedule import schedule
from .._schedule.journal import Job
from . import orphans, transaction
from .changes import Change, first_deadline_ns
from .sessions import Session, Sessions
from .views import Key, look

EXPIRE = "expire"


def _job(key: Key, due_ns: int) -> Job:
    session, index = key
    path = namespaces.path_of(session.netns) if session.netns and not session.is_own else None
    return Job(EXPIRE, f"{session.inode}/{index}", due_ns, {"netns": path, "inode": session.inode, "index": index})


def _set(deadlines: Iterable[tuple[Key, int | None]]) -> None:
    jobs = [_job(key, due_ns or 0) for key, due_ns in deadlines]
    schedule.update(put=[job for job in jobs if job.due_ns], drop=[job.key for job in jobs if not job.due_ns])


@contextlib.contextmanager
def armed(changes: Sequence[Change]) -> Iterator[None]:
    """Whether the block succeeds, fails or is killed, a job is due no later than any rule that is left."""
    held = {change.before.key: list(change.before.rules.values()) for change in changes}
    wanted = {change.before.key: list(change.goal.rules.values()) for change in changes}
    _set((key, first_deadline_ns(held[key] + wanted[key])) for key in held)
    left = None
    try:
        yield
        left = wanted
    except ChaosError as error:
        left = None if isinstance(error, PartlyAppliedError) else held
        raise
    finally:
        # The jobs above do no harm if this fails: they are only early.
        with contextlib.suppress(ChaosError):
            _set((key, first_deadline_ns(rules)) for key, rules in (left or {}).items())


def _expire_in(sessions: Sessions, session: Session, indexes: Sequence[int]) -> None:
    sessions.lock({session: indexes})
    views = look(session, indexes)
    changes = [Change(view, Goal(view.unexpired, {})) for view in views if view.unexpired != view.rules or view.altered]
    transaction.write(changes)
    _set((view.key, first_deadline_ns(view.unexpired.values())) for view in views)
    if len(views) < len(indexes):
        orphans.remove(session, orphans.find(session))


def expire(jobs: Sequence[Job]) -> None:
    """The runner's handler, for jobs of one namespace. Nothing is rolled back: that would bring a fault back."""
    known_as, inode = jobs[0].details["netns"], jobs[0].details["inode"]
    netns = known_as and namespaces.locate(inode, known_as)
    if netns or not known_as:
        with Sessions() as sessions:
            _expire_in(sessions, sessions.open(netns), [job.details["index"] for job in jobs])
