"""Starting scenarios: checking every step against the host, writing the first, and handing over to the runner."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from .._kernel import clock
from .._model.controller import Controller
from .._model.errors import ChaosError, InputError
from .._model.request import REPLACED, Edit
from .._model.rule import INGRESS, SPARE, Place, Rule, Scenario
from .._model.units import MILLISECOND, SECOND, spell_duration
from .._plan import intent, rigs
from .._plan.layout import Goal
from .._run import guards, outcome, profiled, transaction
from .._run.changes import Change
from .._run.impairing import edits_by_interface
from .._run.management import ManagementPath
from .._run.report import Json
from .._run.sessions import Sessions
from .._run.views import Key, View, by_session, look_at
from .._schedule import schedule
from . import notes, player, progress, rehearsal
from .script import Part, Script
from .stepping import resting_cue, table_id_of
from .timeline import Cue, Position, Timeline

MAX_PLACES = 2048

# Time for the task to write the first step and for the players to find it, before the scenario's clock starts.
_LEAD_NS, _LEAD_PER_PLACE_NS = 50 * MILLISECOND, 5 * MILLISECOND
# When players start if the task is killed before it calls them.
_UNATTENDED_START_NS = 10 * SECOND


class _Booking(NamedTuple):
    """A place with its part. `asked` has the task's settings, and `running` is the same scenario, already there."""

    view: View
    asked: Rule
    part: Part
    token: int
    running: Rule | None


class _Start:
    def __init__(self, script: Script, controller: Controller, work: Sequence[tuple[View, Sequence[Edit]]]) -> None:
        self._script = script
        self._path = functools.cache(functools.partial(ManagementPath, controller=controller))
        wall_ns = script.start_wall_ns
        self._given_start_ns = None if wall_ns is None else wall_ns - time.time_ns() + clock.now_ns()
        self._start_ns = 0
        self.warnings = [*script.places.warnings, *script.warnings]
        self.bookings = {view.key: list(self._book(view, edits)) for view, edits in work}
        self.notes: dict[int, notes.Note] = {}

    def _is_same(self, view: View, scenario: Scenario, part: Part) -> bool:
        """One that still waits moves to a new `start_at`. The two clocks never agree to the nanosecond."""
        if scenario.digest != part.timeline.digest:
            return False
        if self._given_start_ns is None or abs(self._given_start_ns - scenario.start_ns) < 10 * MILLISECOND:
            return True
        if view.now_ns >= scenario.start_ns:
            self.warnings.append(f"This scenario is playing on {view.name}, so start_at has no effect. Clear it first.")
        return view.now_ns >= scenario.start_ns

    def _book(self, view: View, edits: Sequence[Edit]) -> Iterator[_Booking]:
        asked = intent.asked({}, edits, REPLACED, view.now_ns, view.name)
        for place, edit in {edit.place: edit for edit in edits}.items():
            part, held = self._script.parts[profiled.is_upload(edit, view.state.link)], view.unexpired.get(place)
            if held and held.scenario and self._is_same(view, held.scenario, part):
                yield _Booking(view, asked[place], part, held.scenario.token, held)
            else:
                yield _Booking(view, asked[place], part, 1 + secrets.randbelow(2**32 - 1), None)

    def _opening(self, booking: _Booking, start_ns: int, now_ns: int) -> tuple[Scenario, Cue, Position]:
        view, timeline = booking.view, booking.part.timeline
        elapsed_ns = 0 if self._given_start_ns is None else now_ns - start_ns
        if timeline.length_ns and elapsed_ns >= timeline.length_ns:
            ago = spell_duration(round(elapsed_ns, -6))
            raise InputError(f"start_at was {ago} ago on this host, so the scenario is over. Give a later one.")
        earlier, held = view.resting.get(booking.asked.place), view.held.get(booking.asked.place)
        table_id = held.table_id if held and earlier else 0
        scenario = Scenario(booking.token, timeline.digest, start_ns, (), earlier, table_id)
        position, resting = timeline.position(elapsed_ns), resting_cue(scenario, now_ns)
        cue = resting if position.step < 0 else timeline.cue(position.step)
        cue = timeline.hurried(cue, position, elapsed_ns, view.state.link.frame_bytes)[0]
        rests = [resting.impairment] if position.step < 0 or timeline[0] else []
        shape = rigs.shape_for([*booking.part.samples, *rests], booking.part.stalls)
        return replace(scenario, shape=shape, stalled=cue.stalled), cue, position

    def _rule(self, booking: _Booking, start_ns: int, table_ids: dict[Place, int]) -> Rule:
        asked, timeline, position = booking.asked, booking.part.timeline, None
        if booking.running and booking.running.scenario:
            scenario, impairment = booking.running.scenario, booking.running.impairment
        else:
            scenario, cue, position = self._opening(booking, start_ns, clock.now_ns())
            impairment, table_ids[asked.place] = cue.impairment, table_id_of(cue, scenario)
        ends = (asked.deadline_ns, timeline.length_ns and scenario.start_ns + timeline.length_ns)
        rule = replace(
            asked, impairment=impairment, scenario=scenario, deadline_ns=min(filter(None, ends), default=None)
        )
        if rule.deadline_ns is not None and rule.deadline_ns <= scenario.start_ns:
            raise InputError("expire counts from now, and would end the scenario before start_at. Give more.")
        if position:
            index, wall_ns = booking.view.state.link.index, progress.wall_clock_ns(start_ns)
            note = notes.new(booking.token, index, asked.place, timeline, self._script.start_wall_ns or wall_ns)
            note.deadline_ns, self.notes[booking.token] = rule.deadline_ns, note
            note.reach(position, start_ns)
        return rule

    def _change(self, view: View, start_ns: int) -> Change:
        table_ids: dict[Place, int] = {}
        asked = {booking.asked.place: self._rule(booking, start_ns, table_ids) for booking in self.bookings[view.key]}
        wanted = intent.after_impair(view.unexpired, asked, REPLACED, None, view.name)
        new = [rule for rule in asked.values() if rule != view.unexpired.get(rule.place)]
        if new:
            guards.check_management(view, new, self._path(view.session))
        spares = any(rule.management == SPARE for rule in asked.values())
        change = Change(view, Goal(wanted, table_ids, tuple(self._path(view.session).peers) if spares else ()))
        if not self._script.places.force:
            guards.check_ownership(change)
        if view.state.others_on_ingress and any(place.direction == INGRESS for place in asked):
            self.warnings.append(guards.others_run_first(view))
        return change

    def changes(self, views: Sequence[View]) -> list[Change]:
        lead_ns = _LEAD_NS + _LEAD_PER_PLACE_NS * sum(map(len, self.bookings.values()))
        self._start_ns = clock.now_ns() + lead_ns if self._given_start_ns is None else self._given_start_ns
        return [self._change(view, self._start_ns) for view in views]

    def postponed(self, changes: Sequence[Change]) -> Sequence[Change]:
        """If writing took so long that the clock has started, it is started again: no player has seen it yet."""
        if self._given_start_ns is not None or clock.now_ns() < self._start_ns or not self._new():
            return changes
        first_notes = dict(self.notes)
        try:
            goals = {change.before.key: change.goal for change in self.changes([change.before for change in changes])}
            later = [Change(view, goals[key]) for key, view in look_at(goals).items()]
            transaction.commit(later)
        except ChaosError:
            self.notes = first_notes
            return changes
        return later

    def parts(self, key: Key) -> dict[Place, Part]:
        return {booking.asked.place: booking.part for booking in self.bookings[key]}

    def _new(self) -> list[_Booking]:
        return [booking for listed in self.bookings.values() for booking in listed if not booking.running]

    def leave_notes(self) -> None:
        """In place of those of earlier scenarios in these places."""
        taken = {(booking.view.key, booking.asked.place) for booking in self._new()}
        for session in by_session(self.bookings):
            notes.forget(session, lambda note: ((session, note.index), note.read_place()) in taken)  # noqa: B023
        for booking in self._new():
            with notes.Pad(booking.view.session, booking.token) as pad:
                pad.write(self.notes[booking.token])

    def described(self, views: Sequence[View], check_mode: bool) -> list[Json]:
        described = []
        known = {session: notes.read_all(session) for session in by_session(self.bookings)}
        for view in views:
            tokens = {booking.token for booking in self.bookings[view.key]}
            listed = [note for note in (*known[view.session], *self.notes.values()) if note.token in tokens]
            described += progress.in_force(view, listed, tokens)
        return [{**item, "predicted": True} for item in described] if check_mode else described


