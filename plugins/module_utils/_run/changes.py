"""What is to become of one interface."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from .._model.rule import Rule
from .._plan import intent
from .._plan.layout import Goal, arrange
from .._plan.planner import plan
from .views import View


def first_deadline_ns(rules: Iterable[Rule]) -> int | None:
    return min((rule.deadline_ns for rule in rules if rule.deadline_ns is not None), default=None)


class Change:
    def __init__(self, before: View, goal: Goal) -> None:
        self.before = before
        self.goal = goal
        self.wanted = arrange(goal, before.state, before.readings)
        self.steps = plan(before.state, self.wanted)

    @property
    def deadline_ns(self) -> int | None:
        return first_deadline_ns(self.goal.rules.values())

    @property
    def destroys_foreign(self) -> bool:
        return bool(self.before.state.egress.foreign and not self.wanted.egress.foreign)

    @property
    def is_change(self) -> bool:
        """Restarting a countdown takes writes, and is no change."""
        if not self.steps:
            return False
        steady = intent.without_restarts(self.goal.rules, self.before.rules)
        return steady == self.goal.rules or bool(Change(self.before, replace(self.goal, rules=steady)).steps)

    def predicted(self) -> View:
        return View(self.before.session, self.wanted, self.before.now_ns) if self.steps else self.before
