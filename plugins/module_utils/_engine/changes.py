"""What is to become of one interface."""

from __future__ import annotations

from .._plan import goals
from .._plan.goals import Goal
from .._plan.layout import arrange
from .._plan.planner import plan
from .views import View


class Change:
    """An interface, its goal, and the steps between the two."""

    def __init__(self, before: View, goal: Goal) -> None:
        self.before = before
        self.goal = goal
        self.wanted = arrange(goal, before.state, before.readings)
        self.steps = plan(before.state, self.wanted)

    @property
    def destroys_foreign(self) -> bool:
        return bool(self.before.state.egress.foreign and not self.wanted.egress.foreign)

    def is_change(self, after: View) -> bool:
        """Whether users see a change. Restarting a countdown or migrating a format takes writes, and is none."""
        before = self.before
        return bool(self.steps) and (
            before.altered
            or self.destroys_foreign
            or goals.outward(before.rules) != goals.outward(after.rules)
            or bool(after.held and before.spared != after.spared)
        )

    def predicted(self) -> View:
        return View(self.before.session, self.wanted, self.before.now_ns) if self.steps else self.before
