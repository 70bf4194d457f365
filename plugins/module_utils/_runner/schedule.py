"""Changing the schedule, and making sure that a runner which can read our rules is there to work through it."""

from __future__ import annotations

import contextlib
import errno
import os
import select
import time
from collections.abc import Callable, Collection, Iterator, Mapping

from .._host import clock
from .._store import directories
from .._store.record import REVISION
from . import runner
from .journal import Contents, Handler, Job, JobKey, Journal, locked

# Makes the handler of each kind of job, when a runner has to be started.
Handlers = Callable[[], Mapping[str, Handler]]

_CATCH_UP_S = 5.0
_POLL_S = 0.005


def _ring(journal: Journal, held: contextlib.ExitStack) -> int | None:
    """Rings the bell, and returns its descriptor if a runner is there to hear it."""
    try:
        descriptor = os.open(journal.bell, os.O_WRONLY | os.O_NONBLOCK)
        held.callback(os.close, descriptor)
        with contextlib.suppress(BlockingIOError):
            os.write(descriptor, b"!")
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENXIO, errno.EPIPE):
            return None
        raise
    return descriptor


def _wait_for_exit(bell: int) -> None:
    poller = select.poll()
    poller.register(bell, select.POLLERR)
    poller.poll(1000 * _CATCH_UP_S)


@contextlib.contextmanager
def editing(handlers: Handlers) -> Iterator[dict[JobKey, Job]]:
    """Yields the jobs, to read and change under the lock. When the block has ended, a runner knows of them.

    An older runner exits when it finds a later revision in the journal. That of the first release does so
    at a later format. So no process has to be found, or sent a signal.
    """
    with contextlib.ExitStack() as afterwards, locked(directories.schedule()) as journal:
        stored = journal.read() or Contents({}, REVISION)
        jobs, is_older = dict(stored.jobs), stored.revision < REVISION
        try:
            yield jobs
        except BaseException:
            jobs = stored.jobs
            raise
        finally:
            bell = _ring(journal, afterwards)
            if bell is None and not jobs:
                journal.remove()
            elif bell is None or is_older:
                # The new runner waits for our lock. The older one is told to go only once there is another.
                runner.start(journal, handlers(), REVISION)
                journal.write(jobs.values(), REVISION)
                if bell is not None:
                    afterwards.callback(_wait_for_exit, bell)
            elif jobs != stored.jobs:
                journal.write(jobs.values(), stored.revision)


def update(handlers: Handlers, put: Collection[Job] = (), drop: Collection[JobKey] = ()) -> None:
    if put or drop:
        with editing(handlers) as jobs:
            for key in drop:
                jobs.pop(key, None)
            jobs.update((job.key, job) for job in put)


def revive(handlers: Handlers) -> None:
    """Replaces a runner that was killed or is older, and gives it a moment for what is overdue.

    The caller holds no interface's lock.
    """
    with contextlib.ExitStack() as held, locked(directories.schedule()) as journal:
        stored = journal.read()
        if stored and stored.revision >= REVISION and _ring(journal, held) is not None:
            return
    with editing(handlers) as jobs:
        overdue = [job for job in jobs.values() if job.due_ns <= clock.now_ns() and not job.lasting]
    give_up = time.monotonic() + _CATCH_UP_S
    while overdue and time.monotonic() < give_up:
        time.sleep(_POLL_S)
        left = journal.read()
        overdue = [job for job in overdue if left and left.jobs.get(job.key) == job]
