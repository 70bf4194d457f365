"""Generated programs steer each packet as the documented rules of matching and precedence say."""

import functools
import ipaddress
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.module_utils._model.impairment import NO_IMPAIRMENT
from ansible_collections.chaos.network.plugins.module_utils._model.match import read_exclude, read_match
from ansible_collections.chaos.network.plugins.module_utils._model.rule import (
    EGRESS,
    IMPAIR,
    INGRESS,
    MAX_RULES,
    SPARE,
    Rule,
    RuleKey,
    SshPeer,
)
from ansible_collections.chaos.network.plugins.module_utils._netlink.links import Link
from ansible_collections.chaos.network.plugins.module_utils._plan.classifier import compile_rules
from tests.support import classic_bpf, frames
from tests.support.classic_bpf import Skb
from tests.support.frames import DOT1AD, DOT1Q, Packet

ROOT = 0x7CA30000
# No two of these networks are neighbours, so a list of them is merged only where one holds another.
NETWORKS = ["0.0.0.0/0", "10.0.0.0/8", "10.1.0.0/16", "10.1.2.3", "192.0.2.128/25", "255.255.255.255"]
NETWORKS += ["::/0", "2001:db8::/32", "2001:db8:0:8000::/49", "2001:db8::80/121", "2001:db8::1", "fe80::/10"]
ADDRESSES = {
    4: ["10.1.2.3", "10.1.2.4", "10.255.255.255", "11.0.0.0", "192.0.2.127", "192.0.2.128", "255.255.255.255"],
    6: ["2001:db8::1", "2001:db8::7f", "2001:db8::ff", "2001:db8:0:8000::", "2001:db9::", "febf::1", "::a01:203"],
}
PORTS = [0, 22, 79, 80, 90, 91, 65535]
TAGS = [(), (), ((DOT1Q, 0xA007),), ((DOT1Q, 0),), ((DOT1AD, 100), (DOT1Q, 7))]
ITEMS = {
    "proto": ["tcp", "udp", "sctp", "icmp"],
    "vlan": [0, 7, "99-101"],
    **{key: [0, 22, "80-90", 65535] for key in ("port", "src_port", "dst_port")},
    **dict.fromkeys(("host", "src", "dst"), NETWORKS),
}
network = functools.cache(ipaddress.ip_network)


def rule(match=None, exclude=(), layer="default", direction=EGRESS, **settings):
    key = RuleKey(direction, read_match("match", match or {}, []), layer)
    return Rule(key, NO_IMPAIRMENT, read_exclude("exclude", exclude, []), **settings)


def compiled(rules, ethernet=True, spared=()):
    return compile_rules(dict(enumerate(rules, 1)), spared, ROOT, Link(1, "eth0", ethernet=ethernet))


def skb_of(packet, ethernet=True, offloaded=False):
    if not ethernet:
        return Skb(packet.ip_bytes(0), {4: 0x0800, 6: 0x86DD}[packet.version] if packet.is_ip else 0x88B5)
    if offloaded and packet.tags:
        return Skb(replace(packet, tags=packet.tags[1:]).ethernet_bytes(0), vlan_tag=packet.tags[0][1])
    return Skb(packet.ethernet_bytes(0))


def minor_of(programs, packet, **how):
    return classic_bpf.classify(programs, skb_of(packet, **how)) & 0xFFFF


def is_among(number, items):
    ranges = (str(item).split("-") for item in items)
    return number is not None and any(int(ends[0]) <= number <= int(ends[-1]) for ends in ranges)


def matched_prefix(written, packet):
    """None if the packet does not match, and -1 if it does with no address."""
    ports = {"src_port": [packet.src_port], "dst_port": [packet.dst_port], "port": [packet.src_port, packet.dst_port]}
    addresses = {"src": [packet.src], "dst": [packet.dst], "host": [packet.src, packet.dst]}
    if written.keys() - {"vlan"} and not packet.is_ip:
        return None
    holds = [packet.proto in written.get("proto", [packet.proto])]
    holds.append("vlan" not in written or is_among(packet.vlan, written["vlan"]))
    for key in ports.keys() & written.keys():
        holds.append(packet.shape != "later-fragment" and packet.proto != "icmp")
        holds.append(packet.proto in written.get("proto", ["tcp", "udp"]))
        holds.append(any(is_among(port, written[key]) for port in ports[key]))
    lengths = [-1]
    for key in addresses.keys() & written.keys():
        ends = [network(end).network_address for end in addresses[key]]
        widest = ([net.prefixlen for net in map(network, written[key]) if end in net] for end in ends)
        found = [min(nested) for nested in widest if nested]
        holds.append(bool(found))
        lengths += found
    return max(lengths) if all(holds) else None


