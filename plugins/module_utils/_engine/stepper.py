"""Changing the values of one rule in place, hundreds of times a second. The caller holds the interface's lock.

It uses the layout, the steps and the writer of any other change. It only spares itself reading the interface each
time: the kernel echoes each write, and that is the read-back.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from .._model.errors import ChaosError
from .._model.rule import INGRESS, Rule, RuleKey
from .._model.units import SECOND
from .._netlink import links, tc
from .._netlink.connection import Netlink
from .._netlink.messages import Reply
from .._plan import branch_steps
from .._plan.steps import ClassStep, QdiscStep
from .._store import handles
from .._tc import htb, stack
from .._tc.netem import Netem
from .._tc.objects import PLUG, Branch, Program, Qdisc, Settings
from .._tc.plug import Plug
from . import snapshot
from .execution import LONGEST_WAIT_NS
from .views import View
from .writer import Writer

# The record of a tree, and its classes by minor number.
TreeDump = tuple[tuple[Program, ...], Mapping[int, Reply]]


class Stepper:
    """Writes the steps of one scenario, for as long as the record is the one that it was made from."""

    def __init__(self, view: View, key: RuleKey) -> None:
        held, tree = view.held[key], view.state.tree(key.direction)
        self.link = view.state.link
        self.shrinks_ns: int | None = None
        self._state, self._direction, self._record = view.state, key.direction, tree.record
        self._classid = held.branch.stack[0].parent
        self._seed = held.rule.impairment.seed
        # What a plug does cannot be read, so it is told again.
        qdiscs = (replace(one, settings=Plug(0)) if one.kind == PLUG else one for one in held.branch.stack)
        self._held = held.branch._replace(stack=tuple(qdiscs))

    def dump(self, netlink: Netlink) -> TreeDump:
        if self._direction == INGRESS and not links.find_link(netlink, self.link.index):
            return (), {}
        device, root = Writer(netlink, self._state).device(self._direction), self._classid & ~0xFFFF
        record = snapshot.programs(tc.list_filters(netlink, device, root, handles.RECORD_CHAIN), handles.RECORD_CHAIN)
        return record, {reply["handle"] & 0xFFFF: reply for reply in tc.list_classes(netlink, device, root)}

    def is_current(self, dump: TreeDump) -> bool:
        """Whether its class is still its own, so that no step lands on a rule that has taken the scenario's place."""
        reply = dump[1].get(self._classid & 0xFFFF)
        return dump[0] == self._record and bool(reply and htb.decode_class(reply.get("TCA_OPTIONS", b"")).ours)

    def _netem(self, old: Netem, new: Netem, rule: Rule, number: int) -> Netem:
        """Spares netem what would only lower its own limit, since a change restarts its model of loss and its seed.

        Each other change brings a seed of its own, from the step's `number`.
        """
        roomy = new if rule.impairment.limit else new.with_room_of(old)
        if roomy.seed is None or (self._seed is not None and old == replace(roomy, seed=old.seed)):
            return replace(roomy, seed=old.seed if roomy.seed is not None else None)
        return replace(roomy, seed=(roomy.seed + number) % 2**64)

    def _wanted(self, rule: Rule, number: int) -> Branch:
        def carried_over(old: Settings | None, new: Settings) -> Settings:
            return self._netem(old, new, rule, number) if isinstance(old, Netem) and isinstance(new, Netem) else new

        rate, settings = stack.for_rule(rule, self.link.frame_bytes)
        pairs = zip(self._held.stack, settings)
        return Branch(
            tuple(Qdisc(old.kind, old.handle, old.parent, carried_over(old.settings, new)) for old, new in pairs), rate
        )

    def _roomy(self, wanted: Branch, dump: TreeDump, now_ns: int) -> Branch:
        """Lets a queue shrink only once the packets that were let in under the old size have had time to leave."""
        queue = wanted.stack[-1]
        held, room = (getattr(one.settings, "limit", None) or 0 for one in (self._held.stack[-1], queue))
        is_due = self.shrinks_ns is not None and now_ns >= self.shrinks_ns
        shrinks = room < held and not is_due and not isinstance(queue.settings, Netem)
        waiting = tc.counters(dump[1][self._classid & 0xFFFF])["backlog_bytes"] if shrinks else 0
        if waiting <= room // 2:
            self.shrinks_ns = None
            return wanted
        if self.shrinks_ns is None:
            leaving_ns = stack.residence_ns(self._held.stack) + waiting * SECOND // wanted.rate.bytes_per_second
            self.shrinks_ns = now_ns + min(leaving_ns, LONGEST_WAIT_NS)
        larger = replace(queue.settings, limit=min(held, room + waiting))  # type: ignore[type-var]
        return wanted._replace(stack=(*wanted.stack[:-1], replace(queue, settings=larger)))

    def write(self, netlink: Netlink, rule: Rule, number: int, dump: TreeDump, now_ns: int) -> None:
        wanted, writer = self._roomy(self._wanted(rule, number), dump, now_ns), Writer(netlink, self._state)
        for step in branch_steps.changes(self._held, wanted, self._classid):
            if not _is_held(step, writer.write(self._direction, step, echo=True)):
                raise ChaosError("The kernel does not hold what was just written to it.")
        self._held, self._seed = wanted, rule.impairment.seed


def _is_held(step: QdiscStep | ClassStep, echo: Reply | None) -> bool:
    if isinstance(step, ClassStep):
        return bool(echo and htb.decode_class(echo.get("TCA_OPTIONS", b"")) == step.rate)
    return bool(echo and snapshot.qdisc_of(echo).satisfies(step.qdisc.settings))
