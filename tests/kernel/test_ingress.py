"""Ingress rules, their helper device, and other owners' filters."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import results, traffic, witness
from tests.support.network import CLIENT_IPV4

# Classic BPF: drop a frame longer than 500 bytes, and hand any other on to the next filter.
DROP_LONG_FRAMES = "bpf da bytecode '4,128 0 0 0,37 0 1 500,6 0 0 2,6 0 0 4294967295'"
INGRESS = {"interface": "eth0", "direction": "ingress"}


def incoming(measure, link, **options):
    return measure(link.reversed(), address=CLIENT_IPV4, **options)


def helpers(namespace):
    return [name for name in witness.links(namespace) if name.startswith("chaos-")]


@pytest.mark.smoke
def test_an_ingress_rule_delays_only_what_comes_in_and_leaves_no_trace(link):
    start = witness.snapshot(link.client)

    api.impair(**INGRESS, delay="50ms")

    assert 50 <= incoming(traffic.least_delay_ms, link) < 55
    assert traffic.least_delay_ms(link) < 5
    api.clear(interface="eth0")
    assert witness.snapshot(link.client) == start


def test_an_ingress_rule_is_reported_under_the_real_interface(host):
    api.impair(**INGRESS, delay="10ms")

    facts = api.read()

    assert helpers(host) == [f"chaos-{witness.links(host)['eth0']['ifindex']:x}"]
    assert [name for name in facts if facts[name]["status"] != "clean" or name.startswith("chaos-")] == ["eth0"]
    assert [(state["interface"], state["direction"]) for state in facts["eth0"]["applied"]] == [("eth0", "ingress")]


def test_an_ingress_delay_loses_none_of_a_burst(link):
    api.impair(**INGRESS, delay="200ms")

    assert incoming(traffic.probe, link, count=3000).numbers == list(range(3000))


def test_clearing_one_direction_leaves_the_other(link):
    api.impair(interface="eth0", direction="both", loss="100%")

    api.clear(**INGRESS)

    assert (traffic.loss_percent(link), incoming(traffic.loss_percent, link)) == (100, 0)
    assert helpers(link.client) == []


@pytest.mark.parametrize(("qdisc", "preference"), [("clsact", 1), ("clsact", 49152), ("ingress", 10)])
def test_another_owners_filter_goes_on_working_and_is_left_as_it_was(link, qdisc, preference):
    link.client.tc(f"qdisc add dev eth0 {qdisc}", f"filter add dev eth0 ingress pref {preference} {DROP_LONG_FRAMES}")
    start = witness.snapshot(link.client)

    api.impair(**INGRESS, delay="20ms")

    assert incoming(traffic.least_delay_ms, link) >= 20
    assert incoming(traffic.loss_percent, link, frame_bytes=1000) == 100
    api.clear(interface="eth0")
    assert witness.snapshot(link.client) == start


@pytest.mark.parametrize("hook", ["ingress", "egress"])
def test_a_filter_added_after_ours_survives_a_clear(host, hook):
    api.impair(**INGRESS, delay="20ms")
    host.tc(f"filter add dev eth0 {hook} pref 7 {DROP_LONG_FRAMES}")

    api.clear(interface="eth0")

    assert [entry["pref"] for entry in witness.filters(host, "eth0", hook)] == [7]
    assert helpers(host) == []


def test_another_owners_empty_clsact_stays(host):
    host.tc("qdisc add dev eth0 clsact")
    start = witness.snapshot(host)
    api.impair(**INGRESS, delay="20ms")

    api.clear(interface="eth0")

    assert witness.snapshot(host) == start


def test_a_renamed_interface_keeps_its_ingress_rule(host):
    api.impair(**INGRESS, delay="20ms")

    host.ip("link set eth0 down", "link set eth0 name uplink up")

    assert [state["direction"] for state in results.held("uplink")] == ["ingress"]


def test_the_helper_of_a_vanished_interface_goes_with_the_next_clear(host):
    api.impair(**INGRESS, delay="20ms")
    host.ip("link delete eth0")

    api.clear()

    assert helpers(host) == []


def test_a_helper_that_someone_deleted_is_rebuilt(link):
    api.impair(**INGRESS, delay="20ms")
    link.client.ip(f"link delete {helpers(link.client)[0]}")

    assert api.impair(**INGRESS, delay="20ms")["changed"]
    assert incoming(traffic.least_delay_ms, link) >= 20
