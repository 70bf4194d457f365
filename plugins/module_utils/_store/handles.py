"""The numbers and names by which we know our own kernel objects. They are a stored format: never reuse one."""

from __future__ import annotations

import re

from .._netlink.links import Link
from .._tc.objects import HTB, NETEM, TBF, Program, Qdisc, State

# Minor numbers of classes. Each drop class has its blackhole as far above it again.
RULE_CLASSES, DROP_CLASSES = range(1, 1801), range(0x1000, 0x1000 + 1800)

FILTER_HANDLE = 0x7CA05
CLASSIFIER_CHAIN, RECORD_CHAIN = 0, 0x7CA05
# A list of programs takes consecutive priorities in one range, so that a new list can stand beside the old one.
RANGE_SIZE, PRIORITY_RANGES = 1024, range(1, 63)
# Last, because a packet that comes back from the ifb skips all ingress filters.
HOOK_PRIORITY = 0xFFF5

# Side effects to undo: we added the clsact qdisc; the interface's txqueuelen was 0, which a first qdisc makes 1000.
# Each is noted by the very message that causes it or by an earlier one, which a record could not be.
MADE_CLSACT, ZERO_TXQUEUELEN = 1, 2
SIDE_EFFECTS = MADE_CLSACT | ZERO_TXQUEUELEN
# The ifb notes them in its MTU, which it ignores. Below 1280 that also keeps IPv6 off the device.
IFB_MTU = 1000

# Handles that the kernel picks start at 0x8000, and those that people pick are small or round. Only format 1 had a
# tbf or a netem at the root, and bfifos from 0x4800 up.
_ROOTS = {TBF: 0x7CA1, NETEM: 0x7CA2, HTB: 0x7CA3}
_ROOT_ZERO_TXQUEUELEN = 4
_FIRST_BLACKHOLE, _FIRST_CHILD, _DEEPEST_STACK = 0x5800, 0x6000, 4


def root_handle(zero_txqueuelen: bool) -> int:
    return (_ROOTS[HTB] | (_ROOT_ZERO_TXQUEUELEN if zero_txqueuelen else 0)) << 16


def child_handle(minor: int, depth: int) -> int:
    return (_FIRST_CHILD + _DEEPEST_STACK * minor + depth) << 16


def blackhole_class(drop_class: int) -> int:
    return drop_class + DROP_CLASSES.start


def blackhole_handle(drop_minor: int) -> int:
    return (_FIRST_BLACKHOLE + drop_minor - DROP_CLASSES.start) << 16


def range_of(program: Program) -> int:
    return program.priority // RANGE_SIZE


def is_our_root(qdisc: Qdisc) -> bool:
    return qdisc.handle >> 16 & ~_ROOT_ZERO_TXQUEUELEN == _ROOTS.get(qdisc.kind)


def had_zero_txqueuelen(state: State) -> bool:
    root = state.egress.root
    remembered = state.side_effects & ZERO_TXQUEUELEN or (root and root.handle >> 16 & _ROOT_ZERO_TXQUEUELEN)
    return bool(remembered) or state.link.txqueuelen == 0


def ifb_name(index: int) -> str:
    return f"chaos-{index:x}"


def ifb_owner(link: Link) -> int | None:
    """Returns the interface whose incoming packets this device queues, if it is an ifb of ours."""
    found = re.fullmatch(r"chaos-([0-9a-f]+)", link.name) if link.kind == "ifb" else None
    return int(found[1], 16) if found else None
