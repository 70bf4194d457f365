"""Changing the schedule, and making sure that a runner is there to work through it."""

from __future__ import annotations

import contextlib
import errno
import os
import time
from collections.abc import Collection, Iterator

from .._kernel import clock
from . import home
from .journal import Job, JobKey, Journal, locked

_CATCH_UP_S = 5.0
_POLL_S = 0.005


def _ring(journal: Journal) -> bool:
    """Whether a runner is there to hear it."""
    try:
        descriptor = os.open(journal.bell, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENXIO):
            return False
        raise
    try:
        with contextlib.suppress(BlockingIOError):
            os.write(descriptor, b"!")
    except BrokenPipeError:
        return False
    finally:
        os.close(descriptor)
    return True


@contextlib.contextmanager
def editing() -> Iterator[dict[JobKey, Job]]:
    """The jobs, to read and change under the lock. When the block has ended, a runner knows of them."""
    with locked(home.directory()) as journal:
        stored = journal.read() or {}
        jobs = dict(stored)
        try:
            yield jobs
            if jobs != stored:
                journal.write(jobs.values())
            stored = jobs
        finally:
            if not _ring(journal):
                _replace_runner(journal, stored)


def _replace_runner(journal: Journal, jobs: Collection[JobKey]) -> None:
    if jobs:
        from . import runner

        runner.start(journal)
    else:
        journal.remove()


def update(put: Collection[Job] = (), drop: Collection[JobKey] = ()) -> None:
    if put or drop:
        with editing() as jobs:
            for key in drop:
                jobs.pop(key, None)
            jobs.update((job.key, job) for job in put)


def revive() -> None:
    """If the runner was killed, start another and give it a moment for what is overdue. Hold no interface's lock."""
    with locked(home.directory()) as journal:
        if _ring(journal):
            return
        jobs = journal.read() or {}
        _replace_runner(journal, jobs)
    now_ns, give_up = clock.now_ns(), time.monotonic() + _CATCH_UP_S
    overdue = [job for job in jobs.values() if job.due_ns <= now_ns and not job.lasting]
    while overdue and time.monotonic() < give_up:
        time.sleep(_POLL_S)
        left = journal.read() or {}
        overdue = [job for job in overdue if left.get(job.key) == job]
