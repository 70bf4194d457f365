"""Plans take a model of the kernel to the wanted rules, from wherever it stands."""

import itertools
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.chaos.network.plugins.module_utils._model.match import read_match
from ansible_collections.chaos.network.plugins.module_utils._model.rule import (
    EGRESS,
    IMPAIR,
    INGRESS,
    SPARE,
    RuleKey,
    Rule,
    SshPeer,
)
from ansible_collections.chaos.network.plugins.module_utils._plan import handles, layout, planner, reading
from ansible_collections.chaos.network.plugins.module_utils._plan import operations as op
from ansible_collections.chaos.network.plugins.module_utils._plan.objects import Netem, Qdisc
from tests.support import classic_bpf
from tests.support.frames import Packet
from tests.support.model_kernel import ModelKernel
from tests.support.strategies import impairment

NOW_NS = 10**12
PEER = SshPeer("192.0.2.9", 22, inbound=True)
SHAPES = [
    impairment(delay="50ms"),
    impairment(delay="5ms", loss=1),
    impairment(rate="10mbit"),
    impairment(rate="1mbit", queue="80ms"),
    impairment(rate="10mbit", delay="50ms"),
    impairment(rate="1gbit", delay="1s"),
    impairment(rate="1mbit", queue=7),
    impairment(rate="1mbit", queue=7, delay="50ms"),
]
DUPLICATING = [impairment(duplicate=5), impairment(duplicate=5, rate="1mbit")]
MATCHES = [read_match("match", written, []) for written in ({}, {"port": 80}, {"dst": "10.0.0.0/8"})]
SETTINGS = [
    {},
    {},
    {"priority": 5},
    {"management": SPARE},
    {"deadline_ns": 2 * NOW_NS},
    {"management": IMPAIR, "deadline_ns": 3 * NOW_NS},
]


def rules_in(direction):
    def rules(shapes, most):
        place = st.builds(RuleKey, st.just(direction), st.sampled_from(MATCHES))
        rule = st.builds(
            lambda *parts: Rule(*parts[:2], **parts[2]), place, st.sampled_from(shapes), st.sampled_from(SETTINGS)
        )
        return st.lists(rule, max_size=most)

    return rules(SHAPES, 3) | rules(SHAPES + DUPLICATING, 1)


rule_sets = st.builds(list.__add__, rules_in(EGRESS), rules_in(INGRESS))
kernels = st.builds(ModelKernel, st.sampled_from([0, 500, 1000]), st.booleans())


def read(state):
    return reading.read_state(state, str, NOW_NS)


def plan_for(state, rules):
    by_place = {rule.key: rule for rule in rules}
    goal = layout.Goal(by_place, dict.fromkeys(by_place, 0), (PEER,))
    return planner.plan(state, layout.arrange(goal, state, read(state)))


def reach(kernel, rules):
    steps = plan_for(kernel.state(), rules)
    for direction, step in steps:
        kernel.apply(direction, step)
    readings = read(kernel.state()).values()
    held = {place: found.rule for side in readings for place, found in side.rules.items()}
    assert held == {rule.key: rule for rule in rules}
    assert not any(side.altered for side in readings)
    assert plan_for(kernel.state(), rules) == []
    return [step for _direction, step in steps]


def whole(shape):
    return Rule(RuleKey(), shape)


def on_port(port, shape=SHAPES[0]):
    return Rule(RuleKey(match=read_match("match", {"port": port}, [])), shape)


@given(kernels, st.lists(rule_sets, min_size=1, max_size=4))
def test_each_plan_reaches_its_rules_and_a_clear_leaves_nothing(kernel, walk):
    start = kernel.state()
    for rules in [*walk, []]:
        reach(kernel, rules)
    assert kernel.state() == start


@given(kernels, rule_sets, rule_sets, st.integers(0, 30), st.sampled_from(["back", "on", "clear"]))
def test_a_plan_cut_short_can_be_undone_finished_or_cleared(kernel, before, after, cut, then):
    start = kernel.state()
    reach(kernel, before)
    steps = plan_for(kernel.state(), after)
    for direction, step in steps[: cut % (len(steps) + 1)]:
        kernel.apply(direction, step)
    reach(kernel, {"back": before, "on": after, "clear": []}[then])
    reach(kernel, [])
    assert kernel.state() == start


