"""Kernel objects as plain values. The same types say what the kernel holds and what we want it to hold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Union

from .._model.impairment import Slot

if TYPE_CHECKING:
    from .gates import Gate
    from .rigs import PlugCommand, Shaper
from .._model.ports import MARKS

TBF, NETEM, PFIFO, BFIFO, HTB, PLUG = "tbf", "netem", "pfifo", "bfifo", "htb", "plug"
# What the ingress hook does: nothing, send packets to the helper, or send them to a helper that is gone.
IDLE, REDIRECT, BROKEN = "idle", "redirect", "broken"


@dataclass(frozen=True)
class Link:
    """`lower` is the device that this one sends through; `details` are the attributes of its kind."""

    index: int
    name: str
    altnames: tuple[str, ...] = ()
    mtu: int = 1500
    txqueuelen: int = 1000
    kind: str = ""
    ethernet: bool = True
    loopback: bool = False
    up: bool = True
    master: int = 0
    lower: int = 0
    details: bytes = field(default=b"", compare=False, repr=False)

    @property
    def frame_bytes(self) -> int:
        return self.mtu + 14

    @property
    def port(self) -> str | None:
        """`port1` or `port2` where an appliance has bound this device."""
        return next((port for port, mark in MARKS.items() if mark in self.altnames), None)


@dataclass(frozen=True)
class Tbf:
    """The kernel dumps the burst only as `burst_ticks`, so `burst_bytes` is an estimate once read."""

    bytes_per_second: int
    burst_ticks: int
    limit_bytes: int
    mark: int
    burst_bytes: int = field(compare=False)


@dataclass(frozen=True)
class Netem:
    """Chances are fractions of 2**32 - 1, each paired with its correlation. `gemodel` is (p, r, h, 1 - k).

    `takes_seed` is false once the kernel has shown that it ignores seeds.
    """

    limit: int
    delay_ns: int = 0
    jitter_ns: int = 0
    delay_correlation: int = 0
    loss: tuple[int, int] = (0, 0)
    gemodel: tuple[int, ...] = ()
    duplicate: tuple[int, int] = (0, 0)
    corrupt: tuple[int, int] = (0, 0)
    reorder: tuple[int, int] = (0, 0)
    gap: int = 0
    bytes_per_second: int = 0
    ecn: bool = False
    slot: Slot | None = None
    seed: int | None = None
    table_id: int = 0
    mark: int = 0
    takes_seed: bool = field(default=True, compare=False)


@dataclass(frozen=True)
class Fifo:
    limit: int
    in_bytes: bool = False

    def full_frames(self, frame_bytes: int) -> int:
        return self.limit // frame_bytes if self.in_bytes else self.limit


Settings = Union[Tbf, Netem, Fifo, "PlugCommand", None]


@dataclass(frozen=True)
class Qdisc:
    kind: str
    handle: int
    parent: int
    settings: Settings = None
    counters: Mapping[str, int] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Program:
    """A classic BPF filter. Programs run in order of `priority`, which the planner chooses."""

    code: bytes
    priority: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Tree:
    """The qdiscs of one device.

    A stack is a qdisc and its descendants. Slot 0 has the stack that is itself the root. Otherwise `splitter`
    is the root, each slot is one of its classes, `classifier` steers packets to them, and `record` says what
    they are for. Packets of a rule with `drop` reach its slot through one of the `gates`, which are classes too.
    `shapers` has the settings of the classes of scenarios, and `throttled` the other slots that someone has given a
    rate. `foreign` is another owner's root, then its descendants.
    """

    stacks: Mapping[int, tuple[Qdisc, ...]] = field(default_factory=dict)
    splitter: Qdisc | None = None
    classifier: tuple[Program, ...] = ()
    record: tuple[Program, ...] = ()
    foreign: tuple[Qdisc, ...] = ()
    gates: Mapping[int, Gate] = field(default_factory=dict)
    shapers: Mapping[int, Shaper] = field(default_factory=dict)
    throttled: frozenset[int] = frozenset()

    @property
    def root(self) -> Qdisc | None:
        """Our root, if the root is ours."""
        return self.splitter or (self.stacks[0][0] if self.stacks else None)

    def netems(self) -> Iterator[tuple[int, Netem]]:
        for stack in self.stacks.values():
            yield from ((qdisc.handle, qdisc.settings) for qdisc in stack if isinstance(qdisc.settings, Netem))


@dataclass(frozen=True)
class State:
    """All that concerns one interface. `ingress` is the tree of its helper device.

    `hook` is our filter on the clsact qdisc, if there is one, and `traces` (see `handles`) is what the hook
    and the helper remember of the interface's earlier state.
    """

    link: Link
    egress: Tree = field(default_factory=Tree)
    ingress: Tree = field(default_factory=Tree)
    helper: Link | None = None
    clsact: bool = False
    hook: str | None = None
    traces: int = 0
    others_on_ingress: bool = False
    others_on_clsact: bool = False

    @property
    def has_ours(self) -> bool:
        return bool(self.egress.root or self.helper or self.hook)
