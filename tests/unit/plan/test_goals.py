"""What each state makes of the rules that an interface holds."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils._model import options, request
from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.module_utils._model.rule import MAX_RULES, RuleKey
from ansible_collections.chaos.network.plugins.module_utils._plan import goals

SECOND = 10**9


def impair(held=None, now_ns=0, **task):
    asked = request.read_impair({"interface": "eth0", **task})
    named = goals.asked(held or {}, [edit for entry in asked.entries for edit in entry[1]], asked.state, now_ns, "eth0")
    return goals.after_impair(held or {}, named, asked.state, asked.layer, "eth0")


@pytest.mark.parametrize(
    ("before", "task", "after"),
    [
        ({"delay": 5, "loss": 1}, {"loss": 2}, {"delay": "5ms", "loss": "2%"}),
        ({"delay": 5, "loss": 1, "loss_correlation": 9, "ecn": True}, {"loss": 0}, {"delay": "5ms"}),
        ({"delay": 5, "jitter": 1, "distribution": "normal"}, {"jitter": 0}, {"delay": "5ms"}),
        ({"jitter": 1}, {"distribution": "pareto"}, {"jitter": "1ms", "distribution": "pareto"}),
        ({"gemodel": {"p": 1}}, {"loss": 2}, {"loss": "2%"}),
        ({"rate": "1mbit", "queue": 9, "burst": 4000}, {"queue": 0, "burst": 0}, {"rate": "1mbit"}),
    ],
)
def test_merging_overlays_and_a_zero_clears(before, task, after):
    assert options.formatted(impair(impair(**before), state="merged", **task)[RuleKey()].impairment) == after


def test_replacing_forgets_and_all_zeros_remove():
    held = impair(delay=5, loss=1, priority=3)
    assert impair(held, loss=2) == impair(loss=2)
    assert impair(held, delay=0) == {}


def test_overriding_and_clearing_keep_to_a_named_layer():
    default = impair(delay=5)
    held = impair(default, delay=9, layer="wan", direction="both")
    assert impair(held, rules=[], state="overridden", layer="wan") == default
    assert impair(held, rules=[], state="overridden") == {}
    assert goals.after_clear(held, request.read_clear({"layer": "wan"})) == default
    assert goals.after_clear(held, request.read_clear({"match": {"port": 1}})) == held


@pytest.mark.parametrize(
    ("task", "deadline_ns"),
    [
        ({"delay": 5, "expire": 60}, 70 * SECOND),
        ({"delay": 5}, None),
        ({"delay": 9, "state": "merged"}, 60 * SECOND),
        ({"expire": "never", "state": "merged"}, None),
    ],
)
def test_a_countdown_restarts_stays_or_ends(task, deadline_ns):
    assert impair(impair(delay=5, expire=60), 10 * SECOND, **task)[RuleKey()].deadline_ns == deadline_ns


def test_a_restart_alone_is_no_change_and_a_deadline_ends_the_rule():
    held = impair(delay=5, expire=60)
    assert (
        goals.outward(impair(held, SECOND, delay=5, expire=60)) == goals.outward(held) != goals.outward(impair(delay=5))
    )
    assert (goals.unexpired(held, 60 * SECOND - 1), goals.unexpired(held, 60 * SECOND)) == (held, {})


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"loss": 1, "management": "impair"}, "Add .expire"),
        ({"rules": [{"loss": 1}, {"loss": 2}]}, r"rules\[0\] and rules\[1\] are different rules"),
        ({"loss": 1, "rules": [{"match": {"port": n}} for n in range(MAX_RULES + 1)]}, f"limit is {MAX_RULES}"),
        ({"loss": 1, "match": {"port": list(range(0, 20000, 2))}, "rules": [{}, {"layer": "b"}]}, "20000 addresses"),
    ],
)
def test_rules_that_cannot_be_held_are_refused(task, message):
    with pytest.raises(InputError, match=message):
        impair(**task)


@pytest.mark.parametrize(
    ("rule", "clear", "left"),
    [
        ({"direction": "ingress", "match": {"src": "10.0.0.1"}}, {}, 0),
        ({"direction": "both", "match": {"src": "10.0.0.1"}}, {}, 0),
        ({"direction": "both", "match": {"dst": "10.0.0.1"}}, {}, 2),
        ({"direction": "both", "match": {"dst": "10.0.0.1"}}, {"direction": "ingress"}, 1),
        ({"direction": "ingress", "match": {"src": "10.0.0.1"}}, {"direction": "both"}, 1),
        ({"direction": "ingress", "match": {"src": "10.0.0.1"}}, {"layer": "other"}, 1),
    ],
)
def test_a_clear_with_no_direction_finds_a_lone_ingress_rule_and_splits_no_pair(rule, clear, left):
    asked = request.read_clear({"match": {"src": "10.0.0.1"}, **clear})
    assert len(goals.after_clear(impair(delay=5, **rule), asked)) == left
