"""The steps from the objects that the kernel holds to those wanted. No steps means that it holds them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from .._model.rule import EGRESS, INGRESS
from . import handles, sizing
from .objects import NETEM, Netem, Qdisc, State, Tree
from .operations import (
    CHANGE,
    CREATE,
    DELETE,
    REPLACE,
    ClassStep,
    HelperStep,
    HookStep,
    Plan,
    QdiscStep,
    Step,
    TxqueuelenStep,
    Wait,
    switch,
)
from .stack_steps import TIMER_SLACK_NS, grafts, stack_steps

CLSACT = Qdisc("clsact", 0xFFFF0000, 0xFFFFFFF1)


def _new_root(held: Tree, root: Qdisc) -> Iterator[Step]:
    """CREATE fails if another owner has added a root since we looked."""
    foreign = held.foreign
    # Some kernels refuse a second netem while either one duplicates, and the old tree is still attached.
    if foreign and (foreign[0].handle == root.handle or (root.kind == NETEM and any(q.kind == NETEM for q in foreign))):
        yield QdiscStep(DELETE, foreign[0])
        foreign = ()
    yield QdiscStep(REPLACE if held.root or foreign else CREATE, root)


def _gate_steps(held: Tree, wanted: Tree, root: int) -> tuple[Iterable[Step], Iterable[Step]]:
    """Those that come before the classifier changes, and those that come after."""
    if not (held.gates or wanted.gates):
        return (), ()
    from . import gates

    return gates.opening_steps(held.gates, wanted.gates, root), gates.closing_steps(held.gates, wanted.gates, root)


def _rig_steps(held: Tree, wanted: Tree, root: int, frame_bytes: int) -> tuple[Iterable[Step], Iterable[Step]]:
    """Those that come before packets are steered to a scenario's class, and those that come after they cease to be."""
    if not (held.shapers or wanted.shapers):
        return (), ()
    from . import rigs

    return rigs.settings_steps(held, wanted, root, frame_bytes), rigs.flushing_steps(held, wanted, root, frame_bytes)


def _class_steps(held: Tree, wanted: Tree, root: int, frame_bytes: int) -> Iterator[Step]:
    """Packets are steered to a class once it is whole, and a class goes once it is empty.

    Stacks change after the classifier, so that whatever is now spared never meets the new impairment.
    """
    for slot, stack in wanted.stacks.items():
        if slot not in held.stacks:
            yield ClassStep(CREATE, root | slot)
            yield from grafts(stack)
        elif slot in held.throttled:
            yield ClassStep(CHANGE, root | slot)
    opening, closing = _gate_steps(held, wanted, root)
    setting, flushing = _rig_steps(held, wanted, root, frame_bytes)
    yield from setting
    yield from opening
    yield from switch(root, handles.CLASSIFIER_CHAIN, held.classifier, wanted.classifier)
    yield from switch(root, handles.RECORD_CHAIN, held.record, wanted.record)
    yield from closing
    yield from flushing
    for slot, stack in wanted.stacks.items():
        if slot in held.stacks:
            yield from stack_steps(held.stacks[slot], stack, frame_bytes)
    retired = {slot: stack for slot, stack in held.stacks.items() if slot not in wanted.stacks}
    if retired:
        tops = tuple(stack[0].handle for stack in retired.values() if stack)
        yield Wait(tops, 0, max(map(sizing.residence_ns, retired.values())) + TIMER_SLACK_NS)
        yield from (ClassStep(DELETE, root | slot) for slot in retired)


def _direct_steps(held: Tree, wanted: Tree, frame_bytes: int) -> Iterator[Step]:
    root = wanted.root
    if not root:
        if held.splitter and held.shapers:
            # A scenario ends by itself in the midst of traffic, so what it holds is let out before its root goes.
            yield from _class_steps(held, Tree(), held.splitter.handle, frame_bytes)
        if held.root or (held.foreign and not wanted.foreign):
            yield QdiscStep(DELETE, held.root or held.foreign[0])
    elif not held.root or held.root.handle != root.handle:
        yield from _new_root(held, root)
        yield from (
            _class_steps(Tree(), wanted, root.handle, frame_bytes) if wanted.splitter else grafts(wanted.stacks[0][1:])
        )
    elif wanted.splitter:
        yield from _class_steps(held, wanted, root.handle, frame_bytes)
    else:
        yield from stack_steps(held.stacks[0], wanted.stacks[0], frame_bytes)


def _without_duplicates(tree: Tree, applies: Callable[[int], bool]) -> Tree:
    def quiet(qdisc: Qdisc) -> Qdisc:
        if isinstance(qdisc.settings, Netem) and applies(qdisc.handle):
            return replace(qdisc, settings=replace(qdisc.settings, duplicate=(0, 0)))
        return qdisc

    return replace(tree, stacks={slot: tuple(map(quiet, stack)) for slot, stack in tree.stacks.items()})


def _tree_steps(held: Tree, wanted: Tree, frame_bytes: int) -> Iterator[Step]:
    """Some kernels refuse two netems in a tree if either duplicates, even for a moment.

    So where netems come or go, duplication that ends is ended first, and duplication that starts is started last.
    """
    old, new = dict(held.netems()), dict(wanted.netems())
    was, will = ({handle for handle, netem in found.items() if netem.duplicate[0]} for found in (old, new))
    start, end = held, wanted
    if was - will and new.keys() - old.keys():
        start = _without_duplicates(held, (was - will).__contains__)
        yield from _direct_steps(held, start, frame_bytes)
    if will - was and old.keys() - new.keys():
        end = _without_duplicates(wanted, (will - was).__contains__)
    yield from _direct_steps(start, end, frame_bytes)
    if end is not wanted:
        yield from _direct_steps(end, wanted, frame_bytes)


def _txqueuelen_steps(held: State, wanted: State) -> Iterator[Step]:
    """Before the root goes, because the root is what remembers the zero."""
    now, target = held.link.txqueuelen, wanted.link.txqueuelen
    if {now, target} == {0, 1000} and (target or not wanted.has_ours):
        yield TxqueuelenStep(target)


def _hook_steps(held: State, wanted: State) -> Iterator[Step]:
    if wanted.clsact and not held.clsact:
        yield QdiscStep(CREATE, CLSACT)
    if held.clsact and not wanted.clsact:
        yield QdiscStep(DELETE, CLSACT)
    elif held.hook != wanted.hook or (wanted.hook and wanted.helper and not held.helper):
        yield HookStep(wanted.hook, wanted.traces)


def plan(held: State, wanted: State) -> Plan:
    """The helper is made first and deleted last: packets sent to a missing one are lost, and it holds the traces.

    Adding or removing clsact flushes the egress queue, so that comes before the egress tree.
    """
    frame_bytes = held.link.frame_bytes
    steps: Plan = [(EGRESS, step) for step in _txqueuelen_steps(held, wanted)]
    if wanted.helper:
        if not (held.helper and held.helper.up and held.traces == wanted.traces):
            steps.append((EGRESS, HelperStep(CREATE, wanted.traces)))
        steps += [(INGRESS, step) for step in _tree_steps(held.ingress, wanted.ingress, frame_bytes)]
    steps += [(EGRESS, step) for step in _hook_steps(held, wanted)]
    steps += [(EGRESS, step) for step in _tree_steps(held.egress, wanted.egress, frame_bytes)]
    if held.helper and not wanted.helper:
        # Deleting a device takes tens of milliseconds, which no other interface should wait for.
        steps += [(EGRESS, Wait()), (EGRESS, HelperStep(DELETE))]
    return steps
