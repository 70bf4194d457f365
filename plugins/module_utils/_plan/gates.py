"""A gate carries out a rule's `drop`. It is an inner htb class, to which the classifier sends the rule's packets.

Its filters are stages. Each may send a packet to the gate's one child, the sink, whose blackhole qdisc counts the drop
and tells the sender that all went well. The last stage is the exit, which names the rule's slot. So a rule can move to
another slot while its gate stays, and with it the counters inside the stages.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .._model.drop import EBPF_MODES, FILTER, FLOW, QUOTA, WINDOW, Drop
from .._model.impairment import Impairment
from . import handles
from .objects import Program, Qdisc
from .operations import CREATE, DELETE, REPLACE, ClassStep, FilterStep, QdiscStep, Step, switch

EXIT, UNREADABLE = "exit", "unreadable"

# The stages of `filter` are in a bank, which lies between these.
_PRIORITIES = {**{mode: priority for priority, mode in enumerate(EBPF_MODES, 1)}, EXIT: 0xFFF0}


@dataclass(frozen=True)
class Stage(Program):
    """A filter, known by what it does: one that an earlier release or another libpcap generated is as good.

    `settings` are those of a mode, one expression, or for the exit the slot and the number of other stages. `code`
    (if classic) and `origin_ns` (from which a window counts) are set when it is written, and kept for a rollback.
    """

    code: bytes = field(default=b"", compare=False, repr=False)
    kind: str = UNREADABLE
    settings: Any = None
    seed: int | None = None
    origin_ns: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Gate:
    """`sink` is the qdiscs of the sink's class, or None without that class. `stages` are in order of priority."""

    sink: tuple[Qdisc, ...] | None = None
    stages: tuple[Stage, ...] = ()

    @property
    def fixed(self) -> dict[int, Stage]:
        """The stages that have a priority of their own, by that."""
        return {stage.priority: stage for stage in self.stages if stage.priority in _PRIORITIES.values()}

    @property
    def banked(self) -> tuple[Stage, ...]:
        return tuple(stage for stage in self.stages if stage.priority not in _PRIORITIES.values())

    @property
    def exit(self) -> Stage | None:
        return next((stage for stage in self.stages if stage.kind == EXIT), None)

    @property
    def slot(self) -> int:
        """Zero if it leads nowhere, and so lets packets straight out."""
        return int(self.exit.settings[0]) if self.exit else 0

    def added_to(self, impairment: Impairment) -> Impairment:
        """What packets get from this gate and a stack with that impairment. The exit remembers the seed."""
        modes: dict[str, Any] = {stage.kind: stage.settings for stage in self.stages if stage.kind in EBPF_MODES}
        modes[FILTER] = tuple(dict.fromkeys(stage.settings for stage in self.stages if stage.kind == FILTER)) or None
        drop = Drop(**modes)
        if not (drop and self.sink and self.sink[0].kind == handles.SINK_KIND):
            return impairment
        return replace(impairment, drop=drop, seed=self.exit.seed if self.exit else impairment.seed)

    def carries_out(self, impairment: Impairment, classid: int) -> bool:
        needed = gate_for(impairment, classid, self.slot)
        return (self.sink, self.fixed, self.banked) == (needed.sink, needed.fixed, needed.banked)


def _draws(mode: str, settings: Any) -> bool:
    """A stage that draws nothing is not restarted by a new seed."""
    by_chance = mode in (QUOTA, WINDOW) and settings.percent < 100
    return bool(by_chance or mode == FLOW or (mode == WINDOW and settings.jitter_ns))


def gate_for(impairment: Impairment, classid: int, slot: int) -> Gate:
    modes, seed = impairment.drop.modes if impairment.drop else {}, impairment.seed
    expressions = modes.pop(FILTER, ())
    stages = [
        Stage(priority=_PRIORITIES[mode], kind=mode, settings=settings, seed=seed if _draws(mode, settings) else None)
        for mode, settings in modes.items()
    ]
    stages += [Stage(kind=FILTER, settings=expression) for expression in expressions]
    leave = Stage(priority=_PRIORITIES[EXIT], kind=EXIT, settings=(slot, len(stages)), seed=seed)
    sink = Qdisc(handles.SINK_KIND, handles.sink_handle(classid), handles.sink_class(classid))
    return Gate((sink,), (*stages, leave))


def _sink_steps(held: Gate, wanted: Gate, classid: int) -> Iterator[Step]:
    sink = handles.sink_class(classid)
    if held.sink == wanted.sink:
        return
    if held.sink is not None:
        yield ClassStep(DELETE, sink)
    if wanted.sink is not None:
        yield ClassStep(CREATE, sink, classid)
        yield from (QdiscStep(REPLACE, qdisc) for qdisc in wanted.sink)


def _steps(held: Gate, wanted: Gate, classid: int) -> Iterator[Step]:
    """Replacing a filter is atomic. A window comes as late as it can, since its clock starts when it is written."""
    yield from _sink_steps(held, wanted, classid)
    yield from switch(classid, handles.CLASSIFIER_CHAIN, held.banked, wanted.banked)
    old, new = held.fixed, wanted.fixed
    for priority in sorted(new, key=lambda priority: new[priority].kind == WINDOW):
        if old.get(priority) != new[priority]:
            yield FilterStep(REPLACE, classid, handles.CLASSIFIER_CHAIN, new[priority])
    yield from (FilterStep(DELETE, classid, handles.CLASSIFIER_CHAIN, old[at]) for at in old if at not in new)


def opening_steps(held: Mapping[int, Gate], wanted: Mapping[int, Gate], root: int) -> Iterator[Step]:
    """The new gates, before any packet is steered to them."""
    for minor, gate in wanted.items():
        if minor not in held:
            yield ClassStep(CREATE, root | minor)
            yield from _steps(Gate(), gate, root | minor)


def closing_steps(held: Mapping[int, Gate], wanted: Mapping[int, Gate], root: int) -> Iterator[Step]:
    """The gates that change, and those that go. A gate holds no packets, and its filters go with it."""
    for minor, gate in held.items():
        if minor in wanted:
            yield from _steps(gate, wanted[minor], root | minor)
        else:
            yield from _sink_steps(gate, Gate(), root | minor)
            yield ClassStep(DELETE, root | minor)
