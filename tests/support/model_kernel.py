"""One interface in a small model of the kernel, which refuses the steps that Linux refuses."""

from dataclasses import replace

from ansible_collections.chaos.network.plugins.module_utils._model.rule import EGRESS, INGRESS
from ansible_collections.chaos.network.plugins.module_utils._plan import handles
from ansible_collections.chaos.network.plugins.module_utils._plan import operations as op
from ansible_collections.chaos.network.plugins.module_utils._plan.objects import (
    BROKEN,
    REDIRECT,
    Fifo,
    Link,
    Netem,
    State,
    Tbf,
    Tree,
)


class Device:
    def __init__(self):
        self.qdiscs = {}  # by parent
        self.classes = set()
        self.filters = {}  # by chain and priority

    def _drop(self, parent):
        gone = self.qdiscs.pop(parent, None)
        for child in [key for key in self.qdiscs if gone and key & ~0xFFFF == gone.handle]:
            self._drop(child)
        if parent == handles.ROOT_PARENT:
            self.classes, self.filters = set(), {}

    def _check_duplication(self, new):
        others = [q.settings for q in self.qdiscs.values() if q.kind == "netem" and q.handle != new.handle]
        netems = [netem for netem in (new.settings, *others) if isinstance(netem, Netem)]
        assert not (others and any(netem.duplicate[0] for netem in netems)), "a duplicating netem must be alone"

    def _change(self, new):
        assert (self.qdiscs[new.parent].handle, self.qdiscs[new.parent].kind) == (new.handle, new.kind)
        self.qdiscs[new.parent] = new
        child = self.qdiscs.get(new.handle | 1)
        if isinstance(new.settings, Tbf) and child and isinstance(child.settings, Fifo):
            self.qdiscs[child.parent] = replace(child, settings=replace(child.settings, limit=new.settings.limit_bytes))

    def qdisc(self, action, new):
        old = self.qdiscs.get(new.parent)
        if action == op.DELETE:
            assert old.handle == new.handle
            self._drop(new.parent)
            return
        if new.kind == "netem":
            self._check_duplication(new)
        assert not (old and action == op.CREATE)
        if action == op.CHANGE or (old and old.handle == new.handle):
            self._change(new)
            return
        assert all(q.handle != new.handle for q in self.qdiscs.values()), "a qdisc cannot move to another parent"
        leaves = {q.handle | 1 for q in self.qdiscs.values() if q.kind in ("tbf", "netem")}
        assert new.parent in {handles.ROOT_PARENT, *self.classes, *leaves}
        self._drop(new.parent)
        self.qdiscs[new.parent] = new

    def htb_class(self, action, classid):
        assert self.qdiscs[handles.ROOT_PARENT].handle == classid & ~0xFFFF
        assert (classid in self.classes) == (action == op.DELETE)
        self.classes ^= {classid}
        self._drop(classid)

    def filter(self, step):
        key = step.chain, step.program.priority
        assert self.qdiscs[handles.ROOT_PARENT].handle == step.parent
        assert 0 < step.program.priority < handles.HOOK_PRIORITY
        if step.action == op.DELETE:
            del self.filters[key]
        else:
            assert key not in self.filters
            self.filters[key] = step.program

    def _stack(self, parent):
        top = self.qdiscs.get(parent)
        return (top, *self._stack(top.handle | 1)) if top else ()

    def _programs(self, chain):
        return tuple(self.filters[key] for key in sorted(self.filters) if key[0] == chain)

    def tree(self):
        root = self.qdiscs.get(handles.ROOT_PARENT)
        if not root or not handles.is_our_root(root):
            return Tree(foreign=self._stack(handles.ROOT_PARENT))
        if root.kind != "htb":
            return Tree({0: self._stack(handles.ROOT_PARENT)})
        stacks = {classid & 0xFFFF: self._stack(classid) for classid in sorted(self.classes)}
        return Tree(stacks, root, self._programs(handles.CLASSIFIER_CHAIN), self._programs(handles.RECORD_CHAIN))


class ModelKernel:
    """`shared_clsact` starts it with another owner's clsact qdisc and filter."""

    def __init__(self, txqueuelen=1000, shared_clsact=False):
        self.link = Link(7, "eth1", txqueuelen=txqueuelen)
        self.devices = {EGRESS: Device()}
        self.clsact = self.shared_clsact = shared_clsact
        self.hook, self.hook_traces, self.helper_traces = None, 0, 0

    def _qdisc(self, direction, step):
        if direction == EGRESS and step.action in (op.CREATE, op.REPLACE) and not self.link.txqueuelen:
            self.link = replace(self.link, txqueuelen=1000)
        if step.qdisc.kind != "clsact":
            self.devices[direction].qdisc(step.action, step.qdisc)
            return
        assert not self.shared_clsact
        assert self.clsact == (step.action == op.DELETE)
        self.clsact, self.hook, self.hook_traces = not self.clsact, None, 0

    def _helper(self, step):
        self.helper_traces = step.traces
        if step.action == op.CREATE:
            self.devices.setdefault(INGRESS, Device())
        else:
            del self.devices[INGRESS]
            self.hook = BROKEN if self.hook == REDIRECT else self.hook

    def apply(self, direction, step):
        match step:
            case op.QdiscStep():
                self._qdisc(direction, step)
            case op.ClassStep():
                self.devices[direction].htb_class(step.action, step.classid)
            case op.FilterStep():
                self.devices[direction].filter(step)
            case op.HookStep():
                assert self.clsact
                assert step.hook != REDIRECT or INGRESS in self.devices
                self.hook, self.hook_traces = step.hook, step.traces if step.hook else 0
            case op.HelperStep():
                self._helper(step)
            case op.TxqueuelenStep():
                self.link = replace(self.link, txqueuelen=step.packets)
        assert self.hook != BROKEN, "incoming packets go to a device that is gone"

    def state(self):
        helper = self.devices.get(INGRESS)
        return State(
            self.link,
            self.devices[EGRESS].tree(),
            helper.tree() if helper else Tree(),
            helper and Link(0, handles.helper_name(self.link.index)),
            self.clsact,
            self.hook,
            self.hook_traces | self.helper_traces,
            self.shared_clsact,
            self.shared_clsact,
        )
