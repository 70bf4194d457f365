"""Reading rules, counters and capabilities."""

import os

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import processes, results, traffic, witness
from tests.support.network import CLIENT_IPV4

NOBODY = 65534


def counters(state):
    return state["tx_packets"], state["tx_bytes"], state["dropped"]


def test_each_interface_has_a_status(host):
    api.impair(interface="eth0", delay="10ms")
    host.tc("qdisc add dev eth1 root fq_codel")

    with witness.untouched(host):
        facts = api.read()

    assert [facts[name]["status"] for name in ("eth0", "eth1", "far-eth0")] == ["impaired", "foreign", "clean"]


@pytest.mark.smoke
def test_each_rule_counts_its_own_packets(link):
    api.impair(
        interface="eth0",
        rules=[
            {"layer": "slow", "match": {"port": 5201}, "delay": "1ms", "rate": "100mbit"},
            {"layer": "cut", "match": {"port": 5202}, "loss": "100%"},
            {"layer": "rest", "delay": "1ms"},
            {"layer": "incoming", "direction": "ingress", "delay": "1ms"},
        ],
    )

    traffic.probe(link, 7, port=5201)
    traffic.probe(link, 5, port=5202, quiet_s=0)
    traffic.probe(link, 3, port=5203)
    traffic.probe(link.reversed(), 2, address=CLIENT_IPV4)

    assert {state["layer"]: counters(state) for state in api.read_stats("eth0")["eth0"]} == {
        "slow": (7, 700, 0),
        "cut": (0, 0, 5),
        "rest": (3, 300, 0),
        "incoming": (2, 200, 0),
    }


def test_a_drop_is_counted_once_however_deep_the_stack(link):
    api.impair(interface="eth0", rate="10mbit", loss="100%")

    traffic.probe(link, 20, quiet_s=0)

    assert [counters(state) for state in api.read_stats("eth0")["eth0"]] == [(0, 0, 20)]


def test_delayed_packets_show_as_backlog(link):
    api.impair(interface="eth0", delay="60s")

    traffic.probe(link, 20, quiet_s=0)

    (state,) = api.read_stats("eth0")["eth0"]
    assert (state["backlog_packets"], state["backlog_bytes"]) == (20, 2000)


def test_changing_one_rule_leaves_another_and_its_counters_identical(link):
    def first_rule():
        (stats,) = (state for state in api.read_stats("eth0")["eth0"] if state["layer"] == "first")
        (netem,) = (qdisc for qdisc in witness.qdiscs(link.client, "eth0", counters=True) if qdisc["packets"] == 9)
        return results.lasting(results.held())[0], counters(stats), netem

    api.impair(interface="eth0", layer="first", match={"port": 5201}, priority=1, delay="10ms")
    api.impair(interface="eth0", match={"port": 5202}, delay="20ms")
    traffic.probe(link, 9, port=5201)
    traffic.probe(link, 4, port=5202)
    before = first_rule()

    api.impair(interface="eth0", match={"port": 5202}, delay="30ms", rate="1mbit", loss="5%")

    assert first_rule() == before


def test_reading_needs_no_privilege(host):
    api.impair(interface="eth0", direction="both", match={"port": 80}, delay="10ms")
    expected = results.lasting(results.held())
    api.read_stats("eth0")

    def read_as_nobody():
        os.setuid(NOBODY)
        assert results.lasting(results.held()) == expected
        assert len(api.read_stats("eth0")["eth0"]) == 2

    assert processes.exit_codes(read_as_nobody) == [0]


def test_writing_without_privilege_names_the_capability(host):
    api.impair(interface="eth1", delay="10ms")

    def impair_as_nobody():
        os.setuid(NOBODY)
        with pytest.raises(api.ChaosError, match="CAP_NET_ADMIN"):
            api.impair(interface="eth0", delay="10ms")

    with witness.untouched(host):
        assert processes.exit_codes(impair_as_nobody) == [0]


@pytest.mark.smoke
def test_capabilities_are_probed_without_touching_an_interface(host):
    with witness.untouched(host):
        found = api.capabilities()

    assert {"netem", "tbf", "htb"} <= set(found["kinds"])
    assert {"uniform", "normal", "pareto", "paretonormal"} <= set(found["distributions"])
    assert found["cbpf"] is True
