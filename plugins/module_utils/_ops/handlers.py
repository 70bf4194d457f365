"""What the runner does for each kind of job."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

from .._engine import timers
from .._engine.transaction import Transaction
from .._runner.journal import Handler, Job, JobKey
from . import expire, format1_jobs, player


def _once(operation: Callable[[Transaction, Sequence[Job]], None], jobs: Sequence[Job]) -> Mapping[JobKey, int]:
    with Transaction(handlers) as transaction:
        operation(transaction, jobs)
    return {}


def handlers() -> Mapping[str, Handler]:
    return {
        timers.EXPIRE: functools.partial(_once, expire.expire),
        timers.SCENARIO: player.Player(functools.partial(Transaction, handlers)).play,
        format1_jobs.UNCONFIRMED: functools.partial(_once, format1_jobs.take_over),
    }
