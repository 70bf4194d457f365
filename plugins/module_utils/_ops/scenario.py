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


class _Booking(NamedTuple):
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
        self._bookings = {view.id: self._book(view, edits[view.id]) for view in transaction.views}
        self.bookings = [booking for listed in self._bookings.values() for booking in listed]
        self.notes: dict[int, notes.Note] = {}
        self.start_ns = 0
        self.set_clock()

    def set_clock(self) -> None:
        lead_ns = _LEAD_NS + _LEAD_PER_SCENARIO_NS * len(self.bookings)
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

    def _book(self, view: View, edits: Sequence[Edit]) -> list[_Booking]:
        asked, held, bookings = goals.asked({}, edits, REPLACED, view.now_ns, view.name), view.unexpired, []
        for key, edit in {edit.key: edit for edit in edits}.items():
            part, rule = self._script.parts[profile_halves.is_upload(edit, view.state.link)], held.get(key)
            if rule and rule.scenario and self._is_same(view, rule.scenario, part):
                bookings.append(_Booking(view, asked[key], part, rule.scenario.token, rule))
            else:
                bookings.append(_Booking(view, asked[key], part, 1 + secrets.randbelow(2**32 - 1), None))
        return bookings

    def _opening(self, booking: _Booking) -> Rule:
        """Returns the rule of a new scenario, at the step that is due, and makes its note."""
        view, key, timeline, now_ns = booking.view, booking.asked.key, booking.part.timeline, clock.now_ns()
        elapsed_ns = 0 if self._given_start_ns is None else now_ns - self.start_ns
        if timeline.length_ns and elapsed_ns >= timeline.length_ns:
            ago = format_duration(round(elapsed_ns, -6))
            raise about("start_at", f" was {ago} ago on this host, so the scenario is over. Give a later one.")
        earlier = goals.baselines({key: view.rules[key]}, view.now_ns).get(key) if key in view.rules else None
        position, step, _again_ns = player.due(timeline, earlier, elapsed_ns, now_ns, view.state.link.frame_bytes)
        waits = [earlier.impairment] if earlier and (position.step < 0 or timeline[0]) else []
        shape = stack.shape_for([*booking.part.samples, *waits], booking.part.stalls)
        wall_ns = self._script.start_wall_ns or progress.wall_clock_ns(self.start_ns)
        self.notes[booking.token] = notes.new(booking.token, view.state.link.index, key, timeline, wall_ns)
        self.notes[booking.token].reach(position, self.start_ns)
        scenario = Scenario(booking.token, timeline.digest, self.start_ns, shape, step.stalled)
        return Rule(key, step.impairment, scenario=scenario, earlier=earlier)

    def _rule(self, booking: _Booking) -> Rule:
        asked, length_ns, rule = (
            booking.asked,
            booking.part.timeline.length_ns,
            booking.running or self._opening(booking),
        )
        start_ns = rule.scenario.start_ns if rule.scenario else 0
        deadline_ns = min(filter(None, (asked.deadline_ns, length_ns and start_ns + length_ns)), default=None)
        if deadline_ns is not None and deadline_ns <= start_ns:
            raise about("expire", " counts from now, and would end the scenario before start_at. Give more.")
        if not booking.running:
            self.notes[booking.token].deadline_ns = deadline_ns
        settings = {"exclude": asked.exclude, "priority": asked.priority, "management": asked.management}
        return replace(rule, **settings, deadline_ns=deadline_ns)  # type: ignore[arg-type]

    def goal(self, view: View) -> Goal:
        bookings = self._bookings[view.id]
        asked = {booking.asked.key: self._rule(booking) for booking in bookings}
        steps = {booking.asked.key: booking.part.samples for booking in bookings}
        rules = goals.after_impair(view.unexpired, asked, REPLACED, None, view.name)
        return Goal(rules, asked, steps, force=self._script.rule_keys.force)

    def leave_notes(self) -> None:
        """Writes the notes of the new scenarios, in place of those that earlier ones left for their rule keys."""
        new = [booking for booking in self.bookings if not booking.running]
        taken: set[tuple[InterfaceId, RuleKey]] = {(booking.view.id, booking.asked.key) for booking in new}
        for session in {booking.view.session for booking in new}:
            notes.forget(session.identity, lambda note: ((session, note.index), note.key) in taken)  # noqa: B023
        for booking in new:
            notes.write(booking.view.session.identity, self.notes[booking.token], create=True)

    def described(self, views: Sequence[View]) -> list[Json]:
        sessions, tokens = {view.session for view in views}, {booking.token for booking in self.bookings}
        known = {note.token: note for session in sessions for note in notes.read_all(session.identity)}
        return [item for view in views for item in progress.in_force(view, {**known, **self.notes}, tokens)]


def start(transaction: Transaction, script: Script) -> Json:
    edits = impair.edits_by_interface(transaction, script.rule_keys)
    if sum(map(len, edits.values())) > MAX_SCENARIOS:
        raise about("interface", f": a task starts at most {MAX_SCENARIOS} scenarios. Name fewer.")
    transaction.warnings += [*script.rule_keys.warnings, *script.warnings]
    transaction.begin(edits, all_needed=True)
    task = _Start(transaction, script, edits)
    result = transaction.commit(task.goal, timelines={one.token: one.part.timeline for one in task.bookings})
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
