"""The steps from the objects that the kernel holds to those wanted. No steps means that it holds them."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import replace

from .._model.rule import EGRESS, INGRESS
from .._model.units import MILLISECOND
from .._netlink import tc
from .._store import handles
from .._tc import stack
from .._tc.netem import Netem
from .._tc.objects import IDLE, Qdisc, State, Tree
from .branch_steps import branch_steps, filter_steps, flush, grafts, switch
from .steps import (
    CREATE,
    DELETE,
    REPLACE,
    ClassStep,
    HookStep,
    IfbStep,
    Plan,
    QdiscStep,
    Step,
    Together,
    TxqueuelenStep,
    Wait,
)

CLSACT = Qdisc("clsact", 0xFFFF0000, tc.CLSACT_PARENT)

_TIMER_SLACK_NS = 50 * MILLISECOND


def _class_steps(held: Tree, wanted: Tree, root: int, frame_bytes: int) -> Iterator[Step]:
    """Packets are steered to a class once it is whole, and a class goes once it is empty.

    Classes that stay change after the classifier, so that whatever is now spared never meets the new impairment.
    """
    old = held.branches
    new = {minor: branch for minor, branch in wanted.branches.items() if minor not in old}
    kept = {minor: branch for minor, branch in wanted.branches.items() if minor in old}
    retired = {minor: old[minor] for minor in sorted(old.keys() - kept.keys(), reverse=True)}
    for minor, branch in new.items():
        yield ClassStep(CREATE, root | minor, branch.rate, branch.parent)
        yield from grafts(branch.stack)
    for minor in (minor for minor, branch in new.items() if branch.filters):
        yield from filter_steps(root | minor, (), new[minor].filters)
    yield from switch(root, handles.CLASSIFIER_CHAIN, held.classifier, wanted.classifier)
    recording = list(switch(root, handles.RECORD_CHAIN, held.record, wanted.record))
    dropping = [step for minor in kept for step in filter_steps(root | minor, old[minor].filters, kept[minor].filters)]
    # A drop filter that its record does not describe would read as no rule at all.
    yield from [Together((*recording, *dropping))] if dropping else recording
    for minor, branch in retired.items():
        yield from flush(branch, root | minor)
    for minor, branch in kept.items():
        yield from branch_steps(old[minor], branch, root | minor, frame_bytes)
    if retired:
        stacks = [branch.stack for branch in retired.values() if branch.stack]
        longest_ns = max(map(stack.residence_ns, stacks), default=0) + _TIMER_SLACK_NS
        yield Wait(tuple(qdiscs[0].handle for qdiscs in stacks), 0, longest_ns)
        yield from (ClassStep(DELETE, root | minor) for minor in retired)


def _duplicating(tree: Tree) -> dict[int, bool]:
    """Returns whether each netem duplicates, by its handle."""
    return {one.handle: bool(one.settings.duplicate[0]) for one in tree.qdiscs() if isinstance(one.settings, Netem)}


def _without_duplicates(tree: Tree, netems: Container[int]) -> Tree:
    def quiet(qdisc: Qdisc) -> Qdisc:
        if isinstance(qdisc.settings, Netem) and qdisc.handle in netems:
            return replace(qdisc, settings=replace(qdisc.settings, duplicate=(0, 0)))
        return qdisc

    branches = {
        minor: branch._replace(stack=tuple(map(quiet, branch.stack))) for minor, branch in tree.branches.items()
    }
    return tree._replace(branches=branches)


def _under_root(held: Tree, wanted: Tree, root: int, frame_bytes: int) -> Iterator[Step]:
    """Some kernels refuse two netems in a tree if either duplicates, even for a moment.

    So where netems come or go, duplication that ends is ended first, and duplication that starts is started last.
    """
    old, new = _duplicating(held), _duplicating(wanted)
    was, will = ({handle for handle in found if found[handle]} for found in (old, new))
    start, end = held, wanted
    if was - will and new.keys() - old.keys():
        start = _without_duplicates(held, was - will)
        yield from _class_steps(held, start, root, frame_bytes)
    if will - was and old.keys() - new.keys():
        end = _without_duplicates(wanted, will - was)
    yield from _class_steps(start, end, root, frame_bytes)
    if end is not wanted:
        yield from _class_steps(end, wanted, root, frame_bytes)


def _tree_steps(held: Tree, wanted: Tree, frame_bytes: int) -> Iterator[Step]:
    root, foreign = wanted.root, held.foreign
    if not root:
        if held.root and wanted.drains:
            yield from _class_steps(held, Tree(), held.root.handle, frame_bytes)
        if held.root or (foreign and not wanted.foreign):
            yield QdiscStep(DELETE, held.root or foreign[0])
    elif not held.root:
        if foreign and foreign[0].handle == root.handle:
            yield QdiscStep(DELETE, foreign[0])
            foreign = ()
        # CREATE fails if another owner has added a root since we looked.
        yield QdiscStep(REPLACE if foreign else CREATE, root)
        yield from _class_steps(Tree(), wanted, root.handle, frame_bytes)
    elif held.root.handle != root.handle:
        # A root of format 1 is the only account of its rule.
        yield Together((QdiscStep(REPLACE, root), *_class_steps(Tree(), wanted, root.handle, frame_bytes)))
    elif held is not wanted:
        yield from _under_root(held, wanted, root.handle, frame_bytes)


def _txqueuelen_steps(held: State, wanted: State) -> Iterator[Step]:
    """Puts a txqueuelen of zero back before the root goes, because the root is what remembers it."""
    now, target = held.link.txqueuelen, wanted.link.txqueuelen
    if {now, target} == {0, 1000} and (target or not wanted.has_ours):
        yield TxqueuelenStep(target)


def _hook_steps(held: State, wanted: State) -> Iterator[Step]:
    if wanted.clsact and not held.clsact:
        # An idle hook remembers whose the qdisc is, should the ifb go before packets are sent to it.
        yield Together((QdiscStep(CREATE, CLSACT), HookStep(IDLE, wanted.side_effects)))
    if held.clsact and not wanted.clsact:
        yield QdiscStep(DELETE, CLSACT)
    elif held.hook != wanted.hook or (wanted.hook and wanted.ifb and not held.ifb):
        yield HookStep(wanted.hook, wanted.side_effects)


def plan(held: State, wanted: State) -> Plan:
    """Plans one interface. The ifb is made first and deleted last, since packets sent to a missing one are lost.

    Adding or removing clsact flushes the egress queue, so that comes before the egress tree.
    """
    frame_bytes = held.link.frame_bytes
    steps: Plan = [(EGRESS, step) for step in _txqueuelen_steps(held, wanted)]
    if wanted.ifb:
        if not (held.ifb and held.ifb.up and held.side_effects == wanted.side_effects):
            steps.append((EGRESS, IfbStep(CREATE, wanted.side_effects)))
        steps += [(INGRESS, step) for step in _tree_steps(held.ingress, wanted.ingress, frame_bytes)]
    steps += [(EGRESS, step) for step in _hook_steps(held, wanted)]
    steps += [(EGRESS, step) for step in _tree_steps(held.egress, wanted.egress, frame_bytes)]
    if held.ifb and not wanted.ifb:
        # Deleting a device takes tens of milliseconds, which no other interface should wait for.
        steps += [(EGRESS, Wait()), (EGRESS, IfbStep(DELETE))]
    return steps
