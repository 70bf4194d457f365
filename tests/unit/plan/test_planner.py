"""Plans take a model of the kernel to the wanted rules, from wherever it stands."""

import copy
import itertools
import zlib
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
    Pending,
    Rule,
    RuleKey,
    Scenario,
    SshPeer,
)
from ansible_collections.chaos.network.plugins.module_utils._netlink import tc
from ansible_collections.chaos.network.plugins.module_utils._plan import layout, planner, readback
from ansible_collections.chaos.network.plugins.module_utils._plan.goals import Goal
from ansible_collections.chaos.network.plugins.module_utils._plan.steps import (
    CHANGE,
    CREATE,
    DELETE,
    ClassStep,
    FilterStep,
    QdiscStep,
    Together,
    Wait,
)
from ansible_collections.chaos.network.plugins.module_utils._store import handles, record
from ansible_collections.chaos.network.plugins.module_utils._tc import stack
from ansible_collections.chaos.network.plugins.module_utils._tc.netem import Netem
from ansible_collections.chaos.network.plugins.module_utils._tc.objects import Qdisc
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
DROPPING = [
    impairment(drop={"nth": 1}),
    impairment(drop={"nth": 3, "flow": {"one_in": 4}}),
    impairment(drop={"nth": 5}, rate="1mbit", delay="5ms"),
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
    {"pending": Pending("change", 2 * NOW_NS, 1, None)},
]


def playing(rule, stalls=False):
    shape = stack.shape_for([rule.impairment], stalls)
    return replace(rule, scenario=Scenario(zlib.crc32(repr((rule, stalls)).encode()), "digest", NOW_NS, shape))


def rules_in(direction):
    def rules(shapes, most):
        key = st.builds(RuleKey, st.just(direction), st.sampled_from(MATCHES), st.just("default"))
        rule = st.builds(
            lambda *parts: Rule(*parts[:2], **parts[2]), key, st.sampled_from(shapes), st.sampled_from(SETTINGS)
        )
        return st.lists(rule | rule | st.builds(playing, rule, st.booleans()), max_size=most)

    return rules(SHAPES + DROPPING, 3) | rules(SHAPES + DUPLICATING, 1)


rule_sets = st.builds(list.__add__, rules_in(EGRESS), rules_in(INGRESS))
kernels = st.builds(ModelKernel, st.sampled_from([0, 500, 1000]), st.booleans())


def read(state):
    records = {way: record.read(state.tree(way), way, state.link, NOW_NS) for way in (EGRESS, INGRESS)}
    return readback.read_state(state, records)


def in_force(kernel):
    return {key: found.rule for side in read(kernel.state()).values() for key, found in side.held.items()}


def plan_for(state, rules):
    goal = Goal({rule.key: rule for rule in rules}, peers=(PEER,))
    return planner.plan(state, layout.arrange(goal, state, read(state)))


def reach(kernel, rules):
    steps = plan_for(kernel.state(), rules)
    for direction, step in steps:
        kernel.apply(direction, step)
    readings = read(kernel.state()).values()
    assert in_force(kernel) == {rule.key: rule for rule in rules}
    assert not any(side.altered for side in readings)
    assert plan_for(kernel.state(), rules) == []
    return [step for _direction, step in steps]


def killed_at_each_step(kernel, rules):
    """Yields a copy of the kernel as each system call leaves it."""
    for direction, step in plan_for(kernel.state(), rules):
        kernel.apply(direction, step)
        yield copy.deepcopy(kernel)


def without_record(steps):
    return [step for step in steps if not (isinstance(step, FilterStep) and step.chain == handles.RECORD_CHAIN)]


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


@given(kernels, rule_sets, rule_sets)
def test_a_writer_killed_at_any_step_leaves_alone_the_rules_that_were_to_stay(kernel, before, after):
    reach(kernel, before)
    if not any(rule.impairment.duplicate for rule in before + after):
        after = before[::2] + after
    wanted = {rule.key: rule for rule in after}
    staying = {key: rule for key, rule in in_force(kernel).items() if wanted.get(key) == rule}
    for left in killed_at_each_step(kernel, after):
        assert staying.items() <= in_force(left).items()


@pytest.mark.parametrize("shapes", [SHAPES, DROPPING], ids=["qdiscs", "drop"])
def test_a_writer_killed_while_a_rule_changes_leaves_it_in_force(shapes):
    """Duplication is left out: it has to pause while a second netem is in the tree."""
    for old, new in itertools.permutations([*map(whole, shapes), playing(whole(shapes[0]))], 2):
        kernel = ModelKernel()
        reach(kernel, [old])
        assert all(map(in_force, killed_at_each_step(kernel, [new]))), (old.impairment, new.impairment)


