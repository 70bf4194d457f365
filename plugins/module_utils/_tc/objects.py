"""Kernel objects as plain values. The same types say what the kernel holds and what we want it to hold."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, TypeVar

from .._netlink import tc
from .._netlink.links import Link
from .._netlink.messages import Reply

TBF, NETEM, PFIFO, BFIFO, HTB, PLUG, BLACKHOLE = "tbf", "netem", "pfifo", "bfifo", "htb", "plug", "blackhole"
# What a kernel can lack, besides a kind of qdisc.
SEED, INGRESS_HOOK, SEVERAL_DUPLICATING = "seed", "ingress", "duplicate-beside-netem"
# What the ingress hook does: nothing, send packets to the ifb, or send them to an ifb that is gone.
IDLE, REDIRECT, BROKEN = "idle", "redirect", "broken"
# A rate in bytes a second that costs a packet no time.
UNLIMITED = 2**42

T = TypeVar("T")


class Settings:
    """The settings of a qdisc. The file of each kind has a subclass."""

    kind: ClassVar[str]

    def payloads(self, changing: bool) -> tuple[bytes | None, ...]:
        """Returns the options of each message that makes such a qdisc, or that changes one in place."""
        raise NotImplementedError

    def satisfies(self, wanted: Any) -> bool:
        """Whether a qdisc that was read with these settings needs no change."""
        return bool(self == wanted)

    def with_room_of(self: T, earlier: Any) -> T:
        """Returns these settings with a `limit` that still holds what the earlier ones let in."""
        limits = [getattr(settings, "limit", None) or 0 for settings in (self, earlier)]
        return replace(self, limit=max(limits)) if 0 < limits[0] < limits[1] else self  # type: ignore[type-var]

    def room(self, frame_bytes: int) -> int | None:
        """Returns how many full frames may wait for the rate, if this is the queue at the end of a stack."""
        return None

    def residence_ns(self, backlog_bytes: int) -> int:
        """Returns how long the last packet that entered takes to leave, at worst."""
        return 0


@dataclass(frozen=True)
class Qdisc:
    kind: str
    handle: int
    parent: int
    settings: Settings | None = None
    reply: Reply | None = field(default=None, compare=False, repr=False)

    @property
    def counters(self) -> dict[str, int]:
        return tc.counters(self.reply)

    def satisfies(self, wanted: Settings | None) -> bool:
        return self.settings.satisfies(wanted) if self.settings else wanted is None


# A qdisc and its descendants, each of which is the only child of the one before.
Stack = tuple[Qdisc, ...]


@dataclass(frozen=True)
class Program:
    """A BPF filter. Filters run in order of `priority`, which the planner chooses where it is zero.

    A classic one is its `code`. The kernel gives no reader the code of an eBPF one, so that is known by its `label`,
    and is written from its `listing`. That takes how far this process's clock is ahead of the kernel's.
    """

    code: bytes = b""
    priority: int = field(default=0, compare=False)
    label: str = ""
    option: str = field(default="", compare=False)
    listing: Callable[[int], str] | None = field(default=None, compare=False, repr=False)


class Rate(NamedTuple):
    """The rate of an htb class. One that someone else has given it is not `ours`."""

    bytes_per_second: int = UNLIMITED
    burst_ticks: int = 0
    ours: bool = True


class Branch(NamedTuple):
    """An htb class, with the qdiscs below it or else its filters. `parent` is the minor number of an inner class."""

    stack: Stack = ()
    rate: Rate = Rate()
    parent: int = 0
    filters: tuple[Program, ...] = ()
    options: bytes = b""


class Tree(NamedTuple):
    """The qdiscs of one device.

    `root` is ours, `branches` are its classes by minor number, `classifier` steers packets to them, and `record` says
    what they are for. Format 1 could have a stack at the root, which is branch 0. `foreign` is another owner's root,
    then its descendants. With `drains`, an empty tree is reached only once what is queued has left.
    """

    root: Qdisc | None = None
    branches: Mapping[int, Branch] = {}
    classifier: tuple[Program, ...] = ()
    record: tuple[Program, ...] = ()
    foreign: tuple[Qdisc, ...] = ()
    drains: bool = False

    def qdiscs(self) -> Iterator[Qdisc]:
        return (qdisc for branch in self.branches.values() for qdisc in branch.stack)


class State(NamedTuple):
    """All that concerns one interface. `ingress` is the tree of its ifb.

    `hook` is our filter on the clsact qdisc, if there is one. `side_effects` are what the hook and the ifb remember
    that we did to the interface.
    """

    link: Link
    egress: Tree = Tree()
    ingress: Tree = Tree()
    ifb: Link | None = None
    clsact: bool = False
    hook: str | None = None
    side_effects: int = 0
    others_on_ingress: bool = False
    others_on_clsact: bool = False

    @property
    def has_ours(self) -> bool:
        return bool(self.egress.root or self.ifb or self.hook)

    def tree(self, direction: str) -> Tree:
        return self.egress if direction == "egress" else self.ingress
