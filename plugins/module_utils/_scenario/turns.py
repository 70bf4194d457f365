"""How players share an interface's lock with each other, and leave room for other writers."""

from __future__ import annotations

import contextlib
import threading
import time
import weakref
from collections.abc import Iterator

from .._kernel import clock, locks
from .._model.units import MILLISECOND, SECOND
from .._run.sessions import Session

# A writer that is waiting finds the lock free in a pause this long.
_PAUSE_NS = round(1.5 * locks.POLL_S * SECOND)
_LONGEST_BUSY_NS = 250 * MILLISECOND


class Turns:
    """Players queue here, because a wait for the lock itself is a poll and would make them late."""

    def __init__(self) -> None:
        self._queue = threading.Lock()
        self._busy_since_ns = self._free_since_ns = 0

    @contextlib.contextmanager
    def taken(self, session: Session, index: int) -> Iterator[None]:
        with self._queue:
            if clock.now_ns() - self._busy_since_ns > _LONGEST_BUSY_NS:
                time.sleep(max(self._free_since_ns + _PAUSE_NS - clock.now_ns(), 0) / SECOND)
            if clock.now_ns() - self._free_since_ns >= _PAUSE_NS:
                self._busy_since_ns = clock.now_ns()
            try:
                with contextlib.ExitStack() as held:
                    with session.entered():
                        locks.take(held, [index])
                    yield
            finally:
                self._free_since_ns = clock.now_ns()


_SHARED: weakref.WeakValueDictionary[tuple[int, int], Turns] = weakref.WeakValueDictionary()
_SHARING = threading.Lock()


def of(session: Session, index: int) -> Turns:
    with _SHARING:
        return _SHARED.setdefault((session.inode, index), Turns())
