"""Buckets, queues and delay lines are large enough."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils._tc import sizing
from tests.support.strategies import impairment

FRAME = 1514


def test_the_default_burst_is_two_frames_or_a_millisecond():
    assert [sizing.default_burst_bytes(rate, FRAME) for rate in (1_250_000, 125_000_000)] == [3028, 125_000]


@pytest.mark.parametrize(
    ("burst", "rate"), [(3028, 13), (3028, 1_250_000), (125_000, 125_000_000), (10**8, 5 * 10**10)]
)
def test_burst_ticks_are_the_time_to_send_it(burst, rate):
    assert sizing.burst_ticks(burst, rate) == pytest.approx(burst / rate * 1e9 / 64, abs=2)


@pytest.mark.parametrize(
    ("written", "packets"),
    [
        ({"rate": "10mbit"}, 42),
        ({"rate": "10mbit", "delay": 50}, 83),
        ({"rate": "64kbit"}, 5),
        ({"rate": "10mbit", "queue": 3}, 3),
        ({"rate": "10mbit", "queue": "1s"}, 826),
        ({"rate": "400gbit"}, 1_000_000),
    ],
)
def test_queues_are_sized_in_full_frames(written, packets):
    assert sizing.queue_size(impairment(**written), FRAME)[1] == packets


def test_the_default_limit_holds_a_delay_line_of_small_frames_and_the_queue():
    wanted = impairment(rate="100mbit", delay=100, jitter=10)
    assert sizing.default_limit(wanted, FRAME) >= 12_500_000 * 0.14 / 42 + sizing.queue_size(wanted, FRAME)[1]
    assert sizing.default_limit(impairment(delay=500), FRAME) == 100_000
