"""Where the schedule of this user and network namespace is kept. The directory exists only while it has jobs."""

from __future__ import annotations

import os
from pathlib import Path

from .._kernel import namespaces

# The second is for unprivileged writers on a host whose operator has made it.
_PARENTS = ("/run", "/run/chaos")
_LAST_RESORT = "/tmp"


def directory() -> Path:
    """Its name holds the boot's id, because deadlines count from the boot and /tmp can outlast one."""
    parent = next((path for path in _PARENTS if os.access(path, os.W_OK, effective_ids=True)), _LAST_RESORT)
    return Path(parent, f"chaos-schedule-{os.geteuid()}-{namespaces.identity()}")
