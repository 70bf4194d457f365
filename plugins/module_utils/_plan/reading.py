"""From kernel objects to the rules that they carry out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from .._model.impairment import NO_IMPAIRMENT, UNIFORM
from .._model.rule import EGRESS, INGRESS, Place, Rule, SshPeer
from . import marks, stack
from .objects import BROKEN, REDIRECT, Netem, Program, Qdisc, State, Tbf, Tree

if TYPE_CHECKING:
    from .record import Record

TableNames = Callable[[int], str]


@dataclass(frozen=True)
class HeldRule:
    rule: Rule
    slot: int
    stack: tuple[Qdisc, ...]

    @property
    def table_id(self) -> int:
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


def _held(bare: Rule, slot: int, tree: Tree, frame_bytes: int, names: TableNames) -> HeldRule:
    qdiscs = tree.stacks.get(slot, ())
    table_id = _table_id(qdiscs)
    settings = tuple(qdisc.settings for qdisc in qdiscs)
    impairment = stack.impairment_of(settings, frame_bytes, names(table_id) if table_id else UNIFORM)
    return HeldRule(replace(bare, impairment=impairment), slot, qdiscs)


def _is_exact(held: HeldRule, frame_bytes: int) -> bool:
    label = 0 if held.slot else marks.label(held.rule)
    needed = stack.settings_for(held.rule.impairment, frame_bytes, held.table_id, label)
    return bool(needed) and needed == tuple(qdisc.settings for qdisc in held.stack)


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
        reading = Reading({}, not steered or set(bare) != set(tree.stacks), found, programs)
    else:
        bare, reading = {0: _plain_rule(tree.root, direction, now_ns)}, Reading()
    held = sorted(
        (_held(bare[slot], slot, tree, frame_bytes, names) for slot in bare), key=lambda item: item.rule.rank()
    )
    return replace(
        reading,
        rules={item.rule.place: item for item in held if item.rule.impairment != NO_IMPAIRMENT},
        altered=reading.altered or not all(_is_exact(item, frame_bytes) for item in held),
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
