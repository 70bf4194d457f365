"""From kernel objects to the rules that they carry out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from .._model.impairment import NO_IMPAIRMENT, UNIFORM
from .._model.rule import EGRESS, INGRESS, Place, Rule, Scenario, SshPeer
from . import marks, stack
from .objects import BROKEN, REDIRECT, Netem, Program, Qdisc, State, Tbf, Tree

if TYPE_CHECKING:
    from .record import Record

TableNames = Callable[[int], str]

# The deadline of a scenario whose class someone has taken apart: it has ended.
BROKEN_NS = 1


@dataclass(frozen=True)
class HeldRule:
    """`gate` is the minor number of its gate, if it has one, and `sink` is where that sends what it drops."""

    rule: Rule
    slot: int
    stack: tuple[Qdisc, ...]
    gate: int = 0
    sink: tuple[Qdisc, ...] = ()

    @property
    def counters(self) -> dict[str, int]:
        """The top of a stack counts the drops below it too."""
        tops = [*self.stack[:1], *self.sink[:1]]
        return {**(tops[0].counters if tops else {}), "dropped": sum(top.counters["dropped"] for top in tops)}

    @property
    def table_id(self) -> int:
        """Under a scenario, that of the rule which the place goes back to."""
        if self.rule.scenario:
            return self.rule.scenario.earlier_table_id
        return _table_id(self.stack) if self.rule.impairment.jitter_ns else 0


@dataclass(frozen=True)
class Reading:
    """One direction of one interface. `altered` means that its objects are not exactly what its rules need."""

    rules: Mapping[Place, HeldRule] = field(default_factory=dict)
    altered: bool = False
    record: Record | None = None
    record_programs: tuple[Program, ...] = ()

    @property
    def spared(self) -> tuple[SshPeer, ...]:
        return self.record.spared if self.record else ()


def _table_id(qdiscs: tuple[Qdisc, ...]) -> int:
    return next((qdisc.settings.table_id for qdisc in qdiscs if isinstance(qdisc.settings, Netem)), 0)


def _played(bare: Rule, scenario: Scenario, slot: int, tree: Tree, frame_bytes: int) -> tuple[Rule, tuple[Qdisc, ...]]:
    from . import rigs

    rig = rigs.held_in(tree, slot, scenario)
    if not rig:
        return replace(bare, deadline_ns=BROKEN_NS), tuple(replace(q, settings=None) for q in tree.stacks.get(slot, ()))
    return replace(bare, scenario=replace(scenario, stalled=rig.shaper.stalled)), rigs.as_usual(rig, frame_bytes)


def _held(bare: Rule, entry: int, tree: Tree, frame_bytes: int, names: TableNames) -> HeldRule:
    gate = tree.gates.get(entry)
    slot = gate.slot if gate else entry
    qdiscs = tree.stacks.get(slot, ())
    if bare.scenario:
        bare, qdiscs = _played(bare, bare.scenario, slot, tree, frame_bytes)
    table_id = _table_id(qdiscs)
    settings = tuple(qdisc.settings for qdisc in qdiscs)
    impairment = stack.impairment_of(settings, frame_bytes, names(table_id) if table_id else UNIFORM)
    if gate:
        return HeldRule(replace(bare, impairment=gate.added_to(impairment)), slot, qdiscs, entry, gate.sink or ())
    return HeldRule(replace(bare, impairment=impairment), slot, qdiscs)


def _is_exact(held: HeldRule, tree: Tree, frame_bytes: int) -> bool:
    if (
        held.gate
        and tree.root
        and not tree.gates[held.gate].carries_out(held.rule.impairment, tree.root.handle | held.gate)
    ):
        return False
    if held.rule.scenario:
        return held.rule.deadline_ns != BROKEN_NS
    label = 0 if held.slot else marks.label(held.rule)
    needed = stack.settings_for(held.rule.impairment, frame_bytes, held.table_id, label)
    settings = [qdisc.settings for qdisc in held.stack]
    return len(needed) == len(settings) > 0 and all(map(stack.satisfies, settings, needed))


def _plain_rule(root: Qdisc, direction: str, now_ns: int) -> Rule:
    mark = root.settings.mark if isinstance(root.settings, (Tbf, Netem)) else 0
    return Rule(Place(direction), NO_IMPAIRMENT, (), 0, marks.management(mark), marks.deadline_ns(mark, now_ns))


def _read_tree(tree: Tree, direction: str, frame_bytes: int, names: TableNames, now_ns: int) -> Reading:
    if not tree.root:
        return Reading()
    if tree.splitter:
        from . import record

        decoded = record.decode(tree.record, direction)
        if not decoded:
            return Reading(altered=True)
        found, programs = decoded
        bare = found.rules
        steered = programs == tree.record and found.classifier_crc == record.checksum(tree.classifier)
        used = {*bare, *(tree.gates[entry].slot for entry in bare if entry in tree.gates)}
        is_whole = steered and used == {*tree.stacks, *tree.gates} and not tree.throttled
        reading = Reading({}, not is_whole, found, programs)
    else:
        bare, reading = {0: _plain_rule(tree.root, direction, now_ns)}, Reading()
    held = sorted(
        (_held(bare[entry], entry, tree, frame_bytes, names) for entry in bare), key=lambda item: item.rule.rank()
    )
    return replace(
        reading,
        rules={item.rule.place: item for item in held if not item.rule.is_empty},
        altered=reading.altered or not all(_is_exact(item, tree, frame_bytes) for item in held),
    )


def read_state(state: State, names: TableNames, now_ns: int) -> dict[str, Reading]:
    """By direction. Rules on a helper that packets do not reach are not in force."""
    frame_bytes = state.link.frame_bytes
    if state.hook == REDIRECT and state.helper and state.helper.up and state.ingress.root:
        ingress = _read_tree(state.ingress, INGRESS, frame_bytes, names, now_ns)
    else:
        stranded = state.hook in (REDIRECT, BROKEN) or (state.hook and not state.egress.root)
        ingress = Reading(altered=bool(state.helper or stranded))
    return {EGRESS: _read_tree(state.egress, EGRESS, frame_bytes, names, now_ns), INGRESS: ingress}
