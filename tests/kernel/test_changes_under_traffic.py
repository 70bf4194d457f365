"""Changing a rule, or its neighbours, costs no packet."""

import itertools
import time

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import traffic
from tests.support.traffic import FULL_FRAME_BYTES

DISTRIBUTIONS = ("uniform", "normal", "pareto", "paretonormal")
CHANGES = {
    "delay": [{"delay": f"{delay}ms"} for delay in (100, 110, 20, 60)],
    "rate": [{"rate": f"{rate}mbit"} for rate in (100, 60, 200)],
    "rate and delay": [{"rate": "100mbit", "delay": "50ms"}, {"rate": "60mbit", "delay": "80ms"}],
    "distribution": [{"delay": "50ms", "jitter": "5ms", "distribution": name} for name in DISTRIBUTIONS],
    "delay coming and going under a rate": [{"rate": "100mbit"}, {"rate": "100mbit", "delay": "30ms"}],
}


def stream_through(link, tasks, per_second=500, pause_s=0.005, **flow_options):
    """Apply the first task, then the others while probes flow."""
    first, *others = tasks
    api.impair(interface="eth0", **first)
    with traffic.Flow(link, **flow_options) as flow:
        with flow.streaming(per_second):
            for task in others:
                time.sleep(pause_s)
                assert api.impair(interface="eth0", **task)["changed"]
            time.sleep(pause_s)
        report = flow.report()
    assert report.sent > len(others)
    return report


def cycle(tasks, changes):
    return list(itertools.islice(itertools.cycle(tasks), changes + 1))


@pytest.mark.parametrize("what", CHANGES)
def test_a_hundred_changes_lose_no_packet(link, what):
    report = stream_through(link, cycle(CHANGES[what], 100))

    assert (report.lost, report.duplicated) == ([], [])


def test_no_packet_escapes_the_delay_while_it_changes(link):
    report = stream_through(link, cycle([{"delay": "100ms"}, {"delay": "110ms"}], 20))

    assert min(report.delays_ms) >= 100


def test_reshaping_a_scoped_rule_loses_none_of_its_packets(link):
    shapes = [{"delay": "30ms"}, {"delay": "30ms", "rate": "100mbit"}, {"rate": "100mbit"}]

    report = stream_through(link, cycle([{"match": {"port": 5201}, **shape} for shape in shapes], 30))

    assert report.lost == []


@pytest.mark.parametrize("jitter", [0, "2ms"])
def test_lowering_a_long_delay_under_a_rate_loses_no_packet(link, jitter):
    tasks = [{"rate": "10mbit", "delay": delay, "jitter": jitter} for delay in ("800ms", "10ms")]

    report = stream_through(link, tasks, per_second=500, pause_s=1, frame_bytes=FULL_FRAME_BYTES)

    assert report.lost == []


def test_lowering_a_rate_under_load_leaves_no_gap_in_the_cap(link):
    tasks = [{"rate": rate, "queue": 5000} for rate in ("6mbit", "5mbit")]

    report = stream_through(link, tasks, per_second=800, pause_s=0.4, frame_bytes=FULL_FRAME_BYTES)

    assert report.numbers == list(range(report.sent))
    frame_ns = 8 * FULL_FRAME_BYTES * 1e9 / 6e6
    frames_ahead = (arrival.number - (arrival.at_ns - report.sent_at_ns[0]) / frame_ns for arrival in report.arrivals)
    # The bucket holds two frames, and the change fills it once more.
    assert max(frames_ahead) <= 4
    backlog = traffic.Report(report.sent_at_ns, report.arrivals[-100:], FULL_FRAME_BYTES)
    assert backlog.bits_per_second(4) == pytest.approx(5e6, rel=0.05)


@pytest.mark.parametrize(("interface", "direction"), [("eth2", "egress"), ("eth1", "ingress")])
def test_rules_come_and_go_without_costing_other_traffic_a_packet(bridged, interface, direction):
    place = {"interface": interface, "direction": direction}
    api.impair(**place, match={"port": 5201}, delay="50ms")

    with traffic.Flow(bridged, port=5201) as matched, traffic.Flow(bridged, port=5202) as unmatched:
        with matched.streaming(300), unmatched.streaming(300):
            for priority in (-1, 0, 1) * 2:
                neighbour = {**place, "match": {"port": 6000 + priority}}
                api.impair(**neighbour, priority=priority, loss="100%")
                api.impair(**neighbour, priority=priority, delay="5ms", rate="1mbit")
                api.impair(**place, match={"host": "192.0.2.0/24"}, priority=priority, rate="2mbit")
                api.clear(**neighbour)
        reports = matched.report(), unmatched.report()

    for report in reports:
        assert report.sent > 10
        assert report.numbers == list(range(report.sent))
    assert min(reports[0].delays_ms) >= 50
