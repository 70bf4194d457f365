"""Impairment options have one clean form, and say what else they need."""

import pytest
from hypothesis import given

from ansible_collections.chaos.network.plugins.module_utils._model import options
from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.module_utils._model.impairment import (
    NO_IMPAIRMENT,
    GilbertElliott,
    Queue,
    Slot,
)
from tests.support.strategies import impairment, impairments


@given(impairments)
def test_formatted_options_read_back_the_same(wanted):
    assert impairment(**options.formatted(wanted)) == wanted


@pytest.mark.parametrize(
    ("written", "same"),
    [
        ({"delay": 5, "jitter": 0, "distribution": "normal", "keep_order": False}, {"delay": 5}),
        ({"jitter": 5, "distribution": " Normal "}, {"jitter": 5, "distribution": "normal"}),
        ({"jitter": 5, "distribution": "Lte.table"}, {"jitter": 5, "distribution": "Lte"}),
        ({"loss": 100, "loss_correlation": 25}, {"loss": 100}),
        ({"delay": 5, "ecn": False, "loss_correlation": 0}, {"delay": 5}),
        ({"rate": "1mbit", "queue": "100 packets"}, {"rate": "1mbit", "queue": 100}),
    ],
)
def test_equivalent_forms_become_one(written, same):
    assert impairment(**written) == impairment(**same)


def test_all_zeros_are_no_impairment():
    assert impairment(delay=0, loss="0%", rate=0, gemodel={"p": 0}, slot={}, seed=3) == NO_IMPAIRMENT


def test_compound_options_have_their_defaults():
    found = impairment(gemodel={"p": "0,1%"}, slot={"min_delay": "2ms"}, rate="1mbit", queue="50ms", seed=0)
    assert found.gemodel == GilbertElliott(0.1, 99.9, 100, 0)
    assert (found.slot, found.queue, found.seed) == (Slot(2_000_000, 2_000_000), Queue(0, 50_000_000), 0)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"delay": 5, "distribution": "normal"}, "distribution does nothing without jitter"),
        ({"delay": 5, "queue": 10}, "queue does nothing without rate"),
        ({"rate": "1mbit", "seed": 0}, "seed does nothing without delay"),
        ({"gemodel": {"p": 1}, "loss_correlation": 5}, "loss_correlation does nothing without loss"),
        ({"reorder": 5}, "reorder needs a delay"),
        ({"loss": 1, "gemodel": {"p": 1}}, "Give only one"),
        ({"gemodel": {"r": 1}}, "gemodel: p is missing"),
        ({"gemodel": {"p": 1, "badloss": 5}}, "Did you mean .bad_loss"),
        ({"gemodel": {"p": 101}}, "gemodel.p: 101"),
        ({"slot": {"min_delay": "2ms", "max_delay": "1ms"}}, "slot.max_delay: '1ms' is below"),
        ({"slot": {"packets": 5}}, "Give min_delay"),
        ({"delay": 5, "limit": 0}, "limit: 0 is too small"),
        ({"delay": 5, "limit": 1_000_001}, "to 1000000"),
        ({"delay": 5, "reorder": 5, "reorder_gap": 1001}, "to 1000"),
        ({"jitter": "3s"}, "jitter: '3s' is too long"),
        ({"jitter": 5, "distribution": "../other"}, "is no distribution"),
    ],
)
def test_options_that_cannot_work_are_refused(written, message):
    with pytest.raises(InputError, match=message):
        impairment(**written)


def test_a_summary_is_one_line():
    formatted = options.formatted(impairment(rate="10Mbps", loss=1, delay=50, ecn=True))
    assert options.words(formatted) == "delay 50ms loss 1% rate 10mbit ecn true"
