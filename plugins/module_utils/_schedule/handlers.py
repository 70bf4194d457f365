"""What the runner does for each kind of job. A handler that raises is tried again, so it must be safe to repeat."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from .._run import timers, unconfirmed, undoing
from .journal import Job

HANDLERS: Mapping[str, Callable[[Sequence[Job]], None]] = {
    timers.EXPIRE: timers.expire,
    unconfirmed.KIND: undoing.time_out,
}
