"""A long-lived program can apply and clear for ever. The slow tier goes on for longer."""

import pytest

from tests.support.leaks import assert_cycles_leak_nothing


@pytest.mark.own
def test_cycles_leak_nothing(network, host):
    assert_cycles_leak_nothing(network, host, 120)
