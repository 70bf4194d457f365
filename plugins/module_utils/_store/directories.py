"""Where a user's timers and the notes of their scenarios are kept. Each directory exists only while it is needed."""

from __future__ import annotations

import os
from pathlib import Path

from .._host import namespaces

# The second is for unprivileged writers on a host whose operator has made it.
_PARENTS = ("/run", "/run/chaos")
_LAST_RESORT = "/tmp"
_NOTES = "chaos-scenarios-"


def _parent() -> str:
    return next((path for path in _PARENTS if os.access(path, os.W_OK, effective_ids=True)), _LAST_RESORT)


def schedule() -> Path:
    """Returns that of this user and network namespace. Deadlines count from the boot, so its name has the boot's id."""
    return Path(_parent(), f"chaos-schedule-{os.geteuid()}-{namespaces.identity()}")


def own_notes() -> Path:
    """Returns where this user's scenarios say how far they have got. Any user can read it."""
    return Path(_parent(), f"{_NOTES}{os.geteuid()}")


def all_notes() -> list[Path]:
    """Returns those of all users. Anyone can write to the last resort, so there only our own counts."""
    found = [path for parent in _PARENTS for path in Path(parent).glob(f"{_NOTES}*")]
    own = Path(_LAST_RESORT, f"{_NOTES}{os.geteuid()}")
    return [*found, own] if own.is_dir() and own.lstat().st_uid == os.geteuid() else found
