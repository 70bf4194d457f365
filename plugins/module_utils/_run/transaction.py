"""Writing changes, reading them back, and undoing them all if one fails."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._model.errors import ChaosError, PartlyAppliedError
from .._plan.objects import State
from .._plan.planner import plan
from .changes import Change, first_deadline_ns
from .execution import Run, execute
from .views import Key, View, look_again, look_at


def _reach(targets: Sequence[tuple[View, State]], not_after_ns: int | None, runs: Sequence[Run]) -> dict[Key, View]:
    execute(runs, not_after_ns)
    views = [view for view, _wanted in targets]
    after = look_at(view.key for view in views) if any(run.changes_links for run in runs) else look_again(views)
    for view, wanted in targets:
        reached = not plan(after[view.key].state, wanted) if view.key in after else not wanted.has_ours
        if not reached:
            raise ChaosError(
                f"{view.name} does not hold what was just written to it. "
                "Stop whatever else changes it or its qdiscs, and try again."
            )
    return after


def write(changes: Sequence[Change]) -> dict[Key, View]:
    """The interfaces that were written to, as read back. A failure leaves what was done so far."""
    busy = [change for change in changes if change.steps]
    runs = [Run(c.before.session, c.before.state, c.steps, may_vanish=not c.wanted.has_ours) for c in busy]
    not_after_ns = first_deadline_ns(rule for change in changes for rule in change.goal.rules.values())
    return _reach([(change.before, change.wanted) for change in busy], not_after_ns, runs)


def _restorable(first: State, now: State) -> State:
    """A foreign root that has appeared is not ours to remove, and one that we removed cannot be rebuilt."""
    return replace(first, egress=now.egress if now.egress.foreign else replace(first.egress, foreign=()))


def _undo(changes: Sequence[Change], cause: BaseException) -> None:
    first = {change.before.key: change.before.state for change in changes}
    try:
        targets = [(view, _restorable(first[key], view.state)) for key, view in look_at(first).items()]
        runs = [Run(view.session, view.state, plan(view.state, wanted), may_vanish=True) for view, wanted in targets]
        _reach(targets, None, runs)
    except ChaosError as error:
        raise PartlyAppliedError(
            f"{cause} Putting the earlier rules back failed too: {error} See what is left with chaos_facts."
        ) from cause
    lost = [view.name for view, wanted in targets if first[view.key].egress.foreign and not wanted.egress.foreign]
    if lost:
        raise PartlyAppliedError(
            f"{cause} Our rules are as they were, but the foreign root qdisc of {', '.join(lost)} is gone."
        ) from cause


def _all_or_nothing(changes: Sequence[Change]) -> dict[Key, View]:
    """Foreign roots go last, once all else is known to have worked."""
    after: dict[Key, View] = {}
    begun: list[Change] = []
    try:
        for last in (False, True):
            group = [change for change in changes if change.destroys_foreign == last]
            begun += [change for change in group if change.steps]
            after.update(write(group))
    except (ChaosError, KeyboardInterrupt) as error:
        _undo(begun, error)
        raise
    return after


def commit(changes: Sequence[Change]) -> list[View]:
    """What each interface holds afterwards. The caller holds their locks."""
    timed = [c for c in changes if c.deadline_ns is not None or first_deadline_ns(c.before.rules.values()) is not None]
    if timed:
        from .timers import armed

        with armed(timed):
            after = _all_or_nothing(changes)
    else:
        after = _all_or_nothing(changes)
    return [after.get(change.before.key) or change.predicted() for change in changes]
