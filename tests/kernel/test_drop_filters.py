"""Dropping by pcap expressions."""

from unittest import mock

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._host import pcap
from tests.support import frames, results, traffic, witness
from tests.support.frames import DOT1AD, DOT1Q, Packet
from tests.support.network import CLIENT_IPV4, CLIENT_IPV6, SERVER_IPV4, SERVER_IPV6

pytestmark = pytest.mark.own

IPV4, IPV6 = (CLIENT_IPV4, SERVER_IPV4), (CLIENT_IPV6, SERVER_IPV6)
DNS, DNS6, WEB = Packet(*IPV4, dst_port=53), Packet(*IPV6, dst_port=53), Packet(*IPV4, "tcp", dst_port=80)
DNS_WITH_OPTIONS = Packet(*IPV4, dst_port=53, shape="options")
PLAIN = [DNS, DNS6, WEB, DNS_WITH_OPTIONS, Packet(*IPV4)]
DNS_100 = Packet(*IPV4, dst_port=53, tags=((DOT1Q, 0xA000 | 100),))
WEB_100 = Packet(*IPV4, "tcp", dst_port=80, tags=((DOT1Q, 100),))
DNS_200 = Packet(*IPV4, dst_port=53, tags=((DOT1Q, 200),))
DNS_100_200 = Packet(*IPV4, dst_port=53, tags=((DOT1AD, 100), (DOT1Q, 200)))
TAGGED = [DNS_100, WEB_100, DNS_200, DNS_100_200]


def test_a_packet_that_matches_any_expression_is_dropped(link):
    written = ["UDP port 53 and ip", "tcp[2:2] = 80"]
    api.impair(interface="eth0", drop={"filter": written})

    assert frames.dropped(link, PLAIN) == [DNS, WEB, DNS_WITH_OPTIONS]
    assert results.impairment() == {"drop": {"filter": written}}
    assert api.read_stats("eth0")["eth0"][0]["dropped"] == 3


@pytest.mark.parametrize("place", [{"interface": "eth2"}, {"interface": "eth1", "direction": "ingress"}], ids=str)
def test_vlan_sees_the_tag_that_a_bridge_keeps_in_metadata(bridged, place):
    cases = {
        "vlan": TAGGED,
        "not vlan": [DNS],
        "vlan 100": [DNS_100, WEB_100, DNS_100_200],
        "vlan 200": [DNS_200],
        "vlan 100 and udp port 53": [DNS_100],
        "udp and vlan 0x64": [DNS_100],
        "vlan 100 and vlan 200 and udp port 53": [DNS_100_200],
        "udp port 53": [DNS, DNS_100, DNS_200],
    }
    for expression, expected in cases.items():
        api.impair(**place, drop={"filter": expression})
        assert frames.dropped(bridged, [DNS, *TAGGED], quiet_s=0.05) == expected, expression


def test_vlan_also_sees_a_tag_that_a_raw_socket_left_in_the_frame(link):
    api.impair(interface="eth0", drop={"filter": "vlan 100 and udp port 53"})

    assert frames.dropped(link, [DNS, *TAGGED]) == [DNS_100]


@pytest.mark.parametrize("direction", ["egress", "ingress"])
def test_expressions_work_on_a_link_without_ethernet(network, enter, direction):
    link = network.tun()
    enter(link.client if direction == "egress" else link.server)
    api.impair(interface="eth0", direction=direction, drop={"filter": "udp port 53"})

    assert frames.dropped(link, PLAIN, ethernet=False) == [DNS, DNS6, DNS_WITH_OPTIONS]


def test_a_filter_works_behind_an_ebpf_mode(link):
    api.impair(interface="eth0", drop={"nth": 5, "filter": "udp[8:4] % 3 = 0"})

    assert traffic.probe(link, 60, quiet_s=0.05).lost == [n for n in range(60) if n % 5 == 4 or n % 3 == 0]


def test_the_most_and_the_longest_expressions_read_back(host):
    long = " or ".join(f"ether[{20 + number}:4] = {number}" for number in range(95))
    written = [long, *(f"udp port {port}" for port in range(99))]

    api.impair(interface="eth0", drop={"filter": written})

    assert results.impairment() == {"drop": {"filter": written}}


@pytest.mark.parametrize("check_mode", [False, True])
def test_a_bad_expression_says_why_and_changes_nothing(host, check_mode):
    api.impair(interface="eth0", drop={"nth": 3})
    cases = {
        "udp port": r"drop.filter: 'udp port' does not compile. libpcap says: .*syntax error",
        "vlan 5000": "libpcap says: .*5000",
        "ip6 protochain 6": "the kernel refuses",
        "vlan and ip6 protochain 6": "optimiser",
        "vlan and port " + " or ".join(map(str, range(1, 60))): "more than 2400 instructions",
        "port " + " or ".join(map(str, range(1, 100))): "more than 6000 instructions",
    }
    with witness.untouched(host):
        for expression, message in cases.items():
            with pytest.raises(api.InputError, match=message):
                api.impair(interface="eth*", drop={"nth": 4, "filter": ["tcp", expression]}, check_mode=check_mode)


def test_only_a_new_expression_needs_libpcap(host):
    api.impair(interface="eth0", drop={"filter": "tcp"})
    pcap.library.cache_clear()

    with mock.patch.object(pcap, "_NAMES", ("libpcap.so.absent",)):
        assert api.capabilities()["libpcap"] is False
        with witness.untouched(host):
            for check_mode in (False, True):
                with pytest.raises(api.UnsupportedError, match=r"libpcap0\.8"):
                    api.impair(interface="eth0", drop={"filter": "udp"}, check_mode=check_mode)
        assert api.impair(interface="eth0", drop={"filter": "tcp"}, rate="1mbit")["changed"]
        assert api.clear()["changed"]
