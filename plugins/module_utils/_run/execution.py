"""Carrying out the plans of many interfaces, each of which goes on while another waits for packets to leave."""

from __future__ import annotations

import errno
import functools
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from .._kernel import clock, tc
from .._kernel.writer import Writer
from .._model.errors import KernelError
from .._model.units import SECOND
from .._plan.objects import Qdisc, State
from .._plan.operations import HelperStep, Plan, TxqueuelenStep, Wait
from .sessions import Session
from .views import by_session

# Packets that are still queued after this long are given up.
LONGEST_WAIT_NS = 5 * SECOND
_POLL_S = 0.005


class Run:
    """The plan of one interface, under way. With `may_vanish` it ends quietly if the interface goes."""

    def __init__(self, session: Session, held: State, steps: Plan, may_vanish: bool) -> None:
        self.session = session
        self.device = 0
        self.changes_links = any(isinstance(step, (HelperStep, TxqueuelenStep)) for _direction, step in steps)
        self._writer = Writer(session.netlink, held)
        self._steps = deque(steps)
        self._may_vanish = may_vanish
        self._wait = Wait()
        self._wait_ends_ns = 0

    def advance(self, not_after_ns: int | None, origin: Callable[[], int]) -> bool:
        """Write up to the next wait. False once there is nothing more to do."""
        try:
            while self._steps:
                direction, step = self._steps.popleft()
                if isinstance(step, Wait):
                    ends_ns = clock.now_ns() + min(step.most_ns, LONGEST_WAIT_NS)
                    self._wait, self._wait_ends_ns = step, min(ends_ns, not_after_ns or ends_ns)
                    self.device = self._writer.device(direction) if step.handles else 0
                    return True
                self._writer.write(direction, step, origin)
        except KernelError as error:
            if not (self._may_vanish and error.code == errno.ENODEV):
                raise
        return False

    def is_ready(self, qdiscs: Iterable[Qdisc]) -> bool:
        watched = set(self._wait.handles)
        queued = (qdisc.counters["backlog_packets"] for qdisc in qdiscs if qdisc.handle in watched)
        return max(queued, default=0) <= self._wait.packets or clock.now_ns() >= self._wait_ends_ns


def execute(runs: Sequence[Run], not_after_ns: int | None = None) -> None:
    """No wait goes past `not_after_ns`, when an expiry needs the locks that the caller holds."""
    # All new windows of `drop` count from the moment that the first is written, and so keep in step.
    origin = functools.cache(clock.now_ns)
    waiting = [run for run in runs if run.advance(not_after_ns, origin)]
    while waiting:
        devices = by_session((run.session, run.device) for run in waiting if run.device)
        qdiscs = {session: tc.list_qdiscs(session.netlink, set(indexes)) for session, indexes in devices.items()}
        ready = {run for run in waiting if not run.device or run.is_ready(qdiscs[run.session][run.device])}
        if not ready:
            time.sleep(_POLL_S)
        waiting = [run for run in waiting if run not in ready or run.advance(not_after_ns, origin)]
