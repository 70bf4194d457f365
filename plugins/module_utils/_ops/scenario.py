"""Starting scenarios. The goal has the first step, and the runner's player writes the others."""

from __future__ import annotations

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._engine.transaction import Transaction
from .._engine.views import InterfaceId, View
from .._host import clock
from .._model.errors import ChaosError, about
from .._model.request import REPLACED, Edit
from .._model.rule import Rule, RuleKey, Scenario
from .._model.units import MILLISECOND, format_duration
from .._model.values import Json
from .._plan import goals
from .._plan.goals import Goal
from .._scenario.script import Part, Script
from .._store import notes
from .._tc import stack
from . import impair, player, profile_halves, progress

MAX_SCENARIOS = 2048

# Time for the task to write the first step and for the player to find it, before the scenario's clock starts.
_LEAD_NS, _LEAD_PER_SCENARIO_NS = 50 * MILLISECOND, 5 * MILLISECOND


class _Assignment(NamedTuple):
    """A rule key with its steps. `asked` has the task's settings, and `running` is the same scenario, already there."""

    view: View
    asked: Rule
    part: Part
    token: int
    running: Rule | None


class _Start:
    """The scenarios of one task. Each new one starts at `start_ns`."""

    def __init__(self, transaction: Transaction, script: Script, edits: Mapping[InterfaceId, Sequence[Edit]]) -> None:
        self._script = script
        self._warnings = transaction.warnings
        wall_ns = script.start_wall_ns
        self._given_start_ns = None if wall_ns is None else wall_ns - time.time_ns() + clock.now_ns()
        self._assignments = {view.id: self._assign(view, edits[view.id]) for view in transaction.views}
        self.assignments = [one for listed in self._assignments.values() for one in listed]
        self.notes: dict[int, notes.Note] = {}
        self.start_ns = 0
        self.set_clock()

    def set_clock(self) -> None:
        lead_ns = _LEAD_NS + _LEAD_PER_SCENARIO_NS * len(self.assignments)
        self.start_ns = clock.now_ns() + lead_ns if self._given_start_ns is None else self._given_start_ns

    @property
    def is_late(self) -> bool:
        """Whether writing took so long that the clock has started."""
        return self._given_start_ns is None and bool(self.notes) and clock.now_ns() >= self.start_ns

    def _is_same(self, view: View, scenario: Scenario, part: Part) -> bool:
        """Whether the task repeats a scenario. One that waits moves to a new `start_at`, as far as the clocks agree."""
        if scenario.digest != part.timeline.digest:
            return False
        if self._given_start_ns is None or abs(self._given_start_ns - scenario.start_ns) < 10 * MILLISECOND:
            return True
        if view.now_ns >= scenario.start_ns:
            self._warnings.append(
                f"This scenario is playing on {view.name}, so start_at has no effect. Clear it first."
            )
        return view.now_ns >= scenario.start_ns

    def _assign(self, view: View, edits: Sequence[Edit]) -> list[_Assignment]:
        asked, held, assignments = goals.asked({}, edits, REPLACED, view.now_ns, view.name), view.unexpired, []
        for key, edit in {edit.key: edit for edit in edits}.items():
            part, rule = self._script.parts[profile_halves.is_upload(edit, view.state.link)], held.get(key)
            if rule and rule.scenario and self._is_same(view, rule.scenario, part):
                assignments.append(_Assignment(view, asked[key], part, rule.scenario.token, rule))
            else:
                assignments.append(_Assignment(view, asked[key], part, 1 + secrets.randbelow(2**32 - 1), None))
        return assignments

    def _opening(self, one: _Assignment) -> Rule:
        """Returns the rule of a new scenario, at the step that is due, and makes its note."""
        view, key, timeline, now_ns = one.view, one.asked.key, one.part.timeline, clock.now_ns()
        elapsed_ns = 0 if self._given_start_ns is None else now_ns - self.start_ns
        if timeline.length_ns and elapsed_ns >= timeline.length_ns:
            ago = format_duration(round(elapsed_ns, -6))
            raise about("start_at", f" was {ago} ago on this host, so the scenario is over. Give a later one.")
        earlier = goals.beneath({key: view.rules[key]}, view.now_ns).get(key) if key in view.rules else None
        position, step, _again_ns = player.due(timeline, earlier, elapsed_ns, now_ns, view.state.link.frame_bytes)
        waits = [earlier.impairment] if earlier and (position.step < 0 or timeline[0]) else []
        shape = stack.shape_for([*one.part.samples, *waits], one.part.stalls)
        wall_ns = self._script.start_wall_ns or progress.wall_clock_ns(self.start_ns)
        self.notes[one.token] = notes.new(one.token, view.state.link.index, key, timeline, wall_ns)
        self.notes[one.token].reach(position, self.start_ns)
        scenario = Scenario(one.token, timeline.digest, self.start_ns, shape, step.stalled)
        return Rule(key, step.impairment, scenario=scenario, earlier=earlier)

    def _rule(self, one: _Assignment) -> Rule:
        asked, length_ns = one.asked, one.part.timeline.length_ns
        rule = one.running or self._opening(one)
        start_ns = rule.scenario.start_ns if rule.scenario else 0
        deadline_ns = min(filter(None, (asked.deadline_ns, length_ns and start_ns + length_ns)), default=None)
        if deadline_ns is not None and deadline_ns <= start_ns:
            raise about("expire", " counts from now, and would end the scenario before start_at. Give more.")
        if not one.running:
            self.notes[one.token].deadline_ns = deadline_ns
        settings = {"exclude": asked.exclude, "priority": asked.priority, "management": asked.management}
        return replace(rule, **settings, deadline_ns=deadline_ns)  # type: ignore[arg-type]

    def goal(self, view: View) -> Goal:
        assignments = self._assignments[view.id]
        asked = {one.asked.key: self._rule(one) for one in assignments}
        steps = {one.asked.key: one.part.samples for one in assignments}
        rules = goals.after_impair(view.unexpired, asked, REPLACED, None, view.name)
        return Goal(rules, asked, steps, force=self._script.rule_keys.force)

    def leave_notes(self) -> None:
        """Writes the notes of the new scenarios, in place of those that earlier ones left for their rule keys."""
        new = [one for one in self.assignments if not one.running]
        taken: set[tuple[InterfaceId, RuleKey]] = {(one.view.id, one.asked.key) for one in new}
        for session in {one.view.session for one in new}:
            notes.forget(session.identity, lambda note: ((session, note.index), note.key) in taken)  # noqa: B023
        for one in new:
            notes.write(one.view.session.identity, self.notes[one.token], create=True)

    def described(self, views: Sequence[View]) -> list[Json]:
        sessions, tokens = {view.session for view in views}, {one.token for one in self.assignments}
        known = {note.token: note for session in sessions for note in notes.read_all(session.identity)}
        known.update(self.notes)
        return [item for view in views for item in progress.in_force(view, known, tokens)]


def start(transaction: Transaction, script: Script) -> Json:
    edits = impair.edits_by_interface(transaction, script.rule_keys)
    if sum(map(len, edits.values())) > MAX_SCENARIOS:
        raise about("interface", f": a task starts at most {MAX_SCENARIOS} scenarios. Name fewer.")
    transaction.warnings += [*script.rule_keys.warnings, *script.warnings]
    transaction.begin(edits, all_needed=True)
    task = _Start(transaction, script, edits)
    result = transaction.commit(task.goal, timelines={one.token: one.part.timeline for one in task.assignments})
    if transaction.check_mode:
        return {**result, "scenarios": [{**item, "predicted": True} for item in task.described(transaction.views)]}
    if task.is_late:
        # No player has seen the clock yet, so it is started again.
        first_notes = dict(task.notes)
        task.set_clock()
        try:
            transaction.commit(task.goal)
        except ChaosError:
            task.notes = first_notes
    task.leave_notes()
    return {**result, "scenarios": task.described(transaction.views)}
