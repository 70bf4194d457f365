"""Duplicates, damage and reordering keep the long-run rate asked for, with and without correlation."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import frames, results, sampling, traffic, witness

SAMPLES = 10_000

rates = pytest.mark.parametrize(("percent", "correlation"), [(10, 0), (2, 0.25), (10, 0.5)])


def early(report):
    """The probes that skipped a delay of 300 ms."""
    return [number for number, delay_ms in zip(report.numbers, report.delays_ms, strict=True) if delay_ms < 300]


@rates
def test_duplicates_come_at_their_rate(link, percent, correlation):
    api.impair(interface="eth0", duplicate=percent, duplicate_correlation=100 * correlation)

    report = traffic.probe(link, SAMPLES)

    assert report.lost == []
    assert 100 * len(report.duplicated) / SAMPLES == sampling.about_percent(percent, SAMPLES, correlation)


@rates
def test_corruption_comes_at_its_rate(link, percent, correlation):
    api.impair(interface="eth0", corrupt=percent, corrupt_correlation=100 * correlation)
    frame = frames.Packet("192.0.2.1", "192.0.2.2", is_ip=False).ethernet_bytes(0)

    intact = traffic.carry(link, [frame] * SAMPLES).count(frame)

    assert 100 * (1 - intact / SAMPLES) == sampling.about_percent(percent, SAMPLES, correlation)


@rates
def test_reordering_comes_at_its_rate(link, percent, correlation):
    api.impair(interface="eth0", delay="300ms", reorder=percent, reorder_correlation=100 * correlation)

    report = traffic.probe(link, SAMPLES)

    assert report.lost == []
    assert report.overtaken
    assert 100 * len(early(report)) / SAMPLES == sampling.about_percent(percent, SAMPLES, correlation)


def test_a_reorder_gap_sends_every_nth_packet_ahead(link):
    api.impair(interface="eth0", delay="300ms", reorder="100%", reorder_gap=5)

    assert early(traffic.probe(link, 50)) == list(range(4, 50, 5))


def test_reordering_works_beside_ordered_jitter(link):
    api.impair(interface="eth0", delay="320ms", jitter="10ms", reorder="20%")

    assert 100 * len(early(traffic.probe(link, 3000))) / 3000 == sampling.about_percent(20, 3000)


@pytest.mark.smoke
@pytest.mark.parametrize(("first", "second"), [("duplicate", "delay"), ("delay", "duplicate")])
def test_duplicate_beside_another_netem_works_or_changes_nothing(link, first, second):
    ports = {"duplicate": 5201, "delay": 5202}
    api.impair(interface="eth0", match={"port": ports[first]}, **{first: 100})
    before = results.lasting(results.held()), witness.outline(link.client)

    try:
        api.impair(interface="eth0", match={"port": ports[second]}, **{second: 100})
    except api.ChaosError as error:
        refusal = str(error)
    else:
        refusal = None

    if refusal:
        assert "duplicate" in refusal
        assert (results.lasting(results.held()), witness.outline(link.client)) == before
    else:
        assert len(traffic.probe(link, 10, port=ports["duplicate"]).duplicated) == 10
        assert traffic.least_delay_ms(link, port=ports["delay"]) >= 100