def expected_minor(written_rules, packet):
    ranks = []
    for minor, written in enumerate(written_rules, 1):
        match = written["match"]
        prefix = matched_prefix(match, packet)
        if prefix is not None and all(matched_prefix(other, packet) is None for other in written["exclude"]):
            ports = any("port" in key for key in match)
            proto = "proto" in match and not (ports and set(match["proto"]) - {"icmp"} == {"tcp", "udp"})
            ranks.append((-written["priority"], not ports, -prefix, not proto, "vlan" not in match, minor))
    return min(ranks)[-1] if ranks else 0


def random_match(draw, fewest_keys):
    keys = draw.sample(list(ITEMS), draw.choice([fewest_keys, 1, 1, 2, 2, 3]))
    match = {key: draw.sample(ITEMS[key], draw.randint(1, min(4, len(ITEMS[key])))) for key in keys}
    return {**match, "proto": ["icmp", "tcp"]} if match.get("proto") == ["icmp"] and len(keys) > 1 else match


def random_packet(draw, ethernet):
    version = draw.choice([4, 6])
    return Packet(
        *draw.choices(ADDRESSES[version], k=2),
        draw.choice(["tcp", "tcp", "udp", "udp", "sctp", "icmp", "gre"]),
        *draw.choices(PORTS, k=2),
        draw.choice(frames.IPV4_SHAPES if version == 4 else frames.IPV6_SHAPES),
        draw.choice(TAGS) if ethernet else (),
        is_ip=draw.random() < 0.95,
    )


@given(st.integers(0, 2**32), st.integers(1, 12), st.booleans())
def test_random_rules_agree_with_a_plain_predicate(seed, count, ethernet):
    draw = random.Random(seed)
    written = [
        {
            "match": random_match(draw, 0),
            "exclude": [random_match(draw, 1) for _ in range(draw.choice([0, 0, 1, 3]))],
            "priority": draw.choice([0, 0, 0, -100, 100]),
            "layer": f"layer{position:02}",
        }
        for position in range(count)
    ]
    programs = compiled([rule(**item) for item in written], ethernet)
    for packet in (random_packet(draw, ethernet) for _ in range(80)):
        found = minor_of(programs, packet, ethernet=ethernet, offloaded=draw.random() < 0.5)
        assert found == expected_minor(written, packet), (packet, written)


def test_a_dual_stack_rule_competes_with_the_longest_prefix_that_the_packet_matched():
    pair = {"src": ["10.0.0.0/8", "2001:db8::/64"], "dst": ["192.0.2.1", "2001:db8::/32"]}
    programs = compiled([rule(pair), rule({"dst": "192.0.2.0/24"})])
    assert minor_of(programs, Packet("10.0.0.1", "192.0.2.1")) == 1


@pytest.mark.parametrize("ethernet", [True, False])
@pytest.mark.parametrize(
    ("version", "shape"), [(4, "plain"), (4, "options"), *((6, s) for s in frames.IPV6_SHAPES[:5])]
)
def test_a_truncated_packet_matches_by_what_is_left_of_it(version, shape, ethernet):
    src, dst = ADDRESSES[version][:2]
    programs = compiled([rule({"dst_port": 9}), rule({"dst": dst}), rule()], ethernet)
    packet = Packet(src, dst, shape=shape, tags=TAGS[-1] if ethernet else ())
    skb = skb_of(packet, ethernet)
    ip_start = len(skb.data) - len(packet.ip_bytes(0))
    header_end, ports_end = ip_start + {4: 20, 6: 40}[version], len(skb.data) - 28
    for length in range(ip_start, len(skb.data)):
        minor = 1 if length >= ports_end else 2 if length >= header_end else 3
        assert classic_bpf.classify(programs, replace(skb, data=skb.data[:length])) == ROOT | minor, length


@pytest.mark.parametrize("length", range(14, 23))
def test_a_frame_cut_off_inside_its_tags_still_meets_the_catch_all(length):
    programs = compiled([rule({"dst_port": 9}), rule({"vlan": 100}), rule()])
    skb = skb_of(Packet(*ADDRESSES[4][:2], tags=TAGS[-1]))

    assert classic_bpf.classify(programs, replace(skb, data=skb.data[:length])) == ROOT | (2 if length >= 16 else 3)


