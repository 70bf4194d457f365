"""Reading all that the kernel holds for some interfaces."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from .._netlink import links, tc
from .._netlink.connection import Netlink
from .._netlink.links import Link
from .._netlink.messages import Reply
from .._store import handles
from .._tc import cls_bpf, htb, stack
from .._tc.objects import BROKEN, HTB, IDLE, REDIRECT, Branch, Program, Qdisc, Stack, State, Tree


def qdisc_of(reply: Reply) -> Qdisc:
    kind = reply.get("TCA_KIND")
    return Qdisc(kind, reply["handle"], reply["parent"], stack.decode(kind, reply.get("TCA_OPTIONS", b"")), reply)


def _is_ours(reply: Reply) -> bool:
    return (reply["handle"], reply.get("TCA_KIND")) == (handles.FILTER_HANDLE, "bpf")


def programs(filters: Iterable[Reply], chain: int) -> tuple[Program, ...]:
    """Picks our own filters of one chain."""
    ours = (reply for reply in filters if _is_ours(reply) and reply.get("TCA_CHAIN", 0) == chain)
    decoded = ((cls_bpf.decode(reply.get("TCA_OPTIONS", b"")), reply["info"] >> 16) for reply in ours)
    return tuple(Program(found.code, priority, found.label) for found, priority in decoded)


def _stack(top: Qdisc | None, by_owner: Mapping[int, Qdisc]) -> Stack:
    qdiscs: dict[int, Qdisc] = {}
    while top and top.handle not in qdiscs:
        qdiscs[top.handle] = top
        top = by_owner.get(top.handle)
    return tuple(qdiscs.values())


def _tree(netlink: Netlink, index: int, qdiscs: Sequence[Qdisc]) -> Tree:
    by_parent = {qdisc.parent: qdisc for qdisc in qdiscs if qdisc.parent != tc.CLSACT_PARENT}
    root = by_parent.pop(tc.ROOT, None)
    if not root:
        return Tree()
    if not handles.is_our_root(root):
        return Tree(foreign=(root, *by_parent.values()))
    by_owner = {parent & ~0xFFFF: qdisc for parent, qdisc in by_parent.items()}
    if root.kind != HTB:
        return Tree(root, {0: Branch(_stack(root, by_owner))})
    branches = {}
    for reply in tc.list_classes(netlink, index, root.handle):
        classid, options = reply["handle"], reply.get("TCA_OPTIONS", b"")
        inner = tc.list_filters(netlink, index, classid) if classid & 0xFFFF in handles.DROP_CLASSES else ()
        branches[classid & 0xFFFF] = Branch(
            _stack(by_parent.get(classid), by_owner),
            htb.decode_class(options),
            0 if reply["parent"] == tc.ROOT else reply["parent"] & 0xFFFF,
            programs(inner, handles.CLASSIFIER_CHAIN),
            options,
        )
    filters = tc.list_filters(netlink, index, root.handle)
    return Tree(root, branches, programs(filters, handles.CLASSIFIER_CHAIN), programs(filters, handles.RECORD_CHAIN))


def _with_hook(netlink: Netlink, state: State, kind: str) -> State:
    index = state.link.index
    filters = tc.list_filters(netlink, index, tc.INGRESS_HOOK)
    ours = next((reply for reply in filters if _is_ours(reply) and reply["info"] >> 16 == handles.HOOK_PRIORITY), None)
    others = any(reply is not ours for reply in filters)
    state = state._replace(clsact=True, others_on_ingress=others)
    if ours:
        code, _label, target = cls_bpf.decode(ours.get("TCA_OPTIONS", b""))
        hook = IDLE if target is None else REDIRECT if state.ifb and state.ifb.index == target else BROKEN
        state = state._replace(hook=hook, side_effects=state.side_effects | cls_bpf.first_constant(code))
    if not state.side_effects & handles.MADE_CLSACT:
        return state
    is_shared = others or kind != "clsact" or bool(tc.list_filters(netlink, index, tc.EGRESS_HOOK))
    return state._replace(others_on_clsact=is_shared)


def _state(netlink: Netlink, link: Link, ifb: Link | None, qdiscs: Mapping[int, Sequence[Qdisc]]) -> State:
    own = qdiscs.get(link.index, ())
    state = State(link, _tree(netlink, link.index, own))
    if ifb:
        ingress = _tree(netlink, ifb.index, qdiscs.get(ifb.index, ()))
        state = state._replace(ingress=ingress, ifb=ifb, side_effects=ifb.mtu - handles.IFB_MTU & handles.SIDE_EFFECTS)
    clsact = next((qdisc for qdisc in own if qdisc.parent == tc.CLSACT_PARENT), None)
    return _with_hook(netlink, state, clsact.kind) if clsact else state


def take(netlink: Netlink, indexes: Collection[int]) -> list[State]:
    """Reads interfaces. One that is gone is left out."""
    found = links.find_links(netlink, [*indexes, *map(handles.ifb_name, indexes)])
    by_index = {link.index: link for link in found}
    ifbs = {handles.ifb_owner(link): link for link in found}
    present = [(by_index[index], ifbs.get(index)) for index in indexes if index in by_index]
    devices = {device.index for pair in present for device in pair if device}
    listed = tc.list_qdiscs(netlink, devices) if devices else {}
    qdiscs = {index: list(map(qdisc_of, replies)) for index, replies in listed.items()}
    return [_state(netlink, link, ifb, qdiscs) for link, ifb in present]
