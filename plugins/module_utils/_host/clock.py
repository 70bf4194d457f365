"""The clock that deadlines are on. It never steps, and it goes on while the machine is suspended."""

from __future__ import annotations

import time
from pathlib import Path


def now_ns() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def namespace_offset_ns() -> int:
    """How far a time namespace has put this clock ahead of the one that eBPF programs read."""
    offsets = Path("/proc/self/timens_offsets")
    for line in offsets.read_text(encoding="ascii").splitlines() if offsets.exists() else ():
        name, seconds, nanoseconds = line.split()
        if name == "boottime":
            return int(seconds) * 10**9 + int(nanoseconds)
    return 0
