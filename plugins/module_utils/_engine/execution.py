"""Carrying out the plans of many interfaces and reading them back. Each goes on while another waits for its packets."""

from __future__ import annotations

import errno
import time
from collections import deque
from collections.abc import Iterable, Sequence

from .._host import clock
from .._model.errors import ChaosError, KernelError
from .._model.units import SECOND
from .._netlink import tc
from .._netlink.messages import Reply
from .._plan.goals import first_deadline_ns
from .._plan.planner import plan
from .._plan.steps import Wait
from .views import Change, InterfaceId, View, by_session, look
from .writer import Writer

# Packets that are still queued after this long are given up.
LONGEST_WAIT_NS = 5 * SECOND
_POLL_S = 0.005


class _Run:
    """The plan of one interface, under way. One that leaves nothing of ours ends quietly if the interface goes."""

    def __init__(self, change: Change, not_after_ns: int | None) -> None:
        self.session = change.before.session
        self.device = 0
        self._writer = Writer(self.session.netlink, change.before.state)
        self._steps = deque(change.steps)
        self._may_vanish = not change.wanted.has_ours
        self._not_after_ns = not_after_ns
        self._wait = Wait()
        self._wait_ends_ns = 0

    def advance(self) -> bool:
        """Writes up to the next wait, and returns whether there is more to do."""
        try:
            while self._steps:
                direction, step = self._steps.popleft()
                if isinstance(step, Wait):
                    ends_ns = clock.now_ns() + min(step.most_ns, LONGEST_WAIT_NS)
                    self._wait, self._wait_ends_ns = step, min(ends_ns, self._not_after_ns or ends_ns)
                    self.device = self._writer.device(direction) if step.handles else 0
                    return True
                self._writer.write(direction, step)
        except KernelError as error:
            if not (self._may_vanish and error.code == errno.ENODEV):
                raise
        return False

    def is_ready(self, qdiscs: Iterable[Reply]) -> bool:
        watched = set(self._wait.handles)
        queued = (tc.counters(reply)["backlog_packets"] for reply in qdiscs if reply["handle"] in watched)
        return max(queued, default=0) <= self._wait.packets or clock.now_ns() >= self._wait_ends_ns


def _execute(runs: Sequence[_Run]) -> None:
    waiting = [run for run in runs if run.advance()]
    while waiting:
        devices = by_session((run.session, run.device) for run in waiting if run.device)
        qdiscs = {session: tc.list_qdiscs(session.netlink, set(indexes)) for session, indexes in devices.items()}
        ready = {run for run in waiting if not run.device or run.is_ready(qdiscs[run.session][run.device])}
        if not ready:
            time.sleep(_POLL_S)
        waiting = [run for run in waiting if run not in ready or run.advance()]


def write(changes: Sequence[Change]) -> dict[InterfaceId, View]:
    """Writes changes, and returns the interfaces that were written to as read back. A failure leaves what was done.

    A write is verified when the plan from the read-back to the goal is empty. No wait goes past a deadline, since the
    expiry needs the locks that the caller holds.
    """
    busy = [change for change in changes if change.steps]
    not_after_ns = first_deadline_ns(rule for change in changes for rule in change.goal.rules.values())
    _execute([_Run(change, not_after_ns) for change in busy])
    after = {view.id: view for view in look(change.before.id for change in busy)}
    for change in busy:
        found = after.get(change.before.id)
        if (found.altered or plan(found.state, change.wanted)) if found else change.wanted.has_ours:
            raise ChaosError(
                f"{change.before.name} does not hold what was just written to it. "
                "Stop whatever else changes it or its qdiscs, and try again."
            )
    return after
