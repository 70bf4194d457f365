"""The fuzzer's targets take the inputs that its search starts from."""

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_each_example_is_accepted(name):
    target, examples = TARGETS[name]
    for example in examples:
        target(example)


@pytest.mark.parametrize(
    "data",
    ["2d31 0100", "00" * 24 + "ff00 0500", "00" * 20 + "ff00 0700"],
    ids=["actions", "netem", "counters"],
)
def test_a_nest_that_is_cut_short_is_passed_over(data):
    TARGETS["netlink"][0](bytes.fromhex(data))
