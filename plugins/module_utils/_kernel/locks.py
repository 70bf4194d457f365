"""Turns for writers to one interface.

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
POLL_S = 0.003


def _bind(holder: socket.socket, name: str) -> None:
    give_up = time.monotonic() + PATIENCE_S
    while True:
        try:
            holder.bind(f"\0{name}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            if time.monotonic() > give_up:
                raise ChaosError(
                    f"Another writer has held this interface for {PATIENCE_S:g} seconds. "
                    f"Find it with `ss -xap src @{name}`, and end it."
                ) from None
            time.sleep(POLL_S)
        else:
            return


def take(held: contextlib.ExitStack, indexes: Iterable[int]) -> None:
    """In the thread's namespace, and always in the same order."""
    for number in sorted({index % _LOCKS for index in indexes}):
        _bind(held.enter_context(socket.socket(socket.AF_UNIX)), f"chaos.network/{number}")
