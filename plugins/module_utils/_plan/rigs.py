"""The kernel objects of a scenario: a class with a rate, and a stack that has one shape for all steps.

tbf refills its bucket whenever it is changed, and so runs far too fast under many steps. So the class holds the rate,
and the tbf below it has none: it only cuts GSO bundles into frames. A `plug` in place of the bfifo stalls the link.
Both count bytes, so a queue is always so many full frames.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Union

from .._model.impairment import Impairment
from .._model.rule import Scenario
from . import handles, marks, sizing, stack
from .objects import BFIFO, NETEM, PFIFO, PLUG, TBF, Fifo, Netem, Qdisc, Settings, Tbf, Tree
from .operations import CHANGE, ClassStep, QdiscStep
from .stack_steps import Stack, changes

Setting = Union[QdiscStep, ClassStep]

UNLIMITED = 2**42
# The commands of plug.
HOLD, RELEASE, LIMIT = 0, 2, 3

# Frames do not wait for tokens in htb, so a bucket only has to make up for a late timer.
BUCKET_MS = 5
_QUEUE_WITHOUT_RATE = 100_000
_LARGEST_BUNDLE_BYTES = 1 << 20


@dataclass(frozen=True)
class Shaper:
    """The class. It also holds what the kernel does not dump of a plug. `token` is its scenario's."""

    token: int
    bytes_per_second: int = UNLIMITED
    burst_ticks: int = 1
    queue_packets: int = _QUEUE_WITHOUT_RATE
    stalled: bool = False
    burst_given: bool = False
    queue_given: bool = False
    counters: Mapping[str, int] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class PlugCommand:
    action: int
    limit_bytes: int = 0


class Rig(NamedTuple):
    shaper: Shaper
    stack: Stack


def shape_for(impairments: Collection[Impairment], stalls: bool) -> tuple[str, ...]:
    """The kinds of qdisc, from the top down, that can carry out each of these."""
    rated, delayed = any(item.rate_bps for item in impairments), any(map(stack.needs_netem, impairments))
    needed = {TBF: rated, NETEM: delayed, PLUG: stalls, BFIFO: not stalls and (rated or not delayed)}
    return tuple(kind for kind, is_needed in needed.items() if is_needed)


def _shaper(scenario: Scenario, impairment: Impairment, frame_bytes: int) -> Shaper:
    if not impairment.rate_bps:
        return Shaper(scenario.token, stalled=scenario.stalled)
    rate = sizing.bytes_per_second(impairment.rate_bps)
    usual = sizing.ceil_div(BUCKET_MS * rate, 1000)
    return Shaper(
        scenario.token,
        rate,
        sizing.burst_ticks(impairment.burst_bytes or usual, rate),
        sizing.queue_size(impairment, frame_bytes)[1],
        scenario.stalled,
        burst_given=bool(impairment.burst_bytes),
        queue_given=bool(impairment.queue),
    )


def _cutter(impairment: Impairment, frame_bytes: int) -> Tbf:
    """Its burst takes no time and so is not dumped. The limit, which has no other use, repeats it."""
    usual = sizing.default_burst_bytes(sizing.bytes_per_second(impairment.rate_bps), frame_bytes)
    size = _LARGEST_BUNDLE_BYTES
    if impairment.rate_bps:
        # A bundle that is larger than the queue would never get in.
        size = min(size, impairment.burst_bytes or usual, sizing.queue_size(impairment, frame_bytes)[1] * frame_bytes)
    return Tbf(UNLIMITED, sizing.burst_ticks(size, UNLIMITED), size, 0, size)


def _fifo(frames: int, frame_bytes: int) -> Fifo:
    return Fifo(min(frames * frame_bytes, sizing.MOST_QUEUED_BYTES), in_bytes=True)


def rig_for(scenario: Scenario, impairment: Impairment, classid: int, frame_bytes: int, table_id: int) -> Rig:
    """Its netem keeps order even without jitter, or packets would overtake others whenever the delay falls."""
    shaper = _shaper(scenario, impairment, frame_bytes)
    netem = stack.netem_for(impairment, frame_bytes, table_id, 0)
    settings: dict[str, Settings] = {
        TBF: _cutter(impairment, frame_bytes),
        NETEM: replace(netem, bytes_per_second=stack.ORDER_KEEPING_RATE) if impairment.keep_order else netem,
        BFIFO: _fifo(shaper.queue_packets, frame_bytes),
    }
    qdiscs, parent = [], classid
    for kind in scenario.shape:
        handle = handles.child_handle(PFIFO if kind == PLUG else kind, classid & 0xFFFF, under_netem=False)
        qdiscs.append(Qdisc(kind, handle, parent, settings.get(kind)))
        parent = handle | 1
    return Rig(shaper, tuple(qdiscs))


