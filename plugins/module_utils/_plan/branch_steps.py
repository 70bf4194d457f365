"""The steps that change one class, its qdiscs or a list of filters in place, and lose no packet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .._store import handles
from .._tc import stack
from .._tc.fifo import Fifo
from .._tc.objects import TBF, Branch, Program, Rate, Stack
from .._tc.plug import Plug
from .steps import CHANGE, CREATE, DELETE, REPLACE, ClassStep, FilterStep, QdiscStep, Step, Wait


def grafts(qdiscs: Stack) -> Iterator[Step]:
    """Puts qdiscs in, always by a replace: deleting the child of a tbf would drop everything."""
    return (QdiscStep(REPLACE, qdisc) for qdisc in qdiscs)


def changes(held: Branch, wanted: Branch, classid: int) -> list[QdiscStep | ClassStep]:
    """Changes the settings of a branch that keeps its shape.

    A tbf change overwrites the limit of a fifo directly below with its own, in bytes. A stall begins before the rate
    changes and ends after it, so that no packet gets a rate that is not its own.
    """
    steps: list[QdiscStep | ClassStep] = []
    overwritten = releases = False
    for old, new in zip(held.stack, wanted.stack):
        differs = not old.satisfies(new.settings)
        if differs or (overwritten and isinstance(new.settings, Fifo)):
            steps.append(QdiscStep(CHANGE, new))
        overwritten = differs and new.kind == TBF
        releases = differs and isinstance(new.settings, Plug) and not new.settings.stalled
    if held.rate != wanted.rate:
        steps.insert(len(steps) - releases, ClassStep(CHANGE, classid, wanted.rate, wanted.parent))
    return steps


def with_room_of(held: Branch, wanted: Branch) -> Branch:
    """Returns the wanted branch with limits that still hold what the other let in."""
    qdiscs = (
        replace(new, settings=new.settings.with_room_of(old.settings)) if new.settings and old.settings else new
        for old, new in zip(held.stack, wanted.stack)
    )
    return wanted._replace(stack=tuple(qdiscs))


def _in_place(held: Branch, wanted: Branch, classid: int, frame_bytes: int) -> Iterator[Step]:
    """Limits shrink only once the packets that were let in under the old ones have left."""
    steps, queue = changes(held, wanted, classid), wanted.stack[-1]
    room = queue.settings.room(frame_bytes) if queue.settings else None
    if not steps or room is None or held.stack[0].counters["backlog_packets"] <= room // 2:
        yield from steps
        return
    roomy = with_room_of(held, wanted)
    yield from changes(held, roomy, classid)
    if roomy != wanted:
        if stack.residence_ns(wanted.stack[1:]) < stack.residence_ns(held.stack[1:]):
            yield Wait((queue.parent & ~0xFFFF,), room // 2, stack.residence_ns(held.stack[1:]))
        yield Wait((queue.handle,), room // 2, stack.residence_ns(held.stack[:1]))
        yield from changes(roomy, wanted, classid)


def branch_steps(held: Branch, wanted: Branch, classid: int, frame_bytes: int) -> Iterator[Step]:
    """A rule whose shape changes gets another class, so a stack differs in shape only if someone has damaged it."""
    old, new = ([(qdisc.kind, qdisc.handle) for qdisc in branch.stack] for branch in (held, wanted))
    if wanted.stack and old == new:
        yield from _in_place(held, wanted, classid, frame_bytes)
    else:
        yield from changes(held._replace(stack=()), wanted, classid)
        yield from grafts(wanted.stack)


def flush(held: Branch, classid: int) -> Iterator[Step]:
    """Lets out what a scenario's branch holds, with no rate and no stall."""
    if held.rate != Rate():
        yield ClassStep(CHANGE, classid, parent=held.parent)
    yield from (
        QdiscStep(CHANGE, replace(one, settings=Plug())) for one in held.stack if isinstance(one.settings, Plug)
    )


def switch(parent: int, chain: int, held: Sequence[Program], wanted: Sequence[Program]) -> Iterator[Step]:
    """Exchanges one list of programs for another, so that every packet gets its old verdict or its new one.

    Replacing one filter is atomic. Otherwise new programs go in from the first and old ones come out from the last.
    Whichever priority range is in front, it is then always the head of a list, followed by a whole list.
    """
    if held == wanted:
        return
    if len(held) == len(wanted) == 1:
        yield FilterStep(REPLACE, parent, chain, replace(wanted[0], priority=held[0].priority))
        return
    first = handles.RANGE_SIZE * min(set(handles.PRIORITY_RANGES) - set(map(handles.range_of, held)))
    for position, program in enumerate(wanted):
        yield FilterStep(CREATE, parent, chain, replace(program, priority=first + position))
    for program in reversed(held):
        yield FilterStep(DELETE, parent, chain, program)


def filter_steps(classid: int, held: Sequence[Program], wanted: Sequence[Program]) -> Iterator[Step]:
    """Changes the filters of a class. Those with a priority of their own change one by one, and the rest as a list."""

    def own(programs: Sequence[Program]) -> dict[int, Program]:
        return {one.priority: one for one in programs if one.priority and handles.range_of(one) not in ranges}

    ranges, chain = handles.PRIORITY_RANGES, handles.CLASSIFIER_CHAIN
    old, new = own(held), own(wanted)
    yield from switch(
        classid,
        chain,
        [one for one in held if one.priority not in old],
        [one for one in wanted if one.priority not in new],
    )
    yield from (FilterStep(REPLACE, classid, chain, program) for at, program in new.items() if old.get(at) != program)
    yield from (FilterStep(DELETE, classid, chain, program) for at, program in old.items() if at not in new)
