"""Conditions on a packet's fields, and their code.

A predicate has no negations, so a part of it can be cut in two, and the packet then matches if either half does.
That is how a condition of any size is spread over programs that share no state.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Union

from . import classic as c
from .classic import Assembler, Label
from .packet import Field

_WORD_MAX = 2**32 - 1
_LINEAR_ARMS = 6


@dataclass(frozen=True)
class Switch:
    """True if the field lies in an arm (first, last, predicate) whose predicate holds. Arms are sorted."""

    field: Field
    arms: tuple[Arm, ...]
    cost: int


@dataclass(frozen=True)
class Junction:
    """True if all its parts are, or else if any is."""

    needs_all: bool
    parts: tuple[Predicate, ...]
    cost: int


Predicate = Union[Switch, Junction]
Arm = tuple[int, int, Predicate]

ALWAYS, NEVER = Junction(True, (), 0), Junction(False, (), 0)


def switch(field: Field, arms: Iterable[Arm]) -> Predicate:
    """`cost` is an upper bound on the instructions, leaving out relays for far jumps."""
    kept = tuple(arm for arm in arms if arm[2] is not NEVER)
    tests = sum(inner.cost + (1 if first == last else 2) for first, last, inner in kept)
    return Switch(field, kept, 1 + tests + len(kept) // (_LINEAR_ARMS // 2)) if kept else NEVER


def within(field: Field, ranges: Iterable[tuple[int, int]]) -> Predicate:
    return switch(field, ((first, last, ALWAYS) for first, last in ranges))


def _group(needs_all: bool, parts: Iterable[Predicate]) -> Predicate:
    neutral, decisive = (ALWAYS, NEVER) if needs_all else (NEVER, ALWAYS)
    kept = tuple(part for part in parts if part is not neutral)
    if any(part is decisive for part in kept):
        return decisive
    if len(kept) < 2:
        return kept[0] if kept else neutral
    return Junction(needs_all, kept, sum(part.cost for part in kept))


def all_of(parts: Iterable[Predicate]) -> Predicate:
    return _group(True, parts)


def any_of(parts: Iterable[Predicate]) -> Predicate:
    return _group(False, parts)


def negated(predicate: Predicate) -> Predicate:
    if isinstance(predicate, Junction):
        return _group(not predicate.needs_all, map(negated, predicate.parts))
    arms: list[Arm] = []
    start = 0
    for first, last, inner in predicate.arms:
        if start < first:
            arms.append((start, first - 1, ALWAYS))
        arms.append((first, last, negated(inner)))
        start = last + 1
    if start <= _WORD_MAX:
        arms.append((start, _WORD_MAX, ALWAYS))
    return switch(predicate.field, arms)


def halves(predicate: Predicate) -> tuple[Predicate, Predicate]:
    """Two smaller predicates, either of which holds exactly when this one does."""
    if isinstance(predicate, Switch):
        field, arms = predicate.field, predicate.arms
        if len(arms) > 1:
            return switch(field, arms[: len(arms) // 2]), switch(field, arms[len(arms) // 2 :])
        first, last, inner = arms[0]
        one, other = halves(inner)
        return switch(field, [(first, last, one)]), switch(field, [(first, last, other)])
    parts = predicate.parts
    if not predicate.needs_all:
        return any_of(parts[: len(parts) // 2]), any_of(parts[len(parts) // 2 :])
    at = max(range(len(parts)), key=lambda position: parts[position].cost)
    one, other = halves(parts[at])
    return all_of((*parts[:at], one, *parts[at + 1 :])), all_of((*parts[:at], other, *parts[at + 1 :]))


def can_halve(predicate: Predicate) -> bool:
    if isinstance(predicate, Switch):
        return len(predicate.arms) > 1 or can_halve(predicate.arms[0][2])
    if predicate.needs_all and predicate.parts:
        return can_halve(max(predicate.parts, key=lambda part: part.cost))
    return bool(predicate.parts)


def fields(predicate: Predicate) -> Iterator[Field]:
    if isinstance(predicate, Switch):
        yield predicate.field
    inner = predicate.parts if isinstance(predicate, Junction) else (arm[2] for arm in predicate.arms)
    for part in inner:
        if part is not ALWAYS:
            yield from fields(part)


def _search(code: Assembler, arms: Sequence[Arm], yes: Label, no: Label) -> Label:
    """By halves, with the field in A."""
    if len(arms) > _LINEAR_ARMS:
        middle = len(arms) // 2
        upper = _search(code, arms[middle:], yes, no)
        return code.branch(c.JGE, arms[middle][0], upper, _search(code, arms[:middle], yes, no))
    entry = no
    for first, last, inner in reversed(arms):
        hit = yes if inner is ALWAYS else emit(code, inner, yes, no)
        if first == last:
            entry = code.branch(c.JEQ, first, hit, entry)
        else:
            entry = code.branch(c.JGT, last, entry, code.branch(c.JGE, first, hit, no))
    return entry


def emit(code: Assembler, predicate: Predicate, yes: Label, no: Label) -> Label:
    if isinstance(predicate, Switch):
        return code.run(predicate.field, then=_search(code, predicate.arms, yes, no))
    entry = yes if predicate.needs_all else no
    for part in reversed(predicate.parts):
        entry = emit(code, part, entry, no) if predicate.needs_all else emit(code, part, yes, entry)
    return entry
