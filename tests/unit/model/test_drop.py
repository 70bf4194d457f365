"""Reading `drop`, overlaying it, and writing it back."""

import contextlib

import pytest
from hypothesis import given

from ansible_collections.chaos.network.plugins.module_utils._model import drop, options
from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.module_utils._model.impairment import NO_IMPAIRMENT
from ansible_collections.chaos.network.plugins.module_utils._model.wire import from_wire, to_wire
from tests.support.strategies import impairment, junk, written_drops


def test_the_wire_form_is_pinned():
    written = {
        "nth": 5,
        "quota": {"bytes": "1MB"},
        "window": {"outage": "2s", "period": "1m", "percent": "50%"},
        "flow": {"one_in": 4, "fields": "dst, src"},
        "filter": "udp port 53",
    }
    cycle = {"start_ns": 0, "outage_ns": 2 * 10**9, "percent": 50.0, "period_ns": 60 * 10**9, "jitter_ns": 0}
    assert to_wire(impairment(drop=written), 0, 1000) == {
        "drop": {
            "nth": 5,
            "quota": {"bytes": 10**6, "percent": 100.0},
            "window": {"kind": "recurring", **cycle},
            "flow": {"fields": ["src", "dst"], "one_in": 4},
            "filter": ["udp port 53"],
        }
    }


@given(written_drops)
def test_it_survives_being_formatted_and_the_wire(written):
    wanted = impairment(drop=written)
    assert impairment(**options.formatted(wanted)) == wanted == impairment(**from_wire(to_wire(wanted, 0, 0)))


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ({"nth": " 5 ", "quota": None}, {"nth": 5}),
        ({"quota": {"bytes": "1,5 kB", "percent": "100 %"}}, {"quota": {"bytes": 1500}}),
        ({"window": {"start": 0, "outage": "1 S", "period": 0, "jitter": None}}, {"window": {"outage": "1000ms"}}),
        ({"flow": {"one_in": 2, "fields": "PROTO,dst_port, src_port,dst,src,src"}}, {"flow": {"one_in": "2"}}),
        ({"filter": ["udp\r\n  port 53\n", "udp port 53"]}, {"filter": "udp port 53"}),
    ],
)
def test_two_spellings_are_one_rule(typed, clean):
    assert impairment(drop=typed) == impairment(drop=clean) != NO_IMPAIRMENT


@pytest.mark.parametrize(
    "written",
    [0, {}, {"nth": 0}, {"quota": {"bytes": 5, "percent": 0}}, {"window": 0}, {"flow": {"one_in": 0}}, {"filter": []}],
    ids=str,
)
def test_zero_is_no_drop(written):
    assert impairment(drop=written, seed=1) == NO_IMPAIRMENT


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ([{"nth": 2, "filter": "tcp"}, {"nth": 3}], {"nth": 3, "filter": ["tcp"]}),
        ([{"nth": 2, "filter": "tcp"}, {"nth": 0}], {"filter": ["tcp"]}),
        ([{"nth": 2, "filter": "tcp"}, 0], {}),
        ([{"nth": 2}, 0, {"filter": "tcp"}], {"filter": ["tcp"]}),
        ([{"nth": 2}, {"nth": 0}, {"nth": 4}], {"nth": 4}),
    ],
)
def test_modes_overlay_one_by_one(layers, expected):
    """What is held, then the task's default, then the rule's own."""
    held, *given = (options.read_options("", {"drop": layer}, merging=True) for layer in layers)
    combined = options.combine(held, options.combine(given[0], given[-1]))
    assert options.formatted(options.build("", combined, ())).get("drop", {}) == expected


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("5%", "drop: '5%' is not a mapping. Its keys can be nth, quota"),
        ({"filters": "tcp"}, "Did you mean `filter`"),
        ({"nth": -1}, "drop.nth: -1 is not a whole number"),
        ({"nth": False}, "YAML boolean"),
        ({"quota": {"percent": 5}}, "drop.quota: bytes is missing"),
        ({"quota": {"bytes": 1, "percent": 101}}, "drop.quota.percent: 101"),
        ({"window": {"outage": 5}}, "drop.window.outage: 5 needs a unit"),
        ({"window": {"outage": "2s", "period": "1s"}}, "at least 2s"),
        ({"window": {"outage": "2s", "jitter": "1s"}}, "without period"),
        ({"window": {"outage": "2s", "period": "9s", "jitter": "3s"}}, "at most 2s"),
        ({"flow": {"one_in": 2, "fields": "port"}}, "src, dst, src_port"),
        ({"flow": {"one_in": 2, "fields": []}}, "empty list"),
        ({"filter": [" "]}, "is empty"),
        ({"filter": "tcp\0 and port 1"}, "plain ASCII"),
        ({"filter": "tcp or " * 600}, "2048 characters"),
        ({"filter": ["tcp"] * 101}, "at most 100"),
    ],
)
def test_a_wrong_value_is_named_with_its_remedy(written, message):
    with pytest.raises(InputError, match=message):
        impairment(drop=written)


@pytest.mark.parametrize(
    ("wire", "message"),
    [
        ({"drop.nth": 2}, "not a known key"),
        ({"drop": {"seed": 2}}, "not a known key"),
        ({"drop": {"nth": "2"}}, "not an integer"),
        ({"drop": {"filter": "tcp"}}, "not a list"),
        ({"drop": {"window": {"kind": "single", "outage_ns": 1, "period_ns": 2}}}, "'period_ns' is not a known key"),
        ({"drop": {"window": {"kind": "recurring", "outage_ns": 1}}}, "drop.window.period_ns is missing"),
    ],
)
def test_the_wire_reader_is_strict(wire, message):
    with pytest.raises(InputError, match=message):
        from_wire(wire)


@given(junk(("bytes", "percent", "outage", "period", "jitter", "one_in", "fields", "kind", "outage_ns")))
def test_junk_gives_a_rule_that_reads_back_or_an_input_error(value):
    for written in (value, *({mode: value} for mode in drop.MODES)):
        with contextlib.suppress(InputError):
            from_wire({"drop": written})
        try:
            wanted = impairment(drop=written)
        except InputError:
            continue
        assert impairment(**options.formatted(wanted)) == wanted
