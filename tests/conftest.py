"""Leave out the tests that are meant for another kernel than the one that the lab is running."""

import os
from pathlib import Path

import pytest

KERNEL_MARKERS = frozenset({"modern", "old", "own", "no_netem", "cards"})
KERNEL_TESTS = Path(__file__).parent / "kernel"
SLOW_TESTS = Path(__file__).parent / "slow"
E2E_TESTS = Path(__file__).parent / "e2e"


def kernels_of(item):
    """The traits of which a kernel must have one to run this test. Empty if the test needs no lab."""
    path = item.path.resolve()
    if path.is_relative_to(E2E_TESTS):
        return {"own"}
    for directory, default in ((KERNEL_TESTS, "netem"), (SLOW_TESTS, "own")):
        if path.is_relative_to(directory):
            return {marker.name for marker in item.iter_markers()} & KERNEL_MARKERS or {default}
    return set()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    traits = set(os.environ.get("CHAOS_LAB_TRAITS", "").split())
    elsewhere = {item for item in items if kernels_of(item) and not kernels_of(item) & traits}
    if elsewhere and not traits and not config.option.collectonly:
        raise pytest.UsageError("These tests change network devices. Run them with `./dev lab -- pytest ...`.")
    if traits:
        config.hook.pytest_deselected(items=list(elsewhere))
        items[:] = [item for item in items if item not in elsewhere]