def _store(timeline: Timeline, path: Path, stored: dict[str, Path]) -> None:
    """Each player removes its own name for the file."""
    path.unlink(missing_ok=True)
    if timeline.digest in stored:
        os.link(stored[timeline.digest], path)
        return
    timeline.file.seek(0)
    with stored.setdefault(timeline.digest, path).open("wb") as copy:
        shutil.copyfileobj(timeline.file, copy)


@contextlib.contextmanager
def _handing_over(bookings: Iterable[_Booking]) -> Iterator[None]:
    """The runner is started before the clock, since that takes long, and the players once the locks are free."""
    stored: dict[str, Path] = {}
    added = []
    with schedule.editing() as jobs:
        for booking in bookings:
            job = player.job_for(booking.view, booking.token, clock.now_ns() + _UNATTENDED_START_NS)
            if jobs.setdefault(job.key, job) is job:
                _store(booking.part.timeline, player.timeline_path(booking.token), stored)
                added.append(job)
    try:
        yield
    finally:
        now_ns = clock.now_ns()
        with contextlib.suppress(ChaosError):
            schedule.update(put=[job._replace(due_ns=now_ns) for job in added if job.due_ns > now_ns + SECOND])


def start(script: Script, check_mode: bool, controller: Controller) -> Json:
    with contextlib.ExitStack() as afterwards, Sessions() as sessions:
        edits = edits_by_interface(sessions, script.places)
        if sum(map(len, edits.values())) > MAX_PLACES:
            raise InputError(f"interface: a task starts scenarios in at most {MAX_PLACES} places. Name fewer.")
        sessions.lock(by_session(edits))
        views = list(look_at(edits).values())
        with outcome.telling_before(views):
            guards.check_present(views, edits)
            task = _Start(script, controller, [(view, edits[view.key]) for view in views])
            changes = task.changes(views)
            judge = rehearsal.rehearse(changes, task.parts)
            if not check_mode:
                afterwards.enter_context(_handing_over(itertools.chain(*task.bookings.values())))
                changes = task.changes(views)
            result = outcome.conclude(changes, judge, check_mode, task.warnings)
            if not check_mode:
                changes = list(task.postponed(changes))
        if not check_mode:
            task.leave_notes()
            outcome.overtake(sessions.open(None), lambda key, place: key in edits and place in task.parts(key))
        return {**result, "scenarios": task.described([change.predicted() for change in changes], check_mode)}
