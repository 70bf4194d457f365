"""One interface in a small model of the kernel, which refuses the steps that Linux refuses."""

import json
import zlib
from dataclasses import replace

from ansible_collections.chaos.network.plugins.module_utils._model.rule import EGRESS, INGRESS
from ansible_collections.chaos.network.plugins.module_utils._netlink import tc
from ansible_collections.chaos.network.plugins.module_utils._netlink.links import Link
from ansible_collections.chaos.network.plugins.module_utils._plan import steps
from ansible_collections.chaos.network.plugins.module_utils._store import handles
from ansible_collections.chaos.network.plugins.module_utils._tc import stack
from ansible_collections.chaos.network.plugins.module_utils._tc.fifo import Fifo
from ansible_collections.chaos.network.plugins.module_utils._tc.netem import Netem
from ansible_collections.chaos.network.plugins.module_utils._tc.objects import (
    BROKEN,
    REDIRECT,
    Branch,
    Program,
    State,
    Tree,
)
from ansible_collections.chaos.network.plugins.module_utils._tc.tbf import Tbf


def stored_as_filters(document):
    """Any document as a record is stored: compressed JSON, four bytes to each `ld #k`, and then `ret #0`."""
    data = zlib.compress(json.dumps(document).encode())
    loads = b"".join(bytes(4) + data[at : at + 4].ljust(4, b"\0") for at in range(0, len(data), 4))
    return (Program(loads + b"\x06" + bytes(7)),)


def _as_dumped(qdisc):
    """A qdisc without what the kernel never gives back, such as the table of a netem or the limit of a plug."""
    if not qdisc.settings:
        return qdisc
    return replace(qdisc, settings=stack.decode(qdisc.kind, qdisc.settings.payloads(changing=False)[0]))


class Device:
    def __init__(self):
        self.qdiscs = {}  # by parent
        self.classes = {}  # the rate and the parent's minor number, by classid
        self.filters = {}  # by parent, chain and priority

    def _drop(self, parent):
        gone = self.qdiscs.pop(parent, None)
        for child in [key for key in self.qdiscs if gone and key & ~0xFFFF == gone.handle]:
            self._drop(child)
        if parent == tc.ROOT:
            self.classes, self.filters = {}, {}

    def _is_inner(self, classid):
        return any(parent == classid & 0xFFFF for _rate, parent in self.classes.values())

    def _check_duplication(self, new):
        others = [q.settings for q in self.qdiscs.values() if q.kind == "netem" and q.handle != new.handle]
        netems = [netem for netem in (new.settings, *others) if isinstance(netem, Netem)]
        assert not (others and any(netem.duplicate[0] for netem in netems)), "a duplicating netem must be alone"

    def _change(self, new):
        assert (self.qdiscs[new.parent].handle, self.qdiscs[new.parent].kind) == (new.handle, new.kind)
        assert new.kind != "htb", "an htb root cannot be changed"
        self.qdiscs[new.parent] = new
        child = self.qdiscs.get(new.handle | 1)
        if isinstance(new.settings, Tbf) and child and isinstance(child.settings, Fifo):
            self.qdiscs[child.parent] = replace(child, settings=replace(child.settings, limit=new.settings.limit))

    def qdisc(self, action, new):
        old = self.qdiscs.get(new.parent)
        if action == steps.DELETE:
            assert old.handle == new.handle
            self._drop(new.parent)
            return
        if new.kind == "netem":
            self._check_duplication(new)
        assert not (old and action == steps.CREATE)
        if action == steps.CHANGE or (old and old.handle == new.handle):
            self._change(_as_dumped(new))
            return
        assert all(q.handle != new.handle for q in self.qdiscs.values()), "a qdisc cannot move to another parent"
        leaves = {q.handle | 1 for q in self.qdiscs.values() if q.kind in ("tbf", "netem")}
        assert new.parent in {tc.ROOT, *self.classes, *leaves}
        assert new.parent not in self.classes or not self._is_inner(new.parent), "an inner class takes no qdisc"
        self._drop(new.parent)
        self.qdiscs[new.parent] = _as_dumped(new)

    def htb_class(self, step):
        classid, root = step.classid, step.classid & ~0xFFFF
        assert self.qdiscs[tc.ROOT].handle == root
        assert (classid in self.classes) == (step.action != steps.CREATE)
        if step.action == steps.DELETE:
            assert not self._is_inner(classid), "a class with children cannot go"
            del self.classes[classid]
            self.filters = {key: program for key, program in self.filters.items() if key[0] != classid}
            self._drop(classid)
            return
        assert not step.parent or root | step.parent in self.classes
        assert step.action == steps.CREATE or self.classes[classid][1] == step.parent, "a class cannot move"
        self.classes[classid] = step.rate, step.parent

    def filter(self, step):
        program = step.program
        key = step.parent, step.chain, program.priority
        assert step.parent in (self.qdiscs[tc.ROOT].handle, *self.classes)
        assert 0 < program.priority < handles.HOOK_PRIORITY
        if step.action == steps.DELETE:
            del self.filters[key]
            return
        assert step.action == steps.REPLACE or key not in self.filters
        assert program.code or program.listing
        self.filters[key] = Program(program.code, program.priority, program.label)

    def _stack(self, parent):
        top = self.qdiscs.get(parent)
        return (top, *self._stack(top.handle | 1)) if top else ()

    def _programs(self, parent, chain=handles.CLASSIFIER_CHAIN):
        return tuple(self.filters[key] for key in sorted(self.filters) if key[:2] == (parent, chain))

    def tree(self):
        root = self.qdiscs.get(tc.ROOT)
        if not root or not handles.is_our_root(root):
            return Tree(foreign=self._stack(tc.ROOT))
        if root.kind != "htb":
            return Tree(root, {0: Branch(self._stack(tc.ROOT))})
        branches = {
            classid & 0xFFFF: Branch(self._stack(classid), rate, parent, self._programs(classid))
            for classid, (rate, parent) in sorted(self.classes.items())
        }
        return Tree(root, branches, self._programs(root.handle), self._programs(root.handle, handles.RECORD_CHAIN))


