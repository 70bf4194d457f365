"""Delay and slots, measured with packets."""

import itertools
import statistics

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import results, traffic, witness
from tests.support.network import CLIENT_IPV4


def median_gap(times):
    return statistics.median(later - earlier for earlier, later in itertools.pairwise(times))


@pytest.mark.parametrize("delay_ms", [1, pytest.param(20, marks=pytest.mark.smoke), 250])
def test_constant_delay_is_within_a_millisecond(link, delay_ms):
    api.impair(interface="eth0", delay=f"{delay_ms}ms")

    report = traffic.probe(link, 100, per_second=200)

    assert report.lost == []
    # A busy machine only ever adds to a delay, so the quickest probe is the truest.
    assert delay_ms <= min(report.delays_ms) < delay_ms + 1


def test_delay_leaves_the_other_direction_alone(link):
    api.impair(interface="eth0", delay="100ms")

    assert traffic.least_delay_ms(link.reversed(), address=CLIENT_IPV4) < 1


def test_half_a_second_of_delay_loses_none_of_a_burst(link):
    api.impair(interface="eth0", delay="500ms")

    report = traffic.probe(link, 3000)

    assert report.numbers == list(range(3000))
    assert min(report.delays_ms) >= 500


def test_a_second_of_delay_loses_none_of_a_steady_stream(link):
    api.impair(interface="eth0", delay="1s")

    assert traffic.probe(link, 3000, per_second=2000).lost == []


def test_a_given_limit_bounds_the_packets_in_flight(link):
    api.impair(interface="eth0", delay="1s", limit=20)

    assert traffic.probe(link, 50, quiet_s=1.2).numbers == list(range(20))


@pytest.mark.smoke
def test_a_delay_too_long_for_the_32_bit_field_reads_back_whole(host):
    result = api.impair(interface="eth0", delay="300s")

    assert result["divergences"] == []
    assert results.impairment() == {"latency": {"kind": "constant", "delay_ns": 300 * 10**9}}


def test_a_delay_alone_is_one_netem(host):
    api.impair(interface="eth0", delay="10ms")

    assert witness.kinds(host, "eth0") == ["netem"]


def test_slots_release_packets_in_batches(link):
    api.impair(interface="eth0", slot={"min_delay": "100ms", "max_delay": "100ms", "packets": 5})

    times_ms = [arrival.at_ns / 1e6 for arrival in traffic.probe(link, 50).arrivals]

    assert len(times_ms) == 50
    assert median_gap(times_ms) < 5
    assert median_gap(times_ms[::5]) == pytest.approx(100, abs=10)
