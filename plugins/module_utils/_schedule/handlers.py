"""What the runner does for each kind of job. A handler that raises is tried again, so it must be safe to repeat."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from .._run import timers, unconfirmed, undoing
from .._scenario import player
from .journal import Job

HANDLERS: Mapping[str, Callable[[Sequence[Job]], None]] = {
    player.KIND: player.play,
    timers.EXPIRE: timers.expire,
    unconfirmed.KIND: undoing.time_out,
}
