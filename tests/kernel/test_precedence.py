"""Which one of several rules a packet meets. Each rule's delay tells it from the others."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import frames, results, traffic, witness
from tests.support.network import CLIENT_IPV4, SERVER_IPV4

STEP_MS = 20

# From the strongest claim on a probe to the weakest.
CLAIMS = [
    {"priority": 1},
    {"match": {"port": 5201}},
    {"match": {"dst": SERVER_IPV4}},
    {"match": {"dst": "10.77.0.0/16"}},
    {"match": {"proto": "udp"}, "layer": "a"},
    {"match": {"proto": "udp"}, "layer": "b"},
    {"layer": "rest"},
    {"match": {"port": 5201, "dst": SERVER_IPV4}, "priority": -1},
]


def delay_met_ms(link, **flow_options):
    return traffic.least_delay_ms(link, **flow_options) // STEP_MS * STEP_MS


@pytest.mark.parametrize("order", [list, reversed], ids=["strongest first", "weakest first"])
def test_a_packet_meets_only_the_strongest_rule_whatever_the_order_of_tasks(link, order):
    rules = [{**claim, "delay": STEP_MS * rank} for rank, claim in enumerate(CLAIMS, start=1)]
    for rule in order(rules):
        api.impair(interface="eth0", **rule)

    listed_ms = [state["impairment"]["latency"]["delay_ns"] / 1e6 for state in results.held()]
    assert listed_ms == [rule["delay"] for rule in rules]
    for rule in rules:
        assert delay_met_ms(link) == rule["delay"]
        api.impair(interface="eth0", **{**rule, "delay": 0})


def test_a_protocol_outranks_a_vlan(bridged):
    udp, tcp = (frames.Packet("192.0.2.1", "192.0.2.2", proto, tags=((frames.DOT1Q, 7),)) for proto in ("udp", "tcp"))

    api.impair(interface="eth2", rules=[{"match": {"vlan": 7}, "loss": 100}, {"match": {"proto": "udp"}, "delay": 1}])

    assert frames.dropped(bridged, [udp, tcp]) == [tcp]


def test_the_longest_prefix_is_judged_for_each_packet(link):
    api.impair(
        interface="eth0",
        rules=[
            {"match": {"dst": ["10.0.0.0/8", "192.0.2.1"]}, "delay": "20ms"},
            {"match": {"dst": "10.77.0.0/16"}, "delay": "40ms"},
        ],
    )

    assert delay_met_ms(link) == 40


@pytest.mark.smoke
def test_a_higher_priority_hides_another_layers_rule_until_it_is_cleared(link):
    place = {"interface": "eth0", "match": {"host": SERVER_IPV4}}
    api.impair(**place, layer="wan", priority=-100, delay="40ms")

    api.impair(**place, layer="partition", priority=100, loss="100%")
    assert traffic.loss_percent(link) == 100

    api.clear(interface="eth0", layer="partition")
    assert delay_met_ms(link) == 40


def test_an_excluded_packet_falls_through_to_the_next_rule(link):
    api.impair(interface="eth0", layer="top", priority=1, exclude=[{"port": 5201}], delay="60ms")
    api.impair(interface="eth0", delay="20ms")

    assert (delay_met_ms(link, port=5201), delay_met_ms(link, port=5202)) == (20, 60)


def test_both_directions_swap_source_and_destination_on_the_way_in(link):
    api.impair(interface="eth0", direction="both", match={"dst": SERVER_IPV4, "dst_port": 5201}, delay="40ms")
    back = link.reversed()

    assert delay_met_ms(link, port=5201) == 40
    assert delay_met_ms(back, address=CLIENT_IPV4, source_port=5201, port=6000) == 40
    assert delay_met_ms(back, address=CLIENT_IPV4, source_port=6000, port=5201) == 0


def test_each_of_256_rules_meets_its_own_packets(link):
    rules = [{"match": {"dst_port": 6000 + 2 * index}, "delay": f"{2 * index + 2}us"} for index in range(256)]
    api.impair(interface="eth0", rules=rules)
    # Rule n gets n % 5 + 1 packets, and the port after its own gets one that no rule may count.
    ports = [port for index in range(256) for port in [6000 + 2 * index] * (index % 5 + 1) + [6001 + 2 * index]]

    assert frames.dropped(link, [frames.Packet("192.0.2.1", "192.0.2.2", dst_port=port) for port in ports]) == []

    netems = [qdisc for qdisc in witness.qdiscs(link.client, "eth0", counters=True) if qdisc["kind"] == "netem"]
    netems.sort(key=lambda qdisc: qdisc["options"]["delay"]["delay"])
    assert [qdisc["packets"] for qdisc in netems] == [index % 5 + 1 for index in range(256)]
    assert not api.impair(interface="eth0", rules=rules)["changed"]


@pytest.mark.parametrize(
    ("rules", "limit"),
    [
        ([{"match": {"dst_port": port}} for port in range(1, 514)], "512"),
        ([{"match": {"dst": [f"198.18.{index // 128}.{index % 128 * 2}" for index in range(16_385)]}}], "16,?384"),
    ],
    ids=["rules", "addresses"],
)
def test_more_than_an_interface_can_hold_is_refused_before_any_change(host, rules, limit):
    with witness.untouched(host), pytest.raises(api.ChaosError, match=limit):
        api.impair(interface="eth0", delay="1ms", rules=rules)
