"""A long-lived program can apply and clear for ever."""

import pytest

from tests.support.leaks import assert_cycles_leak_nothing
from tests.support.network import Network


@pytest.mark.timeout(800)
def test_ten_thousand_cycles_leak_nothing():
    with Network() as network, network.namespace().entered() as host:
        assert_cycles_leak_nothing(network, host, 10_000)