class ModelKernel:
    """`shared_clsact` starts it with another owner's clsact qdisc and filter. Each `apply` is one system call."""

    def __init__(self, txqueuelen=1000, shared_clsact=False, index=7, name="eth1"):
        self.link = Link(index, name, txqueuelen=txqueuelen)
        self.devices = {EGRESS: Device()}
        self.clsact = self.shared_clsact = shared_clsact
        self.hook, self.hook_side_effects, self.ifb_side_effects = None, 0, 0

    def _qdisc(self, direction, step):
        if direction == EGRESS and step.action in (steps.CREATE, steps.REPLACE) and not self.link.txqueuelen:
            self.link = self.link._replace(txqueuelen=1000)
        if step.qdisc.kind != "clsact":
            self.devices[direction].qdisc(step.action, step.qdisc)
            return
        assert not self.shared_clsact
        assert self.clsact == (step.action == steps.DELETE)
        self.clsact, self.hook, self.hook_side_effects = not self.clsact, None, 0

    def _ifb(self, step):
        self.ifb_side_effects = step.side_effects
        if step.action == steps.CREATE:
            self.devices.setdefault(INGRESS, Device())
        else:
            del self.devices[INGRESS]
            self.hook = BROKEN if self.hook == REDIRECT else self.hook

    def apply(self, direction, step):
        match step:
            case steps.Together():
                for one in step.steps:
                    assert not isinstance(one, steps.Wait), "a system call cannot wait"
                    self.apply(direction, one)
            case steps.QdiscStep():
                self._qdisc(direction, step)
            case steps.ClassStep():
                self.devices[direction].htb_class(step)
            case steps.FilterStep():
                self.devices[direction].filter(step)
            case steps.HookStep():
                assert self.clsact
                assert step.hook != REDIRECT or INGRESS in self.devices
                self.hook, self.hook_side_effects = step.hook, step.side_effects if step.hook else 0
            case steps.IfbStep():
                self._ifb(step)
            case steps.TxqueuelenStep():
                self.link = self.link._replace(txqueuelen=step.packets)
            case _:
                assert isinstance(step, steps.Wait)
        assert self.hook != BROKEN, "incoming packets go to a device that is gone"

    def state(self):
        ifb = self.devices.get(INGRESS)
        return State(
            self.link,
            self.devices[EGRESS].tree(),
            ifb.tree() if ifb else Tree(),
            ifb and Link(0, handles.ifb_name(self.link.index)),
            self.clsact,
            self.hook,
            self.hook_side_effects | self.ifb_side_effects,
            self.shared_clsact,
            self.shared_clsact,
        )