def test_the_most_rules_each_get_their_own_packets():
    def host(number):
        return f"2001:db8::{number:x}" if number % 2 else f"10.0.{number // 256}.{number % 256}"

    programs = compiled([rule({"host": host(minor), "port": 1000 + minor}) for minor in range(1, MAX_RULES + 1)])
    for minor in (1, *range(2, MAX_RULES, 37), MAX_RULES):
        assert minor_of(programs, Packet(host(minor), host(minor + 2), dst_port=1000 + minor)) == minor
        assert minor_of(programs, Packet(host(minor), host(minor + 2), dst_port=1001 + minor)) == 0


def scattered(version, count, seed=1):
    """Even addresses, so that the one after each is not listed."""
    draw = random.Random(seed)
    kind, bits = {4: (ipaddress.IPv4Address, 31), 6: (ipaddress.IPv6Address, 127)}[version]
    return [kind(2 * draw.getrandbits(bits)) for _ in range(count)]


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("excluded", [False, True])
def test_thousands_of_addresses_match_exactly(version, excluded):
    listed = scattered(version, 4000)
    match, other = {"host": list(map(str, listed))}, ADDRESSES[version][0]
    programs = compiled([rule(exclude=[match]) if excluded else rule(match)])
    for address in (min(listed), max(listed), *listed[:6]):
        assert minor_of(programs, Packet(other, str(address))) == (not excluded)
        assert minor_of(programs, Packet(str(address), other)) == (not excluded)
        assert minor_of(programs, Packet(str(address + 1), other)) == excluded


def test_long_lists_of_sources_and_destinations_are_crossed():
    sources, destinations = (list(map(str, scattered(4, 2000, seed))) for seed in (1, 2))
    programs = compiled([rule({"src": sources, "dst": destinations})])
    for src, dst in zip(sources[:20], destinations, strict=False):
        assert minor_of(programs, Packet(src, dst)) == 1
        assert minor_of(programs, Packet(dst, src)) == 0


def test_lists_that_multiply_past_the_limit_are_refused_with_a_remedy():
    sources, destinations = (list(map(str, scattered(6, 3000, seed))) for seed in (1, 2))
    with pytest.raises(InputError, match=r"eth0.*split the rule"):
        compiled([rule({"src": sources, "dst": destinations})])


@pytest.mark.parametrize("direction", [EGRESS, INGRESS])
@pytest.mark.parametrize(
    ("leaving", "spared"),
    [
        (Packet("10.0.0.1", "10.0.0.9", "tcp", 22, 50000), True),
        (Packet("10.0.0.1", "10.0.0.9", "tcp", 50000, 22), False),
        (Packet("10.0.0.1", "10.0.0.9", "udp", 22, 50000), False),
        (Packet("10.0.0.1", "10.0.0.8", "tcp", 22, 50000), False),
        (Packet("2001:db8::1", "2001:db8::9", "tcp", 50000, 2222), True),
        (Packet("0.0.0.0", "255.255.255.255", "udp", 68, 67), True),
        (Packet("fe80::1", "ff02::1", "icmp", 135 << 8, 135 << 8), True),
        (Packet("fe80::1", "ff02::16", "icmp", 143 << 8, 143 << 8, "hop-by-hop"), True),
        (Packet("fe80::1", "ff02::1", "icmp", 128 << 8, 128 << 8), False),
    ],
)
def test_sparing_lets_only_the_management_traffic_by(leaving, spared, direction):
    peers = (SshPeer("10.0.0.9", 22, inbound=True), SshPeer("2001:db8::9", 2222, inbound=False))
    programs = compiled([rule(direction=direction, management=SPARE)], spared=peers)
    arriving = replace(leaving, src=leaving.dst, dst=leaving.src, src_port=leaving.dst_port, dst_port=leaving.src_port)
    verdict = classic_bpf.classify(programs, skb_of(leaving if direction == EGRESS else arriving))
    assert verdict == (ROOT if spared else ROOT | 1)


def test_only_a_rule_with_consent_meets_spared_traffic():
    rules = [rule(management=SPARE, priority=9), rule({"proto": "tcp"}, management=IMPAIR)]
    programs = compiled(rules, spared=[SshPeer("10.0.0.9", 22, inbound=True)])
    assert minor_of(programs, Packet("10.0.0.1", "10.0.0.9", "tcp", 22)) == 2
    assert minor_of(programs, Packet("10.0.0.1", "10.0.0.9", "tcp", 23)) == 1
    assert classic_bpf.classify(programs, Skb(bytes(12) + b"\x08\x06" + bytes(28))) == ROOT
