"""Matched packets are impaired and no others, whatever their shape. Each rule drops all that it matches."""

import dataclasses
import ipaddress

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import frames, results, traffic
from tests.support.frames import DOT1AD, DOT1Q, Packet
from tests.support.network import SERVER_IPV4, SERVER_IPV6

NEAR = ("192.0.2.1", "2001:db8:1::1")
FAR = ("198.51.100.130", "2001:db8:2::82")
OTHER = ("198.51.100.127", "2001:db8:2::7f")
FAR_NETWORKS = ["198.51.100.128/25", "2001:db8:2::80/121"]
CONVERSATIONS = [
    (NEAR, FAR, "udp", 40000, 5201),
    (FAR, NEAR, "tcp", 5201, 40000),
    (NEAR, OTHER, "tcp", 7999, 8101),
    (OTHER, NEAR, "udp", 8000, 5202),
    (OTHER, FAR, "tcp", 5200, 8100),
    (NEAR, OTHER, "sctp", 40000, 5201),
    (NEAR, FAR, "icmp", 5201, 5201),
    (FAR, OTHER, "gre", 5201, 5201),
]
PRIORITY_BITS = 0xA000
TAGS = [
    (),
    ((DOT1Q, 100),),
    ((DOT1Q, PRIORITY_BITS | 200),),
    ((DOT1AD, 200), (DOT1Q, 100)),
    ((DOT1Q, 100), (DOT1Q, 300)),
]
# One for each conversation: EF with each ECN bit, its two neighbours, AF41, and both ends of the range.
TRAFFIC_CLASSES = [46 << 2, 46 << 2 | 3, 45 << 2 | 3, 47 << 2, 34 << 2 | 1, 0, 63 << 2 | 2, 3]
IP_PACKETS = [
    Packet(src[family], dst[family], proto, src_port, dst_port, shape, traffic_class=traffic_class)
    for (src, dst, proto, src_port, dst_port), traffic_class in zip(CONVERSATIONS, TRAFFIC_CLASSES, strict=True)
    for family, shapes in enumerate([frames.IPV4_SHAPES, frames.IPV6_SHAPES])
    for shape in shapes
]
NOT_IP = dataclasses.replace(IP_PACKETS[0], is_ip=False)
ETHERNET_PACKETS = [dataclasses.replace(packet, tags=tags) for packet in [*IP_PACKETS, NOT_IP] for tags in TAGS]


def speaks(packet, *protocols):
    return packet.is_ip and packet.proto in protocols


def ports(packet, protocols=("tcp", "udp")):
    """Source and destination port, or two impossible ones where the packet has none."""
    real = speaks(packet, *protocols) and packet.shape != "later-fragment"
    return (packet.src_port, packet.dst_port) if real else (-1, -1)


IP_CASES = {
    "port": ({"port": 5201}, lambda p: 5201 in ports(p)),
    "source port": ({"src_port": [5201, 8000]}, lambda p: ports(p)[0] in (5201, 8000)),
    "destination port and protocol": ({"dst_port": 5201, "proto": "sctp"}, lambda p: ports(p, ["sctp"])[1] == 5201),
    "port range": ({"port": "8000-8100"}, lambda p: any(8000 <= port <= 8100 for port in ports(p))),
    "protocols": ({"proto": ["icmp", "tcp"]}, lambda p: speaks(p, "icmp", "tcp")),
    "host": ({"host": FAR_NETWORKS}, lambda p: p.is_ip and (p.src in FAR or p.dst in FAR)),
    "both ends": ({"src": list(NEAR), "dst": FAR_NETWORKS}, lambda p: p.is_ip and p.src in NEAR and p.dst in FAR),
    "dscp": ({"dscp": "EF"}, lambda p: p.is_ip and p.traffic_class >> 2 == 46),
    "dscps": ({"dscp": ["be", "af41", "47-63"]}, lambda p: p.is_ip and p.traffic_class >> 2 in (0, 34, 47, 63)),
    "dscp and protocol": ({"dscp": 46, "proto": "tcp"}, lambda p: speaks(p, "tcp") and p.traffic_class >> 2 == 46),
    "one family": ({"dst": "::/0"}, lambda p: p.version == 6),
    "host and port": ({"host": list(OTHER), "port": 8100}, lambda p: p.src in OTHER and 8100 in ports(p)),
}
CASES = {
    **IP_CASES,
    "vlan": ({"vlan": 100}, lambda p: p.vlan == 100),
    "vlans and port": ({"vlan": [200, 300], "port": 5201}, lambda p: p.vlan == 200 and 5201 in ports(p)),
}
BRIDGE_PLACES = {"egress": {"interface": "eth2"}, "ingress": {"interface": "eth1", "direction": "ingress"}}

on_a_bridge_port = pytest.mark.parametrize("place", BRIDGE_PLACES.values(), ids=BRIDGE_PLACES)


