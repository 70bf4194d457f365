"""The mark: 32 spare bits of a tbf or a netem, which change in the same message as its settings.

It says which values were given rather than sized by us. A root tbf or netem takes no filters, so it has no
record, and its mark also holds the rule's deadline and its consent to impair the management path.
"""

from __future__ import annotations

from .._model.rule import IMPAIR, REFUSE, Rule
from .._model.units import MILLISECOND

DEADLINE_STEP_NS = 20 * MILLISECOND

# The deadline counts steps on a dial of 62 days, twice the longest `expire`. Zero is no deadline.
_DIAL = (1 << 28) - 1
_IMPAIRS_MANAGEMENT = 1 << 28
LABEL_BITS = _DIAL | _IMPAIRS_MANAGEMENT

TBF_BURST_GIVEN, TBF_QUEUE_IN_PACKETS, TBF_QUEUE_IN_TIME = 1 << 29, 1 << 30, 1 << 31
NETEM_LIMIT_GIVEN, NETEM_LOSS_CORRELATED, NETEM_SEED_GIVEN = 1 << 29, 1 << 30, 1 << 31


def label(rule: Rule) -> int:
    deadline = 0 if rule.deadline_ns is None else rule.deadline_ns // DEADLINE_STEP_NS % _DIAL + 1
    return deadline | (_IMPAIRS_MANAGEMENT if rule.management == IMPAIR else 0)


def management(mark: int) -> str:
    return IMPAIR if mark & _IMPAIRS_MANAGEMENT else REFUSE


def deadline_ns(mark: int, now_ns: int) -> int | None:
    """The time nearest to now at which the dial shows this."""
    if not mark & _DIAL:
        return None
    earliest = now_ns // DEADLINE_STEP_NS - _DIAL // 2
    return (earliest + ((mark & _DIAL) - 1 - earliest) % _DIAL) * DEADLINE_STEP_NS
