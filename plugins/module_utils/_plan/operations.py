"""The steps of a plan. Each is one message to the kernel, except `Wait`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Union

from .objects import Program, Qdisc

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
    action: str
    classid: int


@dataclass(frozen=True)
class FilterStep:
    action: str
    parent: int
    chain: int
    program: Program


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
