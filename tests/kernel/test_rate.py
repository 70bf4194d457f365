"""Rates and queues, measured with packets."""

import socket
import statistics

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import results, traffic, witness
from tests.support.network import SERVER_IPV4
from tests.support.traffic import FULL_FRAME_BYTES, TCP_PAYLOAD_BYTES

FULL_FRAME_BITS = 8 * FULL_FRAME_BYTES


@pytest.mark.parametrize(
    ("bits_per_second", "frames", "run"),
    [
        pytest.param(100_000, 14, 2, marks=pytest.mark.own),
        pytest.param(1_000_000, 60, 5, marks=pytest.mark.own),
        pytest.param(10_000_000, 500, 10, marks=pytest.mark.own),
        pytest.param(100_000_000, 4000, 20, marks=pytest.mark.own),
        pytest.param(2_000_000, 100, 4, marks=pytest.mark.smoke),
        (20_000_000, 800, 4),
    ],
)
def test_steady_rate_is_within_five_percent(link, bits_per_second, frames, run):
    api.impair(interface="eth0", rate=f"{bits_per_second}bit", queue=frames)

    report = traffic.probe(link, frames, frame_bytes=FULL_FRAME_BYTES)

    assert report.lost == []
    assert report.bits_per_second(run) == pytest.approx(bits_per_second, rel=0.05)


@pytest.mark.own
def test_a_gigabit_is_within_five_percent(link):
    # Jumbo frames let one Python thread outrun the rate with room to spare.
    for end in (link.client, link.server):
        end.ip("link set eth0 mtu 9000")
    api.impair(interface="eth0", rate="1gbit", queue=6000)

    report = traffic.probe(link, 6000, frame_bytes=9014)

    assert report.lost == []
    assert report.bits_per_second(30) == pytest.approx(1e9, rel=0.05)


@pytest.mark.own
@pytest.mark.parametrize(
    "place", [{"match": {"port": 5201}}, {"interface": "eth1", "direction": "ingress"}], ids=["scoped", "ingress"]
)
def test_rate_counts_whole_frames_wherever_the_rule_is(bridged, place):
    api.impair(**{"interface": "eth2", **place}, rate="1mbit", queue=600)

    report = traffic.probe(bridged, 600, frame_bytes=100)

    assert report.bits_per_second(50) == pytest.approx(1e6, rel=0.05)


def test_a_burst_passes_at_once_and_the_rest_waits(link):
    api.impair(interface="eth0", rate="40kbit", burst=10 * FULL_FRAME_BYTES, queue=20)

    report = traffic.probe(link, 12, frame_bytes=FULL_FRAME_BYTES)

    assert [delay_ms < 150 for delay_ms in report.delays_ms] == [True] * 10 + [False] * 2


def test_a_delay_under_a_fast_rate_drops_nothing_below_that_rate(link):
    api.impair(interface="eth0", rate="1gbit", delay="200ms")

    report = traffic.probe(link, 15_000, per_second=30_000, frame_bytes=FULL_FRAME_BYTES)

    assert report.lost == []
    assert witness.options(link.client, "eth0", "netem")["limit"] > 1e9 * 0.2 / FULL_FRAME_BITS


def test_small_packets_below_the_rate_survive_a_long_delay(link):
    api.impair(interface="eth0", rate="2mbit", delay="1s")

    assert traffic.probe(link, 3000, per_second=2000, frame_bytes=64).lost == []


@pytest.mark.parametrize(
    ("options", "frames_waiting"),
    [
        ({"rate": "300kbit"}, 5),
        ({"rate": "300kbit", "queue": 10}, 10),
        ({"rate": "300kbit", "queue": "325ms"}, 8),
        ({"rate": "300kbit", "delay": "20ms"}, 5),
    ],
    ids=str,
)
def test_an_overloaded_link_queues_no_longer_than_its_bound(link, options, frames_waiting):
    api.impair(interface="eth0", **options)
    frame_ms = 1000 * FULL_FRAME_BITS / 300_000

    report = traffic.probe(link, 250, per_second=250, frame_bytes=FULL_FRAME_BYTES, quiet_s=0.3)

    assert report.loss_percent > 50
    # Two frames more cover the one that tbf holds while it waits for tokens, and the delay.
    assert frames_waiting - 1 < statistics.median(report.delays_ms[-10:]) / frame_ms < frames_waiting + 2


