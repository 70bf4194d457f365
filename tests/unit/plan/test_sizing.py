"""Buckets, queues and delay lines are large enough, and what a link cannot do is said."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils._model import tables
from ansible_collections.chaos.network.plugins.module_utils._model.divergence import (
    KERNEL_REJECTED,
    KERNEL_ROUNDED,
    UNSUPPORTED,
    Divergence,
)
from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.module_utils._plan import shortfalls, sizing, stack
from ansible_collections.chaos.network.plugins.module_utils._netlink.links import Link
from tests.support.strategies import impairment

FRAME = 1514
LINK = Link(1, "eth0")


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


@pytest.mark.parametrize(
    ("written", "message"),
    [({"rate": "1mbit", "burst": 1500}, "at least 1514"), ({"rate": "1kbit", "burst": "1MB"}, "minimum is 29.2kbit")],
)
def test_a_bucket_that_cannot_work_is_refused(written, message):
    with pytest.raises(InputError, match=message):
        shortfalls.check_possible(impairment(**written), LINK)


def divergences(table=None, **written):
    wanted = impairment(**written)
    applied = stack.impairment_of(stack.settings_for(wanted, FRAME, 0, 0), FRAME, wanted.distribution)
    return shortfalls.divergences(wanted, applied, table, LINK)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"delay": 50, "jitter": 5, "loss": 1, "rate": "10mbit"}, []),
        ({"rate": "1001bit"}, [("rate", "1001bit", "1kbit", KERNEL_ROUNDED)]),
        ({"delay": 10, "jitter": 30}, [("delay", "10ms", "13333us", KERNEL_ROUNDED)]),
        ({"delay": 9, "jitter": 1, "delay_correlation": 25}, [("delay_correlation", "25%", "0%", UNSUPPORTED)]),
        ({"loss": 1, "loss_correlation": 100}, [("loss_correlation", "100%", "99.9%", KERNEL_ROUNDED)]),
        ({"rate": "1mbit", "queue": "1ms"}, [("queue", "1ms", "12112us", KERNEL_ROUNDED)]),
        ({"rate": "400gbit", "queue": "100ms"}, [("queue", "100ms", "30.28ms", KERNEL_ROUNDED)]),
        ({"rate": "100gbit", "delay": "1s"}, [("limit", 8256275, 1_000_000, UNSUPPORTED)]),
    ],
)
def test_what_differs_from_the_request_is_a_divergence(written, expected):
    assert divergences(**written) == [Divergence(*fields) for fields in expected]


def test_a_thinned_table_is_a_divergence():
    (found,) = divergences(tables.parse("lte", "", "0 " * 20000), delay=50, jitter=5, distribution="lte")
    assert found == Divergence("distribution", "lte (20000 entries)", "lte (16384 entries)", KERNEL_REJECTED)
