"""The steps of a plan. Each is one message to the kernel, except `Wait`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Union

from .objects import Program, Qdisc

if TYPE_CHECKING:
    from .rigs import Shaper

# A qdisc is created only where there is none, replaces the one there, or changes in place.
CREATE, REPLACE, CHANGE, DELETE = "create", "replace", "change", "delete"

# A list of programs takes consecutive priorities in one bank, so that a new list can stand beside the old one.
BANK_SIZE = 1024
BANKS = range(1, 63)


def bank_of(program: Program) -> int:
    return program.priority // BANK_SIZE


@dataclass(frozen=True)
class QdiscStep:
    action: str
    qdisc: Qdisc


@dataclass(frozen=True)
class ClassStep:
    """With no `parent` it hangs from the root, and with no `shaper` it has no limit."""

    action: str
    classid: int
    parent: int = 0
    shaper: Shaper | None = None


@dataclass(frozen=True)
class FilterStep:
    action: str
    parent: int
    chain: int
    program: Program

    @property
    def writes_stage(self) -> bool:
        """Gates are the only classes that have filters."""
        return self.action != DELETE and bool(self.parent & 0xFFFF)


@dataclass(frozen=True)
class HookStep:
    """Sets our filter on clsact, or with no `hook` deletes it."""

    hook: str | None
    traces: int = 0


@dataclass(frozen=True)
class HelperStep:
    action: str
    traces: int = 0


@dataclass(frozen=True)
class TxqueuelenStep:
    packets: int


@dataclass(frozen=True)
class Wait:
    """Until each of these qdiscs holds at most so many packets, but no longer than `most_ns`.

    Other interfaces go on meanwhile, so an empty wait puts what follows behind their work.
    """

    handles: tuple[int, ...] = ()
    packets: int = 0
    most_ns: int = 0


Step = Union[QdiscStep, ClassStep, FilterStep, HookStep, HelperStep, TxqueuelenStep, Wait]
# Each step with the direction whose device it acts on: the interface itself, or for ingress its helper.
Plan = list[tuple[str, Step]]


def switch(parent: int, chain: int, held: Sequence[Program], wanted: Sequence[Program]) -> Iterator[Step]:
    """New programs go in from the first and old ones come out from the last.

    Whichever bank is in front, it is then always the head of a list, followed by a whole list. So every packet
    gets its old verdict or its new one.
    """
    if held == wanted:
        return
    used = set(map(bank_of, held))
    bank = min(set(BANKS) - used)
    for position, program in enumerate(wanted):
        yield FilterStep(CREATE, parent, chain, replace(program, priority=bank * BANK_SIZE + position))
    for program in reversed(held):
        yield FilterStep(DELETE, parent, chain, program)
