"""Looking up host names with a time limit: the way to the name server may be the very link that is impaired."""

from __future__ import annotations

import contextlib
import socket
import threading
import time
from collections.abc import Collection

_PATIENCE_S = 3.0
_THREADS = 32


def resolve(names: Collection[str]) -> dict[str, list[str]]:
    """The addresses of those names that could be looked up in time."""
    found: dict[str, list[str]] = {}
    waiting = iter(list(names))

    def work() -> None:
        for name in waiting:
            with contextlib.suppress(OSError, UnicodeError):
                found[name] = [str(entry[4][0]) for entry in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)]

    # Daemon threads, because a look-up cannot be interrupted and a pool would wait for it at exit.
    threads = [threading.Thread(target=work, daemon=True) for _number in range(min(len(names), _THREADS))]
    give_up = time.monotonic() + _PATIENCE_S
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(give_up - time.monotonic())
    return dict(found)
