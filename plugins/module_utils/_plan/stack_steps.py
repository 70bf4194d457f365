"""The steps that turn one stack into another without losing what it has queued."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from .._model.units import MILLISECOND
from . import sizing
from .objects import BFIFO, Fifo, Netem, Qdisc, Tbf
from .operations import CHANGE, DELETE, REPLACE, QdiscStep, Step, Wait
from .stack import satisfies

Stack = tuple[Qdisc, ...]

TIMER_SLACK_NS = 50 * MILLISECOND


def grafts(qdiscs: Stack) -> Iterator[Step]:
    """Always a replace: deleting the child of a tbf would drop everything."""
    return (QdiscStep(REPLACE, qdisc) for qdisc in qdiscs)


def changes(held: Stack, wanted: Stack) -> Iterator[QdiscStep]:
    """A tbf change overwrites the limit of a fifo directly below with its own, in bytes."""
    overwritten = False
    for position, new in enumerate(wanted):
        differs = not satisfies(held[position].settings, new.settings)
        if differs or (overwritten and isinstance(new.settings, Fifo)):
            yield QdiscStep(CHANGE, new)
        overwritten = differs and isinstance(new.settings, Tbf)


def _roomiest(old: Qdisc, new: Qdisc, over_bfifo: bool) -> Qdisc:
    if over_bfifo and isinstance(old.settings, Tbf) and isinstance(new.settings, Tbf):
        limit_bytes = max(old.settings.limit_bytes, new.settings.limit_bytes)
        return replace(new, settings=replace(new.settings, limit_bytes=limit_bytes))
    if isinstance(old.settings, (Netem, Fifo)) and isinstance(new.settings, (Netem, Fifo)):
        return replace(new, settings=replace(new.settings, limit=max(old.settings.limit, new.settings.limit)))
    return new


def _in_place(held: Stack, wanted: Stack, frame_bytes: int) -> Iterator[Step]:
    """Limits shrink only once the packets that were let in under the old ones have left."""
    over_bfifo = [qdisc.kind for qdisc in wanted[1:]] == [BFIFO]
    roomy = tuple(_roomiest(old, new, over_bfifo) for old, new in zip(held, wanted))
    queue = wanted[-1]
    if roomy == wanted or not isinstance(queue.settings, Fifo):
        yield from changes(held, wanted)
        return
    room = queue.settings.full_frames(frame_bytes)
    if held[0].counters.get("backlog_packets", 0) <= room // 2:
        yield from changes(held, wanted)
        return
    yield from changes(held, roomy)
    if sizing.residence_ns(wanted[1:]) < sizing.residence_ns(held[1:]):
        yield Wait((queue.parent & ~0xFFFF,), room // 2, sizing.residence_ns(held[1:]))
    yield Wait((queue.handle,), room // 2, sizing.residence_ns(held[:1]))
    yield from changes(roomy, wanted)


def _swap_child(held: Stack, wanted: Stack, shared: int, tbf: Tbf, frame_bytes: int) -> Iterator[Step]:
    """Replacing a qdisc below a tbf drops its packets, so they are first let out.

    The delay line runs empty by itself. What waits for the rate leaves in one burst, from a larger bucket.
    """
    top = held[0]
    for qdisc in held[shared:]:
        if isinstance(qdisc.settings, Netem):
            yield QdiscStep(CHANGE, replace(qdisc, settings=Netem(qdisc.settings.limit)))
            yield Wait((top.handle,), 0, sizing.longest_delay_ns(qdisc.settings) + TIMER_SLACK_NS)
    queued = max(tbf.limit_bytes, top.counters.get("backlog_bytes", 0))
    burst = min(2 * (queued + tbf.burst_bytes), 2**31 - 1)
    wide = replace(tbf, burst_bytes=burst, burst_ticks=sizing.burst_ticks(burst, tbf.bytes_per_second))
    yield QdiscStep(CHANGE, replace(top, settings=wide))
    yield Wait(
        (top.handle if shared == 1 else held[shared].handle,), 0, sizing.sending_ns(frame_bytes, tbf) + TIMER_SLACK_NS
    )
    yield from grafts(wanted[shared:])
    yield from changes((replace(top, settings=None), *held[1:shared], *wanted[shared:]), wanted)


def stack_steps(held: Stack, wanted: Stack, frame_bytes: int) -> Iterator[Step]:
    shared = 0
    for old, new in zip(held, wanted):
        if (old.kind, old.handle) != (new.kind, new.handle):
            break
        shared += 1
    if shared == len(held) == len(wanted):
        yield from _in_place(held, wanted, frame_bytes) if wanted else ()
    elif 0 < shared < min(len(held), len(wanted)) and isinstance(held[0].settings, Tbf):
        yield from _swap_child(held, wanted, shared, held[0].settings, frame_bytes)
    else:
        yield from changes(held[:shared], wanted[:shared])
        yield from grafts(wanted[shared:])
        if shared == len(wanted) and not (shared and isinstance(wanted[-1].settings, Tbf)):
            yield QdiscStep(DELETE, held[shared])