@pytest.mark.parametrize("joining", [on_port(80), playing(on_port(80, SHAPES[4]))], ids=["rule", "scenario"])
@pytest.mark.parametrize("old_format", [False, True])
def test_a_writer_killed_beside_a_lone_rule_leaves_it_and_can_be_undone_finished_or_cleared(joining, old_format):
    kernel, lone = with_format_1_root() if old_format else ModelKernel(), whole(SHAPES[0])
    reach(kernel, [lone])
    for left in killed_at_each_step(kernel, [lone, joining]):
        assert in_force(left) in ({lone.key: lone}, {lone.key: lone, joining.key: joining})
        for rules in ([lone], [lone, joining], []):
            reach(copy.deepcopy(left), rules)


def with_format_1_root():
    kernel = ModelKernel()
    kernel.devices[EGRESS].qdisc(CREATE, Qdisc("netem", 0x7CA20000, tc.ROOT, Netem(100_000, delay_ns=50_000_000)))
    return kernel


def test_a_root_of_format_1_stays_until_it_has_to_change_and_then_goes_in_one_system_call():
    kernel = with_format_1_root()
    assert reach(kernel, [whole(SHAPES[0])]) == []
    assert list(map(type, reach(kernel, [whole(SHAPES[1])]))) == [Together]


@pytest.mark.parametrize("rule", [whole, lambda shape: on_port(80, shape)], ids=["whole", "scoped"])
def test_every_stack_becomes_every_other(rule):
    for old, new in itertools.permutations(SHAPES + DROPPING + DUPLICATING, 2):
        kernel = ModelKernel()
        reach(kernel, [rule(old)])
        reach(kernel, [rule(new)])


@pytest.mark.parametrize(("old", "new"), [SHAPES[0:2], SHAPES[2:4], SHAPES[4:6]])
def test_a_new_value_changes_qdiscs_in_place(old, new):
    kernel = ModelKernel()
    reach(kernel, [whole(old)])
    assert {step.action for step in without_record(reach(kernel, [whole(new)]))} == {CHANGE}


def test_a_delay_alone_is_one_netem_under_the_htb_root():
    root, netem = (step.qdisc for step in reach(ModelKernel(), [whole(SHAPES[0])]) if isinstance(step, QdiscStep))
    assert (root.kind, root.parent, netem.kind, netem.parent) == ("htb", tc.ROOT, "netem", root.handle | 1)


def test_a_full_queue_drains_before_its_limit_shrinks():
    kernel = ModelKernel()
    reach(kernel, [whole(SHAPES[2])])
    qdiscs = kernel.devices[EGRESS].qdiscs
    (classid,) = kernel.devices[EGRESS].classes
    qdiscs[classid] = replace(qdiscs[classid], reply={"TCA_STATS2": {"TCA_STATS_QUEUE": {"qlen": 40}}})
    bucket, roomy, wait, _bucket, final = without_record(reach(kernel, [whole(SHAPES[3])]))
    assert bucket.qdisc.settings.limit == roomy.qdisc.settings.limit == 42 * 1514
    assert (type(wait), final.qdisc.settings.limit) == (Wait, 7 * 1514)


def test_a_rule_keeps_its_class_and_packets_while_others_come_and_go():
    kernel = ModelKernel()
    reach(kernel, [on_port(80)])
    tree = kernel.state().egress
    ((minor, branch),) = tree.branches.items()
    skb = classic_bpf.Skb(Packet("10.0.0.1", "10.0.0.2", dst_port=80).ethernet_bytes(0))
    for others in ([on_port(port) for port in range(1, 60)], [whole(SHAPES[4])], [whole(SHAPES[2])], []):
        for direction, step in plan_for(kernel.state(), [on_port(80), *others]):
            kernel.apply(direction, step)
            now = kernel.state().egress
            assert now.branches[minor] == branch
            assert classic_bpf.classify(now.classifier, skb) == tree.root.handle | minor


def test_a_removed_rule_drains_before_its_class_goes():
    kernel = ModelKernel()
    reach(kernel, [on_port(80), on_port(81, impairment(delay="2s"))])
    wait, delete = reach(kernel, [on_port(80)])[-2:]
    assert wait.most_ns > 2 * 10**9
    assert (type(delete), delete.action) == (ClassStep, DELETE)


def with_foreign_netem():
    kernel = ModelKernel()
    kernel.devices[EGRESS].qdisc(CREATE, Qdisc("netem", 0x80010000, tc.ROOT, Netem(1000)))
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
        device.qdisc(DELETE, next(qdisc for qdisc in device.qdiscs.values() if qdisc.kind.endswith("fifo")))
    else:
        device.htb_class(ClassStep(DELETE, min(device.classes)))
    assert read(kernel.state())[EGRESS].altered
    reach(kernel, rules)
