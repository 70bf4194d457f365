"""The steps of a plan. Each changes one kernel object, except `Wait` and `Together`."""

from __future__ import annotations

from typing import NamedTuple, Union

from .._tc.objects import Program, Qdisc, Rate

# An object is created only where there is none, replaces the one there, or changes in place.
CREATE, REPLACE, CHANGE, DELETE = "create", "replace", "change", "delete"


class QdiscStep(NamedTuple):
    action: str
    qdisc: Qdisc


class ClassStep(NamedTuple):
    """Changes a class. With no `parent`, which is a minor number, it hangs from the root."""

    action: str
    classid: int
    rate: Rate = Rate()
    parent: int = 0


class FilterStep(NamedTuple):
    action: str
    parent: int
    chain: int
    program: Program


class HookStep(NamedTuple):
    """Sets our filter on clsact, or with no `hook` deletes it."""

    hook: str | None
    side_effects: int = 0


class IfbStep(NamedTuple):
    action: str
    side_effects: int = 0


class TxqueuelenStep(NamedTuple):
    packets: int


class Wait(NamedTuple):
    """Waits until each of these qdiscs holds at most so many packets, but no longer than `most_ns`.

    Other interfaces go on meanwhile, so an empty wait puts what follows behind their work.
    """

    handles: tuple[int, ...] = ()
    packets: int = 0
    most_ns: int = 0


class Together(NamedTuple):
    """Steps that the kernel gets in one system call, so that a killed writer has taken all of them or none."""

    steps: tuple[Step, ...]


Step = Union[QdiscStep, ClassStep, FilterStep, HookStep, IfbStep, TxqueuelenStep, Wait, Together]
# Each step with the direction whose device it acts on: the interface itself, or for ingress its ifb.
Plan = list[tuple[str, Step]]


def flat(plan: Plan) -> list[Step]:
    return [one for _direction, step in plan for one in (step.steps if isinstance(step, Together) else [step])]
