"""The numbers and names by which we know our own kernel objects. They are a stored format: never reuse one."""

from __future__ import annotations

import re

from .objects import BFIFO, HTB, NETEM, PFIFO, TBF, Link, Qdisc, State

ROOT_PARENT = 0xFFFFFFFF
MAX_SLOT = 1800
# The last slots are for scenarios (see `rigs`), so that the settings of other classes need not be read.
RULE_SLOTS, RIG_SLOTS = range(1, 1545), range(1545, MAX_SLOT + 1)
# The minor numbers of the classes that carry out `drop` (see `gates`). Each one's sink is as far above it again.
FIRST_GATE = 0x1000
GATES = range(FIRST_GATE, FIRST_GATE + MAX_SLOT)
SINK_KIND = "blackhole"

FILTER_HANDLE = 0x7CA05
CLASSIFIER_CHAIN, RECORD_CHAIN = 0, 0x7CA05
# Last, because a packet that comes back from the helper skips all ingress filters.
HOOK_PRIORITY = 0xFFF5

# Traces: we added the clsact qdisc; the interface's txqueuelen was 0, which a first qdisc turns into 1000.
MADE_CLSACT, ZERO_TXQUEUELEN = 1, 2
TRACES = MADE_CLSACT | ZERO_TXQUEUELEN
# The helper keeps the traces in its MTU, which ifb ignores. Below 1280 it also keeps IPv6 off the device.
HELPER_MTU = 1000

# Handles that the kernel picks start at 0x8000, and those that people pick are small or round.
_ROOTS = {TBF: 0x7CA1, NETEM: 0x7CA2, HTB: 0x7CA3}
_ROOT_ZERO_TXQUEUELEN = 4
_FIRST_BFIFO, _FIRST_SINK, _FIRST_CHILD = 0x4800, 0x5800, 0x6000
_CHILDREN = (TBF, NETEM, PFIFO)
_PFIFO_UNDER_NETEM = 3


def root_handle(kind: str, zero_txqueuelen: bool) -> int:
    return (_ROOTS[kind] | (_ROOT_ZERO_TXQUEUELEN if zero_txqueuelen else 0)) << 16


def child_handle(kind: str, slot: int, under_netem: bool) -> int:
    """A fifo that replaces a netem needs another handle than the netem's child, which is still there."""
    if kind == BFIFO:
        return (_FIRST_BFIFO + 2 * slot + under_netem) << 16
    return (_FIRST_CHILD + 4 * slot + (_PFIFO_UNDER_NETEM if under_netem else _CHILDREN.index(kind))) << 16


def sink_class(gate: int) -> int:
    return gate + FIRST_GATE


def sink_handle(gate: int) -> int:
    return (_FIRST_SINK + (gate & 0xFFFF) - FIRST_GATE) << 16


def is_our_root(qdisc: Qdisc) -> bool:
    return qdisc.handle >> 16 & ~_ROOT_ZERO_TXQUEUELEN == _ROOTS.get(qdisc.kind)


def had_zero_txqueuelen(state: State) -> bool:
    root = state.egress.root
    remembered = state.traces & ZERO_TXQUEUELEN or (root and root.handle >> 16 & _ROOT_ZERO_TXQUEUELEN)
    return bool(remembered) or state.link.txqueuelen == 0


def helper_name(index: int) -> str:
    return f"chaos-{index:x}"


def helped_index(link: Link) -> int | None:
    """The interface that `link` is the helper of, if it is one."""
    found = re.fullmatch(r"chaos-([0-9a-f]+)", link.name) if link.kind == "ifb" else None
    return int(found[1], 16) if found else None
