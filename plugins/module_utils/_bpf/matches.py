"""A match, and the traffic that a spared management path needs, as predicates."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from .._model.match import address_ranges, read_match
from .._model.rule import EGRESS, Match, SshPeer
from . import packet
from .packet import DST_PORT, ETHERTYPE, IP_ETHERTYPES, PROTO, SRC_PORT, VLAN, Field
from .predicate import ALWAYS, NEVER, Arm, Predicate, all_of, any_of, switch, within

_PROTOCOLS = {"tcp": (6, 6), "udp": (17, 17), "sctp": (132, 132), "icmp": (1, 58)}
_ARP, _LACP = 0x0806, 0x8809
_ICMPV6 = 58
# Multicast listener reports, without which a snooping switch stops forwarding neighbour solicitations, come too.
_NEIGHBOUR_DISCOVERY_TYPES = ((130, 137), (143, 143))
_TYPES_AND_CODES = [(first << 8, last << 8 | 255) for first, last in _NEIGHBOUR_DISCOVERY_TYPES]
NEIGHBOUR_DISCOVERY = all_of((within(PROTO, [(_ICMPV6, _ICMPV6)]), within(SRC_PORT, _TYPES_AND_CODES)))
_DHCP = Match(proto=("udp",), port=((67, 68), (546, 547)))


def _addresses(words: Sequence[Field], ranges: Sequence[tuple[int, int]]) -> Predicate:
    """An IPv6 address is four words: a range covers some values of the first wholly, and at most two in part."""
    if len(words) == 1:
        return within(words[0], ranges)
    shift = 32 * (len(words) - 1)
    rest = (1 << shift) - 1
    arms: list[Arm] = []
    partial = defaultdict(list)
    for first, last in ranges:
        low, high = first >> shift, last >> shift
        for word in sorted({low, high}):
            part = (first & rest if word == low else 0, last & rest if word == high else rest)
            if part != (0, rest):
                partial[word].append(part)
        whole = (low + bool(first & rest), high - (last & rest != rest))
        if whole[0] <= whole[1]:
            arms.append((*whole, ALWAYS))
    arms += [(word, word, _addresses(words[1:], parts)) for word, parts in partial.items()]
    return switch(words[0], sorted(arms, key=lambda arm: arm[0]))


def _network(match: Match, version: int) -> Predicate:
    tests = []
    for networks, ends in ((match.host, ("src", "dst")), (match.src, ("src",)), (match.dst, ("dst",))):
        if networks:
            ranges = address_ranges(networks, version)
            tests.append(
                any_of(_addresses(packet.ADDRESSES[version, end], ranges) for end in ends) if ranges else NEVER
            )
    if "icmp" in match.proto:
        tests.append(_protocols(match, version))
    if match.dscp:
        field, shift, above = packet.DSCP[version]
        tests.append(
            within(field, ((above | low << shift, above | (high + 1 << shift) - 1) for low, high in match.dscp))
        )
    return all_of(tests)


def _protocols(match: Match, version: int) -> Predicate:
    numbers = sorted(_PROTOCOLS[name][version == 6] for name in match.proto)
    return within(PROTO, ((number, number) for number in numbers))


def matches(match: Match) -> Predicate:
    """Ports come first, since they rule out most packets at the least cost."""
    tests = []
    for ranges, ends in (
        (match.port, (SRC_PORT, DST_PORT)),
        (match.src_port, (SRC_PORT,)),
        (match.dst_port, (DST_PORT,)),
    ):
        if ranges:
            tests.append(any_of(within(end, ranges) for end in ends))
    if match.vlan:
        tests.append(within(VLAN, match.vlan))
    if match.host or match.src or match.dst or match.dscp or "icmp" in match.proto:
        tests.append(switch(ETHERTYPE, ((kind, kind, _network(match, ip)) for ip, kind in IP_ETHERTYPES.items())))
    if match.proto and "icmp" not in match.proto:
        tests.append(_protocols(match, 4))
    return all_of(tests)


def management_traffic(peers: Iterable[SshPeer], direction: str) -> Predicate:
    addresses = defaultdict(list)
    for peer in peers:
        addresses[peer.inbound, peer.port].append(peer.address)
    sessions = []
    for (inbound, port), listed in sorted(addresses.items()):
        leaving = read_match("peers", {"proto": "tcp", "dst": listed, "src_port" if inbound else "dst_port": port}, [])
        if leaving:
            sessions.append(matches(leaving if direction == EGRESS else leaving.swapped()))
    return any_of((*sessions, within(ETHERTYPE, [(_ARP, _ARP), (_LACP, _LACP)]), NEIGHBOUR_DISCOVERY, matches(_DHCP)))
