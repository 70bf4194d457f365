"""What the runner does for each kind of job."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

from .._engine import timers
from .._engine.transaction import Transaction
from .._plan import goals
from .._plan.goals import Goal
from .._runner.journal import Handler, Job, JobKey
from . import format1_jobs, player

_Again = Mapping[JobKey, int]


def _expire(transaction: Transaction, jobs: Sequence[Job]) -> _Again:
    """Ends the rules of one namespace whose deadlines have come, and mends a tree that a killed writer left."""
    session = transaction.reopen(jobs[0].details["inode"], jobs[0].details["netns"])
    if not session:
        return {}
    keys = {(session, job.details["index"]): job.key for job in jobs}
    views = transaction.begin(keys)
    transaction.go_back(lambda view: Goal(view.unexpired), with_timers=False)
    if len(views) < len(jobs):
        transaction.remove_orphans(session)
    return {keys[view.id]: due for view in views if (due := goals.first_deadline_ns(view.unexpired.values()))}


def _finish_confirming(transaction: Transaction, jobs: Sequence[Job]) -> None:
    """The deadline tells the change from a later one with its name."""
    changes = {(job.name, job.details["deadline_ns"]) for job in jobs}
    transaction.begin({(transaction.open(None), index) for job in jobs for index in job.details["indexes"]})
    transaction.commit(lambda view: Goal(goals.confirmed(view.rules, changes)))


def _once(operation: Callable[[Transaction, Sequence[Job]], _Again | None], jobs: Sequence[Job]) -> _Again:
    with Transaction(handlers) as transaction:
        return operation(transaction, jobs) or {}


def handlers() -> Mapping[str, Handler]:
    return {
        timers.EXPIRE: functools.partial(_once, _expire),
        timers.CONFIRM: functools.partial(_once, _finish_confirming),
        timers.SCENARIO: player.Player(functools.partial(Transaction, handlers)).play,
        format1_jobs.UNCONFIRMED: functools.partial(_once, format1_jobs.take_over),
    }
