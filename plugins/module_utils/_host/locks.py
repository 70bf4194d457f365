"""The locks by which writers to one interface take turns.

A lock is a bound name in the abstract socket namespace. That belongs to the network namespace, so all users and
containers that see an interface see its lock, and the kernel lets go of it when its holder dies.
"""

from __future__ import annotations

import contextlib
import errno
import socket
import time
from collections.abc import Iterable

from .._model.errors import ChaosError

PATIENCE_S = 120.0
# Interfaces share locks, so that a thousand of them do not need a thousand descriptors.
_LOCKS = 256
_POLL_S = 0.003


class LockedError(ChaosError):
    """Another writer holds the interface."""


def _bind(holder: socket.socket, name: str, patience_s: float) -> None:
    give_up = time.monotonic() + patience_s
    while True:
        try:
            return holder.bind(f"\0{name}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
        if time.monotonic() >= give_up:
            remedy = f"Find it with `ss -xap src @{name}`, and end it."
            raise LockedError(f"Another writer has held this interface for {patience_s:g} seconds. {remedy}")
        time.sleep(_POLL_S)


def take(held: contextlib.ExitStack, indexes: Iterable[int], wait: bool = True) -> None:
    """Locks interfaces of the thread's namespace, always in the same order."""
    for number in sorted({index % _LOCKS for index in indexes}):
        holder = held.enter_context(socket.socket(socket.AF_UNIX))
        _bind(holder, f"chaos.network/{number}", PATIENCE_S if wait else 0)
