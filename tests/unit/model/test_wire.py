"""The wire form has one spelling, and its reader takes nothing else."""

import json
from dataclasses import replace

import pytest
from hypothesis import given

from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.module_utils._model.impairment import NO_IMPAIRMENT
from ansible_collections.chaos.network.plugins.module_utils._model.wire import from_wire, to_wire
from tests.support.strategies import impairment, impairments, junk


def test_the_form_is_pinned():
    assert to_wire(impairment(delay=50, loss=1, rate="10mbit"), 3028, 83) == {
        "latency": {"kind": "constant", "delay_ns": 50_000_000},
        "loss": {"model": "random", "percent": 1.0},
        "rate": {"bits_per_second": 10_000_000, "burst_bytes": 3028},
        "queue": {"unit": "packets", "size": 83},
    }


def test_a_cleared_impairment_is_empty():
    assert to_wire(NO_IMPAIRMENT, 0, 0) == {}
    assert impairment(**from_wire({})) == NO_IMPAIRMENT


@given(impairments)
def test_an_impairment_survives_json(wanted):
    wire = to_wire(wanted, wanted.burst_bytes, (wanted.queue.packets or 9) if wanted.queue else 0)
    assert impairment(**from_wire(json.loads(json.dumps(wire)))) == replace(wanted, delay_correlation=0)


def test_zero_jitter_is_a_constant_delay():
    wire = {"latency": {"kind": "stochastic", "delay_ns": 1000, "jitter_ns": 0, "distribution": "normal"}}
    assert from_wire(wire) == {"delay": "1us"}


@pytest.mark.parametrize(
    ("wire", "message"),
    [
        ([], "not a mapping"),
        ({"delay": 5}, "'delay' is not a known key"),
        ({"latency": {"kind": "constant", "delay_ns": 1, "jitter_ns": 1}}, "'jitter_ns' is not a known key"),
        ({"latency": {"kind": "wobbly"}}, "constant, stochastic"),
        ({"latency": {"delay_ns": 1}}, "latency.kind"),
        ({"latency": {"kind": "constant"}}, "latency.delay_ns is missing"),
        ({"latency": {"kind": "constant", "delay_ns": "5ms"}}, "not an integer"),
        ({"latency": {"kind": "constant", "delay_ns": -1}}, "negative"),
        ({"loss": {"model": "random", "percent": 101}}, "0 to 100"),
        ({"loss": {"model": "random", "percent": True}}, "not a number"),
        ({"corrupt": {"percent": float("nan")}}, "nan"),
        ({"rate": {"bits_per_second": 1}}, "out of range"),
        ({"queue": {"unit": "packets", "size": 5}}, "without rate"),
        ({"ecn": 1}, "not a boolean"),
    ],
)
def test_unknown_and_out_of_range_fields_are_refused(wire, message):
    with pytest.raises(InputError, match=message):
        from_wire(wire)


@given(junk(("kind", "model", "unit", "percent", "bits_per_second", "min_delay_ns", "packets")))
def test_any_section_gives_valid_options_or_an_input_error(section):
    for name in ("latency", "loss", "queue", "corrupt", "rate", "limit", "slot", "seed", "ecn"):
        try:
            found = from_wire({name: section})
        except InputError:
            continue
        assert (impairment(**found) == NO_IMPAIRMENT) == (found == {"delay": 0})
