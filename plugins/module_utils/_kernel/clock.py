"""The clock that deadlines are on. It never steps, and it goes on while the machine is suspended."""

from __future__ import annotations

import time


def now_ns() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)
