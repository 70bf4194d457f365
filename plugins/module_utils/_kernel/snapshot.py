"""Reading all that the kernel holds for some interfaces."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from .._plan import handles
from .._plan.objects import BROKEN, HTB, IDLE, REDIRECT, Link, Program, Qdisc, State, Tree
from . import cls_bpf, htb, links, tc
from .netlink import Netlink

_CLSACT_PARENT = 0xFFFFFFF1


def _stack(top: Qdisc | None, by_owner: Mapping[int, Qdisc]) -> tuple[Qdisc, ...]:
    qdiscs: list[Qdisc] = []
    while top and top not in qdiscs:
        qdiscs.append(top)
        top = by_owner.get(top.handle)
    return tuple(qdiscs)


def _programs(filters: Sequence[tc.Filter], chain: int) -> tuple[Program, ...]:
    ours = (item for item in filters if item.ours and item.chain == chain)
    return tuple(Program(cls_bpf.decode(item.options)[0], item.priority) for item in ours)


def _tree(netlink: Netlink, index: int, qdiscs: Sequence[Qdisc]) -> Tree:
    by_parent = {qdisc.parent: qdisc for qdisc in qdiscs if qdisc.parent != _CLSACT_PARENT}
    root = by_parent.pop(handles.ROOT_PARENT, None)
    if not root:
        return Tree()
    if not handles.is_our_root(root):
        return Tree(foreign=(root, *by_parent.values()))
    by_owner = {parent & ~0xFFFF: qdisc for parent, qdisc in by_parent.items()}
    if root.kind != HTB:
        return Tree({0: _stack(root, by_owner)})
    slots = tc.list_slots(netlink, index, root.handle)
    filters = tc.list_filters(netlink, index, root.handle)
    classes = {slot: _stack(by_parent.get(root.handle | slot), by_owner) for slot in slots}
    tree = Tree(classes, root, _programs(filters, handles.CLASSIFIER_CHAIN), _programs(filters, handles.RECORD_CHAIN))
    with_rate = tc.list_slots(netlink, index, root.handle, lacking=htb.NO_RATE)
    tree = replace(tree, throttled=frozenset(slot for slot in with_rate if slot < handles.RIG_SLOTS.start))
    if any(slot in handles.RIG_SLOTS for slot in classes):
        from .shapers import list_shapers

        tree = replace(tree, shapers=list_shapers(netlink, index, root.handle))
    if not any(minor in handles.GATES for minor in classes):
        return tree
    from .gate_snapshot import with_gates

    return with_gates(netlink, index, root.handle, tree)


def _with_hook(netlink: Netlink, state: State, kind: str) -> State:
    index = state.link.index
    filters = tc.list_filters(netlink, index, tc.INGRESS_HOOK)
    ours = next((item for item in filters if item.ours and item.priority == handles.HOOK_PRIORITY), None)
    others = any(item is not ours for item in filters)
    state = replace(state, clsact=True, others_on_ingress=others)
    if ours:
        code, target = cls_bpf.decode(ours.options)
        hook = IDLE if target is None else REDIRECT if state.helper and state.helper.index == target else BROKEN
        state = replace(state, hook=hook, traces=state.traces | cls_bpf.hook_traces(code))
    if not state.traces & handles.MADE_CLSACT:
        return state
    return replace(
        state, others_on_clsact=others or kind != "clsact" or bool(tc.list_filters(netlink, index, tc.EGRESS_HOOK))
    )


def _state(netlink: Netlink, link: Link, helper: Link | None, qdiscs: Mapping[int, Sequence[Qdisc]]) -> State:
    own = qdiscs.get(link.index, ())
    state = State(link, _tree(netlink, link.index, own))
    if helper:
        ingress = _tree(netlink, helper.index, qdiscs.get(helper.index, ()))
        state = replace(state, ingress=ingress, helper=helper, traces=helper.mtu - handles.HELPER_MTU & handles.TRACES)
    clsact = next((qdisc for qdisc in own if qdisc.parent == _CLSACT_PARENT), None)
    return _with_hook(netlink, state, clsact.kind) if clsact else state


def take(netlink: Netlink, indexes: Collection[int]) -> dict[int, State]:
    """By ifindex. An interface that is gone is left out."""
    found = links.find_links(netlink, [*indexes, *map(handles.helper_name, indexes)])
    by_index = {link.index: link for link in found}
    helpers = {handles.helped_index(link): link for link in found}
    return take_trees(netlink, [(by_index[index], helpers.get(index)) for index in indexes if index in by_index])


def take_trees(netlink: Netlink, present: Sequence[tuple[Link, Link | None]]) -> dict[int, State]:
    """Of interfaces, each with its helper, that need not be read again themselves."""
    devices = {device.index for pair in present for device in pair if device}
    qdiscs = tc.list_qdiscs(netlink, devices) if devices else {}
    return {link.index: _state(netlink, link, helper, qdiscs) for link, helper in present}