def assert_drops_exactly(link, packets, matches, **options):
    expected = set(filter(matches, packets))
    assert expected
    assert len(expected) < len(packets)
    assert set(frames.dropped(link, packets, **options)) == expected


def assert_matches_without_ethernet(link, direction, cases, **options):
    holder = link.client if direction == "egress" else link.server
    for case in cases:
        match, matches = IP_CASES[case]
        api.impair(netns=holder.name, interface="eth0", direction=direction, match=match, loss=100, state="overridden")
        assert_drops_exactly(link, IP_PACKETS, matches, ethernet=False, **options)
    api.clear(netns=holder.name)


@on_a_bridge_port
def test_every_kind_of_frame_is_matched_rightly_on_a_bridge_port(bridged, place):
    assert frames.dropped(bridged, ETHERNET_PACKETS) == []

    for match, matches in CASES.values():
        api.impair(**place, match=match, loss="100%", state="overridden")
        assert_drops_exactly(bridged, ETHERNET_PACKETS, matches)


@pytest.mark.smoke
def test_a_port_is_matched_in_every_kind_of_frame(bridged):
    match, matches = CASES["port"]

    api.impair(interface="eth2", match=match, loss="100%")

    assert_drops_exactly(bridged, ETHERNET_PACKETS, matches)


@pytest.mark.parametrize("direction", ["egress", "ingress"])
def test_packets_are_matched_on_a_tun(network, host, direction):
    assert_matches_without_ethernet(network.tun(), direction, IP_CASES, quiet_s=0.25)


@pytest.mark.modern
def test_packets_are_matched_on_wireguard(network, host):
    link = network.wireguard()
    assert traffic.probe(link, 3, quiet_s=20).lost == []

    for direction in ("egress", "ingress"):
        assert_matches_without_ethernet(link, direction, ["port", "host"], quiet_s=1)


@on_a_bridge_port
def test_excluded_packets_are_left_alone(bridged, place):
    (match, matches), (port, has_port), (vlan, in_vlan) = CASES["host"], CASES["port"], CASES["vlan"]

    api.impair(**place, match=match, exclude=[port, vlan], loss="100%")

    assert_drops_exactly(bridged, ETHERNET_PACKETS, lambda p: matches(p) and not has_port(p) and not in_vlan(p))


@on_a_bridge_port
def test_a_rule_with_no_match_takes_every_frame_that_it_does_not_exclude(bridged, place):
    port, has_port = CASES["port"]

    api.impair(**place, exclude=[port], loss="100%")

    assert_drops_exactly(bridged, ETHERNET_PACKETS, lambda p: not has_port(p))


@on_a_bridge_port
def test_frames_pass_through_a_rule_unaltered(bridged, place):
    sent = [packet.ethernet_bytes(number) for number, packet in enumerate(ETHERNET_PACKETS)]
    unimpaired = traffic.carry(bridged, sent)

    api.impair(**place, match={"port": 5201}, delay="1ms")

    assert sorted(traffic.carry(bridged, sent)) == sorted(unimpaired)


@on_a_bridge_port
def test_a_frame_cut_short_does_not_hide_from_a_later_rule(bridged, place):
    whole = Packet(NEAR[1], FAR[1], shape="header-chain").ethernet_bytes(0)
    stumps = [whole[:length] for length in (20, 40, 55, 70)]
    assert traffic.carry(bridged, stumps)

    api.impair(**place, rules=[{"match": {"port": 5201, "host": list(FAR)}, "delay": "1ms"}, {"loss": "100%"}])

    assert traffic.carry(bridged, stumps) == []


@pytest.mark.parametrize("address", [SERVER_IPV4, SERVER_IPV6])
def test_a_port_is_delayed_for_local_sockets_of_either_family(dual_stack_link, address):
    api.impair(interface="eth0", match={"port": 5201}, delay="50ms")

    assert 50 <= traffic.least_delay_ms(dual_stack_link, address=address, port=5201) < 51
    assert traffic.least_delay_ms(dual_stack_link, address=address, port=5202) < 1


def test_an_empty_list_matches_nothing_and_warns(link):
    result = api.impair(interface="eth0", match={"host": []}, loss="100%")

    assert result["warnings"]
    assert traffic.loss_percent(link) == 0


@pytest.mark.parametrize(("key", "first", "source"), [("dst", "198.18.0.0", NEAR[0]), ("host", "2001:db8::", NEAR[1])])
def test_four_thousand_addresses_are_each_told_from_their_neighbours(link, key, first, source):
    addresses = [str(ipaddress.ip_address(first) + offset) for offset in range(8000)]
    listed = addresses[::2]

    api.impair(interface="eth0", match={key: listed}, loss="100%")

    assert [packet.dst for packet in frames.dropped(link, [Packet(source, dst) for dst in addresses])] == listed
    assert len(results.held()[0]["match"][key]) == 4000
