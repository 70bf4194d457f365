"""What a link cannot do is refused, or is reported as a divergence."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils._model import tables
from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.module_utils._netlink.links import Link
from ansible_collections.chaos.network.plugins.module_utils._plan import divergences
from ansible_collections.chaos.network.plugins.module_utils._plan.divergences import (
    KERNEL_REJECTED,
    KERNEL_ROUNDED,
    UNSUPPORTED,
    Divergence,
)
from ansible_collections.chaos.network.plugins.module_utils._tc import stack
from tests.support.strategies import impairment

LINK = Link(1, "eth0")


@pytest.mark.parametrize(
    ("written", "message"),
    [({"rate": "1mbit", "burst": 1500}, "at least 1514"), ({"rate": "1kbit", "burst": "1MB"}, "minimum is 29.2kbit")],
)
def test_a_bucket_that_cannot_work_is_refused(written, message):
    with pytest.raises(InputError, match=message):
        divergences.check_possible(impairment(**written), LINK)


def found_for(table=None, **written):
    wanted = impairment(**written)
    applied = stack.as_held(wanted, LINK.frame_bytes, (table,) if table else ())
    return divergences.divergences(wanted, applied, table, LINK)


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
    assert found_for(**written) == [Divergence(*fields) for fields in expected]


def test_a_thinned_table_is_a_divergence():
    (found,) = found_for(tables.parse("lte", "", "0 " * 20000), delay=50, jitter=5, distribution="lte")
    assert found == Divergence("distribution", "lte (20000 entries)", "lte (16384 entries)", KERNEL_REJECTED)
