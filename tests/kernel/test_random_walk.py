"""Seeded random sequences of tasks, checked after every step."""

import random

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import results, witness
from tests.support.agreement import assert_tc_agrees
from tests.support.walk import Walk

INTERFACES = ["eth0", "eth1"]
NEVER_IMPAIRED = "far-eth0"


def foreseeable(result):
    # Only the real run can learn that the kernel ignores a setting, and the walk asks for none such.
    return result["changed"], result["diff"], result["divergences"], results.lasting(result["applied"])


def take_step(host, action, task):
    with witness.watching(host) as written:
        predicted = action(check_mode=True, **task)
        assert not written()
    result = action(**task)
    assert foreseeable(predicted) == foreseeable(result)
    with witness.watching(host) as written:
        assert not action(**task)["changed"]
        assert not written()
    return result


def check_interface(snapshot, interface, facts, wanted_rules, result):
    held = results.lasting(facts["applied"])
    assert_tc_agrees(snapshot, interface, facts["applied"])
    reported = [state for state in result["applied"] if state["interface"] == interface and state["impairment"]]
    assert all(state in held for state in results.lasting(reported))

    # History must not show: the rules are those that the same options would give on a fresh interface.
    fresh = api.impair(check_mode=True, interface=NEVER_IMPAIRED, state="overridden", rules=wanted_rules)
    assert held == results.lasting(state for state in fresh["applied"] if state["impairment"])
    assert len(held) == len(wanted_rules)

    assert not api.impair(interface=interface, state="overridden", rules=facts["rules"])["changed"]


@pytest.mark.parametrize(
    ("seed", "steps", "scoped", "netem"),
    [
        (1, 40, False, True),
        (2, 25, True, True),
        pytest.param(3, 25, True, True, marks=pytest.mark.slow),
        pytest.param(4, 5, True, True, marks=pytest.mark.smoke),
        pytest.param(5, 40, False, False, marks=pytest.mark.own),
        pytest.param(6, 60, True, False, marks=pytest.mark.own),
    ],
)
def test_any_sequence_of_tasks_keeps_the_promises_and_ends_as_it_began(host, seed, steps, scoped, netem):
    host.ip("link set eth1 txqueuelen 0")
    start = witness.snapshot(host)
    walk = Walk(random.Random(seed), INTERFACES, scoped, netem)

    for step in range(steps):
        action, task = walk.step()
        print(f"step {step}: {action} {task}")
        result = take_step(host, getattr(api, action), task)
        snapshot = witness.snapshot(host)
        for interface, facts in api.read(INTERFACES).items():
            check_interface(snapshot, interface, facts, walk.rules_of(interface), result)

    api.clear()
    assert witness.snapshot(host) == start
