"""The detached process that works through a schedule, and exits when that is empty or a later release takes it."""

from __future__ import annotations

import contextlib
import os
import queue
import select
import syslog
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._host import clock
from .._model.units import MILLISECOND, SECOND
from .detach import detach
from .journal import Handler, Job, JobKey, Journal, locked

NAME = "chaos-runner"

# poll(2) stands still while the machine is suspended, and deadlines do not.
_LONGEST_SLEEP_NS = SECOND
_FIRST_RETRY_NS, _LAST_RETRY_NS = 20 * MILLISECOND, 60 * SECOND
_MOST_FAILURES = 70


def _retry(job: Job) -> Job:
    pause_ns = min(_FIRST_RETRY_NS << job.failures, _LAST_RETRY_NS)
    return job._replace(due_ns=clock.now_ns() + pause_ns, failures=job.failures + 1)


class Runner:
    """Hands each job to its handler when it is due.

    Lasting jobs take their turns in the main thread. Each batch of the others has a thread, so that one which waits
    for a lock or the kernel delays no other. Where no thread is to be had, it runs in the main one too.
    """

    def __init__(self, directory: Path, bell: int, handlers: Mapping[str, Handler], revision: int) -> None:
        self._directory = directory
        self._bell = bell
        self._handlers = handlers
        self._revision = revision
        self._jobs: dict[JobKey, Job] = {}
        self._stored: dict[JobKey, Job] = {}
        self._was_deleted = False
        self._next_turn_ns: dict[JobKey, int] = {}
        self._running: set[tuple[JobKey, int]] = set()
        self._finished: queue.SimpleQueue[tuple[Job, Job | None]] = queue.SimpleQueue()

    def _work(self, batch: Sequence[Job]) -> None:
        """Calls a handler. Each job is then done, or has a successor: its retry, or itself at a later time."""
        try:
            again = self._handlers[batch[0].kind](batch)
            successors = {job.key: job._replace(due_ns=again[job.key], failures=0) for job in batch if job.key in again}
        except Exception as error:
            again, successors = {}, {job.key: _retry(job) for job in batch if job.failures < _MOST_FAILURES}
            syslog.syslog(syslog.LOG_ERR, f"{NAME}: {batch[0].kind} failed: {error!r}")
        for job in batch:
            if job.lasting and job.key in again:
                self._next_turn_ns[job.key] = again[job.key]
                self._running.discard((job.key, job.due_ns))
            else:
                self._finished.put((job, successors.get(job.key)))
                with contextlib.suppress(BlockingIOError):
                    os.write(self._bell, b"!")

    def _strike_off_finished(self) -> None:
        """Removes the jobs that are done. One that was replaced while it ran stays."""
        while not self._finished.empty():
            job, successor = self._finished.get()
            self._running.discard((job.key, job.due_ns))
            self._next_turn_ns.pop(job.key, None)
            if self._jobs.get(job.key) == job:
                del self._jobs[job.key]
                self._jobs.update({job.key: successor} if successor else {})

    def _take_in(self, stored: dict[JobKey, Job] | None) -> None:
        """Takes in what writers have changed since. A journal that was deleted, or begun again, has dropped no job."""
        is_deleted = not os.fstat(self._bell).st_nlink
        if stored is None or is_deleted != self._was_deleted:
            self._stored = {}
        self._was_deleted, stored = is_deleted, stored or {}
        for key in self._stored.keys() - stored.keys():
            self._jobs.pop(key, None)
        self._jobs.update((key, job) for key, job in stored.items() if job != self._stored.get(key))
        self._stored = stored

    def _refresh(self) -> bool:
        """Returns whether to go on. On a full disk the jobs in memory go on, and the journal is left behind them."""
        with locked(self._directory) as journal:
            contents = journal.read()
            if contents and contents.revision > self._revision:
                return False
            self._take_in(contents.jobs if contents else None)
            self._strike_off_finished()
            if not self._jobs and not self._running:
                journal.remove()
                return False
            if self._jobs != self._stored:
                with contextlib.suppress(OSError):
                    journal.write(self._jobs.values(), self._revision)
                    self._stored = dict(self._jobs)
        return True

    def _waiting(self) -> list[tuple[int, Job]]:
        jobs = (job for job in self._jobs.values() if (job.key, job.due_ns) not in self._running)
        return [(self._next_turn_ns.get(job.key, job.due_ns), job) for job in jobs]

    def _start_due(self) -> None:
        now_ns = clock.now_ns()
        batches: dict[object, list[Job]] = {}
        for job in (job for due_ns, job in self._waiting() if due_ns <= now_ns):
            self._running.add((job.key, job.due_ns))
            # One that has failed before goes alone, and so cannot keep failing the others.
            batches.setdefault(job.key if job.failures else (job.kind, job.details.get("inode")), []).append(job)
        for jobs in sorted(batches.values(), key=lambda jobs: jobs[0].lasting):
            if jobs[0].lasting or not self._start_thread(jobs):
                self._work(jobs)

    def _start_thread(self, jobs: Sequence[Job]) -> bool:
        try:
            threading.Thread(target=self._work, args=(jobs,), daemon=True).start()
        except RuntimeError:
            return False
        return True

    def _sleep(self, poller: select.poll) -> bool:
        """Sleeps until a job is due, and returns whether the bell rang. poll(2) counts whole milliseconds."""
        due_ns = min([clock.now_ns() + _LONGEST_SLEEP_NS, *(due_ns for due_ns, _job in self._waiting())])
        if poller.poll(max(due_ns - clock.now_ns(), 0) // MILLISECOND):
            return True
        time.sleep(max(due_ns - clock.now_ns(), 0) / SECOND)
        return False

    def run(self) -> None:
        poller = select.poll()
        poller.register(self._bell, select.POLLIN)
        while self._refresh():
            self._start_due()
            while not self._sleep(poller):
                self._start_due()
            os.read(self._bell, 1 << 16)


def start(journal: Journal, handlers: Mapping[str, Handler], revision: int) -> None:
    """Starts a runner with a bell of its own. The caller holds the journal's lock."""
    journal.bell.unlink(missing_ok=True)
    os.mkfifo(journal.bell, 0o600)
    bell = os.open(journal.bell, os.O_RDWR | os.O_NONBLOCK)
    try:
        detach(NAME, [bell], Runner(journal.directory, bell, handlers, revision).run)
    finally:
        os.close(bell)
