"""A call's options become edits of rules, or one clear error."""

import pytest
from hypothesis import given, settings

from ansible_collections.chaos.network.plugins.module_utils._model import request
from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.module_utils._model.match import format_match
from ansible_collections.chaos.network.plugins.module_utils._model.rule import EGRESS, EVERYTHING, INGRESS
from tests.support.strategies import junk

INNER_KEYS = ("p", "r", "min_delay", "max_delay", "bytes", "port", "host", "proto", "vlan", "delay", "match")


def edits(**task):
    return [edit for _target, found in request.read_impair({"interface": "eth0", **task}).entries for edit in found]


@settings(max_examples=400)
@given(junk(INNER_KEYS))
def test_any_value_of_any_option_is_read_or_refused_by_name(value):
    messages = {}
    for key in request.IMPAIR_KEYS:
        try:
            edits(**{"corrupt" if key == "delay" else "delay": 1, key: value})
        except InputError as error:
            messages[key] = str(error)
    assert {key: text for key, text in messages.items() if not (text.startswith(key) and text[-1] in ".?")} == {}


def test_the_task_gives_defaults_to_its_rules():
    rules = [{"match": {"port": 1}}, {"delay": 9, "gemodel": {"p": 1}, "layer": "wan", "expire": "never", "rate": None}]
    first, second = edits(delay=5, loss=1, expire=60, match={"vlan": 7}, rules=rules)
    assert (first.given, first.settings) == ({"delay": 5_000_000, "loss": 1}, {"expire": 60 * 10**9})
    assert (set(second.given), second.given["delay"], second.settings) == (
        {"delay", "gemodel"},
        9_000_000,
        {"expire": None},
    )
    assert [format_match(edit.key.match) for edit in (first, second)] == [{"port": 1}, {"vlan": 7}]
    assert (first.key.layer, second.key.layer) == ("default", "wan")


@pytest.mark.parametrize(
    ("direction", "keys"),
    [
        ("Both", [(EGRESS, "dst", "src_port"), (INGRESS, "src", "dst_port")]),
        ("ingress", [(INGRESS, "dst", "src_port")]),
    ],
)
def test_only_both_swaps_the_ends_on_ingress(direction, keys):
    found = edits(delay=5, direction=direction, match={"dst": "::1"}, exclude={"src_port": 22})
    assert [
        (edit.key.direction, *format_match(edit.key.match), *format_match(edit.settings["exclude"][0]))
        for edit in found
    ] == keys


def test_an_empty_group_never_means_everything():
    assert edits(loss=100, match={"host": []}) == []
    assert request.read_clear({"match": {"host": []}}).matches == {}
    cleared = request.read_clear({"interface": []})
    assert cleared.target.patterns == ()
    assert "names nothing" in cleared.warnings[0]


def test_no_rules_still_name_the_interfaces_to_override():
    found = request.read_impair({"interface": "eth0, eth1", "netns": 42, "rules": [], "state": "overridden"})
    assert found.entries == ((request.Target("42", ("eth0", "eth1")), ()),)
    assert request.read_impair({"rules": [], "state": "overridden"}).entries == ()


def test_a_clear_tells_all_rules_from_the_whole_interface_rule():
    assert request.read_clear({}).matches == {EGRESS: None, INGRESS: None}
    assert request.read_clear({"match": {}, "direction": "egress"}).matches == {EGRESS: EVERYTHING}


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({}, "The task has no impairment option"),
        ({"expire": 5}, "no impairment option"),
        ({"interface": None, "delay": 5}, "interface is missing"),
        ({"rules": [{"delay": 1}, {}]}, r"rules\[1\] has no impairment option"),
        ({"rules": [{"dealy": 1}]}, r"rules\[0\]: 'dealy' .* Did you mean .delay"),
        ({"rules": [{"delay": 1, "state": "merged"}]}, "'state' is not a known key"),
        ({"rules": {"delay": 1}}, "is not a list"),
        ({"rules": [{}] * (request.MAX_TASK_RULES + 1)}, "too many"),
        ({"delay": 5, "expire": 0}, "expire: 0 would end the rule at once"),
        ({"delay": 5, "expire": "31d"}, "at most 30d"),
        ({"delay": 5, "layer": "a\nb"}, "printable"),
    ],
)
def test_a_wrong_task_is_refused(task, message):
    with pytest.raises(InputError, match=message):
        edits(**task)


def test_removing_foreign_qdiscs_needs_named_interfaces():
    with pytest.raises(InputError, match="remove_foreign needs"):
        request.read_clear({"remove_foreign": True})