def with_queue(rig: Rig, packets: int, frame_bytes: int) -> Rig:
    fifo = _fifo(packets, frame_bytes)
    qdiscs = (replace(qdisc, settings=fifo) if qdisc.kind == BFIFO else qdisc for qdisc in rig.stack)
    return Rig(replace(rig.shaper, queue_packets=packets), tuple(qdiscs))


def held_in(tree: Tree, slot: int, scenario: Scenario) -> Rig | None:
    """None if someone else has taken it apart."""
    shaper, qdiscs = tree.shapers.get(slot), tree.stacks.get(slot, ())
    intact = shaper and shaper.token == scenario.token and tuple(qdisc.kind for qdisc in qdiscs) == scenario.shape
    return Rig(shaper, qdiscs) if shaper and intact else None


def as_usual(rig: Rig, frame_bytes: int) -> Stack:
    """The qdiscs, with the settings by which an ordinary rule would do the same."""
    shaper, rate = rig.shaper, rig.shaper.bytes_per_second
    mark = marks.TBF_BURST_GIVEN * shaper.burst_given | marks.TBF_QUEUE_IN_PACKETS * shaper.queue_given
    burst = sizing.burst_estimate(shaper.burst_ticks, rate)
    tbf = Tbf(rate, shaper.burst_ticks, shaper.queue_packets * frame_bytes, mark, burst)
    usual: dict[str, Settings] = {TBF: tbf, **dict.fromkeys((BFIFO, PLUG), Fifo(shaper.queue_packets))}
    return tuple(
        replace(qdisc, settings=None if rate == UNLIMITED else usual[qdisc.kind]) if qdisc.kind in usual else qdisc
        for qdisc in rig.stack
    )


def _shaper_steps(held: Shaper | None, wanted: Rig, classid: int, frame_bytes: int) -> Iterator[Setting]:
    """A stall begins before the rate changes and ends after it, so that no packet gets a rate that is not its own."""
    shaper, plugs = wanted.shaper, [qdisc for qdisc in wanted.stack if qdisc.kind == PLUG]

    def command(action: int, limit_bytes: int = 0) -> Iterator[Setting]:
        return (QdiscStep(CHANGE, replace(plug, settings=PlugCommand(action, limit_bytes))) for plug in plugs)

    if not held or held.queue_packets != shaper.queue_packets:
        yield from command(LIMIT, _fifo(shaper.queue_packets, frame_bytes).limit)
    if shaper.stalled and not (held and held.stalled):
        yield from command(HOLD)
    if held != shaper:
        yield ClassStep(CHANGE, classid, shaper=shaper)
    if not shaper.stalled and (not held or held.stalled):
        yield from command(RELEASE)


def step(held: Rig, wanted: Rig, classid: int, frame_bytes: int) -> list[Setting]:
    """From one step of a scenario to another."""
    return [*changes(held.stack, wanted.stack), *_shaper_steps(held.shaper, wanted, classid, frame_bytes)]


def settings_steps(held: Tree, wanted: Tree, root: int, frame_bytes: int) -> Iterator[Setting]:
    """For the rigs that are new, whose classes and qdiscs have been made, and for those that a rollback puts right."""
    for slot, shaper in wanted.shapers.items():
        yield from _shaper_steps(held.shapers.get(slot), Rig(shaper, wanted.stacks[slot]), root | slot, frame_bytes)


def flushing_steps(held: Tree, wanted: Tree, root: int, frame_bytes: int) -> Iterator[Setting]:
    """A rig that goes lets out what it holds, with no rate and no stall."""
    for slot, shaper in held.shapers.items():
        if slot not in wanted.stacks:
            yield from _shaper_steps(shaper, Rig(Shaper(shaper.token), held.stacks[slot]), root | slot, frame_bytes)


def carried_over(held: Rig, wanted: Rig, number: int) -> Rig:
    """A change restarts netem's model of loss and its seed. So it is spared those that would only lower its own limit,
    and each of the others brings a seed of its own, from the step's `number`.
    """

    def netem(old: Settings, new: Netem) -> Netem:
        if not isinstance(old, Netem):
            return new
        roomy = new if new.mark & marks.NETEM_LIMIT_GIVEN else replace(new, limit=max(old.limit, new.limit))
        if roomy.seed is None:
            return roomy
        kept = replace(roomy, seed=old.seed)
        return kept if kept == old and old.seed is not None else replace(roomy, seed=(roomy.seed + number) % 2**64)

    qdiscs = (
        replace(new, settings=netem(held.stack[position].settings, new.settings))
        if isinstance(new.settings, Netem)
        else new
        for position, new in enumerate(wanted.stack)
    )
    return Rig(wanted.shaper, tuple(qdiscs))
