"""A rule: which packets of an interface it is for, what it does to them, and until when."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .impairment import NO_IMPAIRMENT, Impairment

EGRESS, INGRESS, BOTH = "egress", "ingress", "both"
REFUSE, SPARE, IMPAIR = MANAGEMENT = ("refuse", "spare", "impair")
DEFAULT_LAYER = "default"
PORT_PROTOCOLS = ("tcp", "udp")

MAX_RULES = 512
MAX_MATCH_ITEMS = 16384


@dataclass(frozen=True, order=True)
class Match:
    """A set of packets, in one canonical spelling. An empty field does not narrow it.

    Ports, VLANs and DSCPs are sorted, merged ranges (first, last). Addresses are sorted, merged networks
    (IP version, first address, prefix length).
    """

    proto: tuple[str, ...] = ()
    port: tuple[tuple[int, int], ...] = ()
    src_port: tuple[tuple[int, int], ...] = ()
    dst_port: tuple[tuple[int, int], ...] = ()
    host: tuple[tuple[int, int, int], ...] = ()
    src: tuple[tuple[int, int, int], ...] = ()
    dst: tuple[tuple[int, int, int], ...] = ()
    vlan: tuple[tuple[int, int], ...] = ()
    dscp: tuple[tuple[int, int], ...] = ()

    @property
    def has_ports(self) -> bool:
        return bool(self.port or self.src_port or self.dst_port)

    @property
    def names_proto(self) -> bool:
        """Whether it names protocols other than those that a port implies."""
        return self.proto != (PORT_PROTOCOLS if self.has_ports else ())

    @property
    def longest_prefix(self) -> int:
        return max((length for _version, _first, length in self.host + self.src + self.dst), default=-1)

    @property
    def size(self) -> int:
        return sum(map(len, vars(self).values())) - len(self.proto)

    def swapped(self) -> Match:
        """The same conversation, seen in the other direction."""
        return replace(self, src=self.dst, dst=self.src, src_port=self.dst_port, dst_port=self.src_port)


EVERYTHING = Match()


class RuleKey(NamedTuple):
    """What tells the rules of one interface apart."""

    direction: str = EGRESS
    match: Match = EVERYTHING
    layer: str = DEFAULT_LAYER


@dataclass(frozen=True)
class Table:
    """A distribution table. `written_entries` is more than the entries where it had to be thinned."""

    name: str
    id: int
    entries: Sequence[int] = field(default=(), compare=False, repr=False)
    written_entries: int = field(default=0, compare=False)


class Resources(NamedTuple):
    """What a rule took from the host when it was set, so that it can be built again with no file and no DNS.

    `tables` are the operator's, and `filters` pairs each pcap expression with its code.
    """

    tables: tuple[Table, ...] = ()
    filters: tuple[tuple[str, bytes], ...] = ()
    window_origin_ns: int | None = None


class Scenario(NamedTuple):
    """What makes a rule change step by step. `token` names this playing, and `digest` its steps.

    `shape` has the kinds of qdisc that can carry out every step.
    """

    token: int
    digest: str
    start_ns: int
    shape: tuple[str, ...]
    stalled: bool = False


class Pending(NamedTuple):
    """Says that a rule is one of the `size` of an unconfirmed change, which goes back to `earlier` at its deadline."""

    name: str
    deadline_ns: int
    size: int
    earlier: Rule | None


@dataclass(frozen=True)
class Rule:
    """An impairment for some packets. At `deadline_ns`, on the boot-time clock, `earlier` takes its place.

    One with no impairment is kept only to remember something: a removal that is `pending`, or in `unrestored` why an
    earlier rule could not be put back.
    """

    key: RuleKey
    impairment: Impairment = NO_IMPAIRMENT
    exclude: tuple[Match, ...] = ()
    priority: int = 0
    management: str = REFUSE
    deadline_ns: int | None = None
    earlier: Rule | None = None
    scenario: Scenario | None = None
    pending: Pending | None = None
    unrestored: str = ""
    resources: Resources = Resources()  # noqa: RUF009

    @property
    def is_active(self) -> bool:
        return bool(self.scenario) or self.impairment != NO_IMPAIRMENT

    @property
    def next_deadline_ns(self) -> int | None:
        return min(filter(None, (self.deadline_ns, self.pending and self.pending.deadline_ns)), default=None)

    def history(self) -> Iterator[Rule]:
        """Yields this rule, and each one that it may go back to."""
        yield self
        for earlier in filter(None, (self.earlier, self.pending and self.pending.earlier)):
            yield from earlier.history()

    def at(self, now_ns: int) -> Rule | None:
        """Returns what its deadlines leave of it."""
        if self.pending and self.pending.deadline_ns <= now_ns:
            return self.pending.earlier and self.pending.earlier.at(now_ns)
        if self.deadline_ns is None or self.deadline_ns > now_ns:
            return self
        left = self.earlier and self.earlier.at(now_ns)
        return replace(left or Rule(self.key), pending=self.pending) if self.pending else left

    def rank(self, prefix: int | None = None) -> tuple[object, ...]:
        """Sorts the winner first. `prefix` is the length that a given packet matched, by default the longest."""
        match = self.key.match
        return (
            self.key.direction,
            -self.priority,
            not match.has_ports,
            -(match.longest_prefix if prefix is None else prefix),
            not match.names_proto,
            not match.dscp,
            not match.vlan,
            self.key.layer,
            sum(last - first + 1 for first, last in match.port + match.src_port + match.dst_port),
            sum(last - first + 1 for first, last in match.dscp),
            len(match.proto),
            match,
        )


class SshPeer(NamedTuple):
    """An end of the management path. `port` is ours where the peer connects to us, and otherwise the peer's."""

    address: str
    port: int
    inbound: bool


def directions(direction: str) -> tuple[str, ...]:
    return (EGRESS, INGRESS) if direction == BOTH else (direction,)