@pytest.mark.parametrize("options", [{}, {"delay": "20ms"}, {"delay": "20ms", "queue": "60ms"}], ids=str)
def test_a_burst_of_small_packets_that_takes_less_than_the_queues_time_is_not_lost(link, options):
    api.impair(interface="eth0", rate="1mbit", **options)

    assert traffic.probe(link, 60, frame_bytes=100).lost == []


def test_gso_bundles_queue_no_longer_than_frames(link):
    api.impair(interface="eth0", rate="100kbit", burst=5 * FULL_FRAME_BYTES, queue="1s")
    udp_segment = 103

    with link.client.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        sender.setsockopt(socket.SOL_UDP, udp_segment, 1472)
        for _bundle in range(12):
            sender.sendto(bytes(4 * 1472), (SERVER_IPV4, 9))

    assert 0 < api.read_stats("eth0")["eth0"][0]["backlog_bytes"] <= 100_000 / 8 + FULL_FRAME_BYTES


@pytest.mark.parametrize("options", [{}, {"delay": "20ms"}, {"delay": "20ms", "layer": "mine"}], ids=str)
def test_a_queue_changes_its_unit_without_loss(link, options):
    rule = {"interface": "eth0", "rate": "1mbit", **options}
    api.impair(**rule, queue="2s")

    with traffic.Flow(link, frame_bytes=FULL_FRAME_BYTES) as flow:
        for queue in (200, "2s"):
            flow.send(20)
            api.impair(**rule, queue=queue)

        assert flow.report().lost == []


def test_after_a_change_of_mtu_facts_tell_and_the_same_task_resizes_the_bucket(link):
    rule = {"interface": "eth0", "rate": "10mbit", "queue": "100ms"}
    api.impair(**rule)
    for end in (link.client, link.server):
        end.ip("link set eth0 mtu 9000")

    facts = api.read("eth0")["eth0"]
    assert (facts["rules"][0]["queue"], facts["divergences"][0]["applied"]) == ("100ms", "altered")
    assert api.impair(**rule)["changed"]
    assert traffic.probe(link, 5, frame_bytes=9014).lost == []


def test_one_tcp_flow_fills_a_long_fat_link(bridged):
    api.impair(interface="eth2", rate="100mbit", delay="150ms")
    ceiling = 100e6 * TCP_PAYLOAD_BYTES / FULL_FRAME_BYTES

    assert any(0.9 * 100e6 < rate < 1.02 * ceiling for rate in traffic.tcp_rates(bridged, seconds=30))


@pytest.mark.parametrize(
    ("rate", "bits_per_second", "summary"),
    [
        ("5Gbps", 5 * 10**9, "rate 5gbit"),
        pytest.param("40gbit", 40 * 10**9, "rate 40gbit", marks=pytest.mark.smoke),
        ("400gbit", 400 * 10**9, "rate 400gbit"),
        ("1.25MB/s", 10**7, "rate 10mbit"),
    ],
)
def test_rates_reach_the_kernel_in_the_right_unit(host, rate, bits_per_second, summary):
    result = api.impair(interface="eth0", rate=rate)

    assert result["divergences"] == []
    assert result["applied"][0]["summary"] == summary
    assert results.impairment()["rate"]["bits_per_second"] == bits_per_second
    assert witness.options(host, "eth0", "tbf")["rate"] * 8 == bits_per_second
    assert not api.impair(interface="eth0", rate=rate)["changed"]


def test_a_rate_below_the_minimum_is_refused_before_any_change(host):
    with witness.untouched(host), pytest.raises(api.ChaosError, match="100bit"):
        api.impair(interface="eth0", rate="1bit")


def test_the_minimum_rate_is_accepted(host):
    assert api.impair(interface="eth0", rate="100bit")["changed"]
    assert not api.impair(interface="eth0", rate="100bit")["changed"]


def test_a_rate_rounded_to_whole_bytes_diverges_and_is_then_unchanged(host):
    first, second = (api.impair(interface="eth0", rate="1001bit") for _ in range(2))

    rounded = {"field": "rate", "requested": "1001bit", "applied": "1kbit", "reason": "kernel-rounded"}
    assert first["divergences"] == second["divergences"] == [{"interface": "eth0", "direction": "egress", **rounded}]
    assert (first["changed"], second["changed"]) == (True, False)


@pytest.mark.parametrize(
    ("options", "kinds"), [({}, ["tbf", "bfifo"]), ({"delay": "10ms", "queue": 50}, ["tbf", "netem", "pfifo"])], ids=str
)
def test_a_rate_is_the_top_of_its_stack(host, options, kinds):
    api.impair(interface="eth0", rate="10mbit", **options)

    assert witness.kinds(host, "eth0") == kinds
