"""Reading the gates of a tree."""

from __future__ import annotations

from dataclasses import replace

from .._plan import handles, stage_notes
from .._plan.gates import Gate, Stage
from .._plan.objects import Tree
from . import cls_bpf, tc
from .netlink import Netlink


def _stage(item: tc.Filter, classid: int) -> Stage:
    code = cls_bpf.decode(item.options)[0]
    name, tag = cls_bpf.decode_extended(item.options)
    stage = stage_notes.read_from(code, classid) if code else stage_notes.decode(name, classid, tag)
    return replace(stage, priority=item.priority)


def with_gates(netlink: Netlink, index: int, root: int, tree: Tree) -> Tree:
    """From a tree that has every class among its stacks, to one that tells the gates and their sinks apart."""
    stacks, gates = dict(tree.stacks), {}
    for minor in filter(handles.GATES.__contains__, tree.stacks):
        filters = tc.list_filters(netlink, index, root | minor)
        ours = (item for item in filters if item.ours and item.chain == handles.CLASSIFIER_CHAIN)
        del stacks[minor]
        gates[minor] = Gate(
            stacks.pop(handles.sink_class(minor), None), tuple(_stage(item, root | minor) for item in ours)
        )
    return replace(tree, stacks=stacks, gates=gates)
