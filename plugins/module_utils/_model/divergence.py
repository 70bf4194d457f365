"""A difference between what was asked for and what packets get."""

from __future__ import annotations

from typing import Any, NamedTuple

KERNEL_ROUNDED = "kernel-rounded"
KERNEL_REJECTED = "kernel-rejected"
UNSUPPORTED = "unsupported-by-backend"
FOREIGN_STATE = "foreign-state"
NOT_RESTORED = "not-restored"


class Divergence(NamedTuple):
    """One difference. `field` is an option's name, and the two values are written as that option is."""

    field: str
    requested: Any
    applied: Any
    reason: str