@pytest.mark.parametrize("rule", [whole, lambda shape: on_port(80, shape)], ids=["whole", "scoped"])
def test_every_stack_becomes_every_other(rule):
    for old, new in itertools.permutations(SHAPES + DUPLICATING, 2):
        kernel = ModelKernel()
        reach(kernel, [rule(old)])
        reach(kernel, [rule(new)])


@pytest.mark.parametrize(("old", "new"), [SHAPES[0:2], SHAPES[2:4], SHAPES[4:6]])
def test_a_new_value_changes_qdiscs_in_place(old, new):
    kernel = ModelKernel()
    reach(kernel, [whole(old)])
    assert {step.action for step in reach(kernel, [whole(new)])} == {op.CHANGE}


def test_a_delay_alone_is_one_root_netem():
    (step,) = reach(ModelKernel(), [whole(SHAPES[0])])
    assert (step.action, step.qdisc.kind, step.qdisc.parent) == (op.CREATE, "netem", handles.ROOT_PARENT)


def test_a_full_queue_drains_before_its_limit_shrinks():
    kernel = ModelKernel()
    reach(kernel, [whole(SHAPES[2])])
    qdiscs = kernel.devices[EGRESS].qdiscs
    qdiscs[handles.ROOT_PARENT] = replace(qdiscs[handles.ROOT_PARENT], counters={"backlog_packets": 40})
    bucket, roomy, wait, _bucket, final = reach(kernel, [whole(SHAPES[3])])
    assert bucket.qdisc.settings.limit_bytes == roomy.qdisc.settings.limit == 42 * 1514
    assert (type(wait), final.qdisc.settings.limit) == (op.Wait, 7 * 1514)


def test_a_rule_keeps_its_class_and_packets_while_others_come_and_go():
    kernel = ModelKernel()
    reach(kernel, [on_port(80)])
    tree = kernel.state().egress
    ((slot, stack),) = tree.stacks.items()
    skb = classic_bpf.Skb(Packet("10.0.0.1", "10.0.0.2", dst_port=80).ethernet_bytes(0))
    for others in ([on_port(port) for port in range(1, 60)], [whole(SHAPES[4])], [whole(SHAPES[2])], []):
        for direction, step in plan_for(kernel.state(), [on_port(80), *others]):
            kernel.apply(direction, step)
            now = kernel.state().egress
            assert now.stacks[slot] == stack
            assert classic_bpf.classify(now.classifier, skb) == tree.root.handle | slot


def test_a_removed_rule_drains_before_its_class_goes():
    kernel = ModelKernel()
    reach(kernel, [on_port(80), on_port(81, impairment(delay="2s"))])
    wait, delete = reach(kernel, [on_port(80)])[-2:]
    assert wait.most_ns > 2 * 10**9
    assert (type(delete), delete.action) == (op.ClassStep, op.DELETE)


def with_foreign_netem():
    kernel = ModelKernel()
    kernel.devices[EGRESS].qdisc(op.CREATE, Qdisc("netem", 0x80010000, handles.ROOT_PARENT, Netem(1000)))
    return kernel


def test_ingress_rules_and_clears_leave_a_foreign_root():
    kernel = with_foreign_netem()
    start = kernel.state()
    reach(kernel, [Rule(RuleKey(INGRESS), SHAPES[0])])
    reach(kernel, [])
    assert kernel.state() == start


@pytest.mark.parametrize("shape", [SHAPES[2], *DUPLICATING])
def test_an_egress_rule_takes_the_place_of_a_foreign_root(shape):
    kernel = with_foreign_netem()
    reach(kernel, [whole(shape)])
    assert not kernel.state().egress.foreign


@pytest.mark.parametrize("part", ["filter", "leaf", "class"])
def test_a_tree_that_someone_damaged_reads_as_altered_and_is_mended(part):
    kernel, rules = ModelKernel(), [on_port(80, SHAPES[4]), on_port(81)]
    reach(kernel, rules)
    device = kernel.devices[EGRESS]
    if part == "filter":
        del device.filters[min(device.filters)]
    elif part == "leaf":
        device.qdisc(op.DELETE, next(qdisc for qdisc in device.qdiscs.values() if qdisc.kind.endswith("fifo")))
    else:
        device.htb_class(op.DELETE, min(device.classes))
    assert read(kernel.state())[EGRESS].altered
    reach(kernel, rules)
