"""A rule is a place plus an impairment. These types describe it within one interface."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from .impairment import NO_IMPAIRMENT, Impairment

EGRESS, INGRESS, BOTH = "egress", "ingress", "both"
REFUSE, SPARE, IMPAIR = "refuse", "spare", "impair"
DEFAULT_LAYER = "default"
PORT_PROTOCOLS = ("tcp", "udp")

MAX_RULES = 512
MAX_MATCH_ITEMS = 16384


@dataclass(frozen=True, order=True)
class Match:
    """A set of packets, in one canonical spelling. An empty field does not narrow it.

    Ports and VLANs are sorted, merged ranges (first, last). Addresses are sorted, merged networks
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

    @property
    def has_ports(self) -> bool:
        return bool(self.port or self.src_port or self.dst_port)

    @property
    def names_proto(self) -> bool:
        """False for the protocols that a port implies."""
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


@dataclass(frozen=True)
class Place:
    direction: str = EGRESS
    match: Match = EVERYTHING
    layer: str = DEFAULT_LAYER


@dataclass(frozen=True)
class Scenario:
    """What a rule holds while a player changes its impairment step by step.

    `token` names this playing, and `digest` its steps. `shape` has the kinds of its qdiscs. The place goes back to
    `earlier` at the rule's deadline. While it is `idle`, its packets go on to the next rule.
    """

    token: int
    digest: str
    start_ns: int
    shape: tuple[str, ...]
    earlier: Rule | None
    earlier_table_id: int = 0
    idle: bool = False
    stalled: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Rule:
    """`deadline_ns` is on the boot-time clock."""

    place: Place
    impairment: Impairment
    exclude: tuple[Match, ...] = ()
    priority: int = 0
    management: str = REFUSE
    deadline_ns: int | None = None
    scenario: Scenario | None = None

    @property
    def is_empty(self) -> bool:
        return self.impairment == NO_IMPAIRMENT and not self.scenario

    @property
    def resting(self) -> Rule | None:
        """What the place holds apart from a scenario."""
        return self.scenario.earlier if self.scenario else self

    def at(self, now_ns: int) -> Rule | None:
        """What expiry leaves of it."""
        if self.deadline_ns is None or self.deadline_ns > now_ns:
            return self
        return self.scenario.earlier.at(now_ns) if self.scenario and self.scenario.earlier else None

    def rank(self, prefix: int | None = None) -> tuple[object, ...]:
        """Sorts the winner first. `prefix` is the length that a given packet matched, by default the longest."""
        match = self.place.match
        return (
            self.place.direction,
            -self.priority,
            not match.has_ports,
            -(match.longest_prefix if prefix is None else prefix),
            not match.names_proto,
            not match.vlan,
            self.place.layer,
            sum(last - first + 1 for first, last in match.port + match.src_port + match.dst_port),
            len(match.proto),
            match,
        )


@dataclass(frozen=True, order=True)
class SshPeer:
    """An end of the management path. `port` is ours where the peer connects to us, and otherwise the peer's."""

    address: str
    port: int
    inbound: bool


def directions(direction: str) -> tuple[str, ...]:
    return (EGRESS, INGRESS) if direction == BOTH else (direction,)
