"""The detached process that works through a schedule, and exits when that is empty."""

from __future__ import annotations

import contextlib
import os
import queue
import select
import syslog
import threading
from collections.abc import Sequence
from pathlib import Path

from .._kernel import clock
from .._model.units import MILLISECOND, SECOND
from .detach import detach
from .handlers import HANDLERS
from .journal import Job, JobKey, Journal, locked

NAME = "chaos-runner"

# poll(2) stands still while the machine is suspended, and deadlines do not.
_LONGEST_SLEEP_NS = SECOND
_FIRST_RETRY_NS, _LAST_RETRY_NS = 20 * MILLISECOND, 60 * SECOND
_MOST_FAILURES = 70


def _retry(job: Job) -> Job:
    pause_ns = min(_FIRST_RETRY_NS << job.failures, _LAST_RETRY_NS)
    return job._replace(due_ns=clock.now_ns() + pause_ns, failures=job.failures + 1)


class _Runner:
    """Each batch of jobs has a thread, so that one which waits for a lock or the kernel delays no other."""

    def __init__(self, directory: Path, bell: int) -> None:
        self._directory = directory
        self._bell = bell
        self._jobs: dict[JobKey, Job] = {}
        self._stored: dict[JobKey, Job] = {}
        self._was_deleted = False
        self._running: set[tuple[JobKey, int]] = set()
        self._finished: queue.SimpleQueue[tuple[Job, bool]] = queue.SimpleQueue()

    def _work(self, batch: Sequence[Job]) -> None:
        failed = False
        try:
            HANDLERS[batch[0].kind](batch)
        except Exception as error:
            failed = True
            syslog.syslog(syslog.LOG_ERR, f"{NAME}: {batch[0].kind} failed: {error!r}")
        for job in batch:
            self._finished.put((job, failed))
        with contextlib.suppress(BlockingIOError):
            os.write(self._bell, b"!")

    def _strike_off_finished(self) -> None:
        """A job that was replaced while it ran stays."""
        while not self._finished.empty():
            job, failed = self._finished.get()
            self._running.discard((job.key, job.due_ns))
            if self._jobs.get(job.key) == job:
                del self._jobs[job.key]
                if failed and job.failures < _MOST_FAILURES:
                    self._jobs[job.key] = _retry(job)

    def _take_in(self, stored: dict[JobKey, Job] | None) -> None:
        """Only what writers have changed since. A journal that was deleted, or begun again, has dropped no job."""
        is_deleted = not os.fstat(self._bell).st_nlink
        if stored is None or is_deleted != self._was_deleted:
            self._stored = {}
        self._was_deleted, stored = is_deleted, stored or {}
        for key in self._stored.keys() - stored.keys():
            self._jobs.pop(key, None)
        self._jobs.update((key, job) for key, job in stored.items() if job != self._stored.get(key))
        self._stored = stored

    def _refresh(self) -> bool:
        """False once all is done. On a full disk the jobs in memory go on, and the journal is left behind them."""
        with locked(self._directory) as journal:
            self._take_in(journal.read())
            self._strike_off_finished()
            if not self._jobs and not self._running:
                journal.remove()
                return False
            if self._jobs != self._stored:
                with contextlib.suppress(OSError):
                    journal.write(self._jobs.values())
                    self._stored = dict(self._jobs)
        return True

    def _start_due(self) -> int:
        """Returns how long to sleep."""
        now_ns = clock.now_ns()
        waiting = [job for job in self._jobs.values() if (job.key, job.due_ns) not in self._running]
        batches: dict[object, list[Job]] = {}
        for job in waiting:
            if job.due_ns <= now_ns:
                self._running.add((job.key, job.due_ns))
                # One that has failed before goes alone, and so cannot keep failing the others.
                batch = job.key if job.failures else (job.kind, job.details.get("inode", job.name))
                batches.setdefault(batch, []).append(job)
        for jobs in batches.values():
            threading.Thread(target=self._work, args=(jobs,), daemon=True).start()
        return min([_LONGEST_SLEEP_NS, *(job.due_ns - now_ns for job in waiting if job.due_ns > now_ns)])

    def run(self) -> None:
        poller = select.poll()
        poller.register(self._bell, select.POLLIN)
        while self._refresh():
            while not poller.poll(self._start_due() / MILLISECOND):
                pass
            os.read(self._bell, 1 << 16)


def start(journal: Journal) -> None:
    """The caller holds the journal's lock."""
    with contextlib.suppress(FileExistsError):
        os.mkfifo(journal.bell, 0o600)
    bell = os.open(journal.bell, os.O_RDWR | os.O_NONBLOCK)
    try:
        detach(NAME, [bell], _Runner(journal.directory, bell).run)
    finally:
        os.close(bell)
