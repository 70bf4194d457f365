"""Going back to earlier rules: after a failed task, at a deadline, and when a change is taken back.

A rule has all that it needs in its record, so this takes no file and no DNS. If a rule cannot be put back, what it was
to replace ends all the same, and the record keeps the reason.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .._model.errors import ChaosError
from .._model.rule import EGRESS, Rule
from .._plan.goals import Goal
from . import execution, guards, resources
from .views import Change, InterfaceId, View, look

_UNDER_WAY = "It was being put back when its writer ended."


def _write(wanted: Iterable[tuple[View, Goal]]) -> None:
    """Takes the way back. A foreign root that has appeared is not ours to remove."""
    changes = []
    for view, goal in wanted:
        is_foreign = view.state.egress.foreign
        rules = {key: rule for key, rule in goal.rules.items() if key.direction != EGRESS or not is_foreign}
        changes.append(Change(view, goal._replace(rules=rules)))
    guards.check_tables(changes)
    execution.write(changes)


def _unrestored(rule: Rule, reason: str) -> Rule:
    return Rule(rule.key, earlier=Rule(rule.key, rule.impairment), unrestored=reason[:500])


def _one_by_one(first: View, goal: Goal) -> Iterator[str]:
    """Ends what is to end, and then puts each rule back by itself. Yields why any could not be."""

    def reach() -> None:
        _write((view, goal._replace(rules=rules)) for view in look([first.id]))

    returning = [rule for key, rule in goal.rules.items() if rule.is_active and first.rules.get(key) != rule]
    rules = {**goal.rules, **{rule.key: _unrestored(rule, _UNDER_WAY) for rule in returning}}
    reach()
    for rule in returning:
        try:
            rules[rule.key] = resources.Gatherer().completed(rule, first.state.link)
            reach()
        except ChaosError as error:
            rules[rule.key] = _unrestored(rule, str(error))
            reach()
            yield f"{first.name}: {error}"


def restore(views: Sequence[View], goals: Mapping[InterfaceId, Goal]) -> list[str]:
    """Brings interfaces to their goals, and returns why any rule could not be put back. The caller holds the locks.

    It raises only if what was to end has not, and then after it has tried every interface.
    """
    if all(resources.is_complete(rule) for goal in goals.values() for rule in goal.rules.values()):
        with contextlib.suppress(ChaosError):
            _write((view, goals[view.id]) for view in views)
            return []
    lost: list[str] = []
    failure = None
    for view in views:
        try:
            lost += _one_by_one(view, goals[view.id])
        except ChaosError as error:
            failure = failure or error
    if failure:
        raise failure
    return lost
