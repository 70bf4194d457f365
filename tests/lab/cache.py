"""Where the checkout is, and what ./dev keeps outside it."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ["CHAOS_DEV_CACHE"])
# Downloads are shared between clones. Whatever depends on a clone's files lives here instead.
CLONE_CACHE = CACHE / "clones" / hashlib.sha256(bytes(CHECKOUT)).hexdigest()[:12]


def cached(directory: Path, fill: Callable[[Path], None]) -> Path:
    """Return a directory that `fill` has filled exactly once, however many processes ask together."""
    ready = directory / ".ready"
    if ready.exists():
        return directory
    directory.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{directory}.lock").open("w", encoding="ascii") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ready.exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            fill(directory)
            ready.touch()
    return directory
