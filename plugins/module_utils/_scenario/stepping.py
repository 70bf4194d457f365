"""Writing the steps of one scenario to its rig. The caller holds the interface's lock."""

from __future__ import annotations

import functools
from dataclasses import replace

from .._kernel import shapers, table_files, tc
from .._kernel.writer import Writer
from .._model.errors import ChaosError
from .._model.impairment import NO_IMPAIRMENT, UNIFORM
from .._model.rule import EGRESS, Place, Scenario
from .._model.units import SECOND
from .._plan import rigs, sizing, stack
from .._plan.layout import Goal
from .._plan.objects import PLUG
from .._plan.operations import ClassStep, QdiscStep
from .._plan.rigs import Rig
from .._run import transaction
from .._run.changes import Change
from .._run.execution import LONGEST_WAIT_NS
from .._run.views import View, look
from .timeline import Cue


def resting_cue(scenario: Scenario, now_ns: int) -> Cue:
    """Before the first step, packets get what they got before the scenario."""
    earlier = scenario.earlier and scenario.earlier.at(now_ns)
    return Cue(earlier.impairment if earlier else NO_IMPAIRMENT)


def table_id_of(cue: Cue, scenario: Scenario) -> int:
    name = cue.impairment.distribution
    if scenario.earlier and scenario.earlier.impairment == cue.impairment:
        return scenario.earlier_table_id
    return 0 if name == UNIFORM else table_files.by_name(name).id


def _steering(cue: Cue) -> tuple[bool, object]:
    """What filters carry out: whether packets go on to the next rule, and what is dropped."""
    drop = cue.impairment.drop
    return cue == Cue(NO_IMPAIRMENT), drop and (drop, cue.impairment.seed)


class Stepper:
    def __init__(self, view: View, place: Place, scenario: Scenario) -> None:
        held, state = view.held[place], view.state
        tree = state.egress if place.direction == EGRESS else state.ingress
        self.frame_bytes = state.link.frame_bytes
        self.shrinks_ns: int | None = None
        self._key, self._place, self._scenario = view.key, place, scenario
        self._netlink = view.session.netlink
        self._writer = Writer(self._netlink, state)
        self._device = self._writer.device(place.direction)
        self._classid = held.stack[0].parent
        self._held = Rig(tree.shapers[held.slot], tree.stacks[held.slot])
        is_clean, dropped = _steering(Cue(held.rule.impairment, scenario.stalled))
        self._steered = scenario.idle if len(tree.stacks) > 1 else is_clean, dropped
        self._rig_for = functools.lru_cache(maxsize=64)(self._fresh_rig)

    def _fresh_rig(self, cue: Cue) -> Rig:
        scenario, table_id = replace(self._scenario, stalled=cue.stalled), table_id_of(cue, self._scenario)
        return rigs.rig_for(scenario, cue.impairment, self._classid, self.frame_bytes, table_id)

    def still_owns(self) -> bool:
        """Asked before every write, so that none lands on a rule that has taken the scenario's place."""
        root, slot = self._classid & ~0xFFFF, self._classid & 0xFFFF
        shaper = shapers.list_shapers(self._netlink, self._device, root, range(slot, slot + 1)).get(slot)
        if not shaper or shaper.token != self._scenario.token:
            return False
        self._held = Rig(shaper, self._held.stack)
        return True

    def _roomy(self, wanted: Rig, now_ns: int) -> Rig:
        """A queue shrinks only once the packets that were let in under the old size have had time to leave."""
        held, room = self._held.shaper, wanted.shaper.queue_packets
        waiting = sizing.ceil_div(held.counters["backlog_bytes"], self.frame_bytes)
        is_due = self.shrinks_ns is not None and now_ns >= self.shrinks_ns
        if room >= held.queue_packets or waiting <= room // 2 or is_due:
            self.shrinks_ns = None
            return wanted
        if self.shrinks_ns is None:
            sending_ns = held.counters["backlog_bytes"] * SECOND // wanted.shaper.bytes_per_second
            self.shrinks_ns = now_ns + min(sizing.residence_ns(self._held.stack) + sending_ns, LONGEST_WAIT_NS)
        return rigs.with_queue(wanted, min(held.queue_packets, room + waiting), self.frame_bytes)

    def _write(self, step: QdiscStep | ClassStep) -> None:
        echo = self._writer.echo(self._place.direction, step)
        if isinstance(step, ClassStep):
            is_held = shapers.decode(echo) == step.shaper
        else:
            is_held = step.qdisc.kind == PLUG or stack.satisfies(tc.qdisc_of(echo).settings, step.qdisc.settings)
        if not is_held:
            raise ChaosError("The kernel does not hold what was just written to it.")

    def _steer(self, cue: Cue) -> None:
        """This takes a whole plan. A scenario that is alone in its direction has no rule to pass packets on to."""
        before, self._steered = self._steered, _steering(cue)
        if before == self._steered:
            return
        if before[1] == self._steered[1]:
            slots = tc.list_slots(self._netlink, self._device, self._classid & ~0xFFFF)
            if len(slots) == 1:
                return
        for view in look(self._key[0], [self._key[1]]):
            rules = view.unexpired
            if self._place in rules and rules[self._place].scenario:
                rules[self._place] = replace(rules[self._place], impairment=cue.impairment)
                transaction.write([Change(view, Goal(rules, {}))])

    def write(self, cue: Cue, number: int, now_ns: int) -> None:
        wanted = self._roomy(rigs.carried_over(self._held, self._rig_for(cue), number), now_ns)
        for step in rigs.step(self._held, wanted, self._classid, self.frame_bytes):
            self._write(step)
        self._held = wanted
        self._steer(cue)
