"""Playing the scenario of one place, as a job of the runner.

The kernel's record has the start, the deadline and the rule to go back to. So expiry ends a scenario even if its player
has died, and a successor joins in at the step that is due.
"""

from __future__ import annotations

import contextlib
import os
import resource
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .._kernel import clock, namespaces
from .._model.errors import ChaosError
from .._model.rule import Rule, Scenario
from .._model.units import MILLISECOND, SECOND
from .._plan import intent
from .._plan.layout import Goal
from .._plan.reading import BROKEN_NS
from .._run import transaction
from .._run.changes import Change
from .._run.sessions import Session, Sessions
from .._run.views import View, look
from .._schedule import home
from .._schedule.journal import Job
from . import notes, progress, turns
from .stepping import Stepper, resting_cue
from .timeline import Position, Timeline

KIND = "scenario"

# How soon a player notices, between steps, that it has been stopped.
_LONGEST_SLEEP_NS = 500 * MILLISECOND
_NICENESS = -5


def timeline_path(token: int) -> Path:
    return home.directory() / f"timeline-{token:08x}"


def job_for(view: View, token: int, due_ns: int) -> Job:
    session = view.session
    netns = namespaces.path_of(session.netns) if session.netns and not session.is_own else None
    details = {"netns": netns, "netns_inode": session.inode, "index": view.state.link.index, "token": token}
    return Job(KIND, f"{token:08x}", due_ns, details, lasting=True)


def _netns_of(job: Job) -> str | None:
    """Raises once the namespace has no name and no process. An open session would keep it alive."""
    known_as = job.details["netns"]
    found = known_as and namespaces.locate(job.details["netns_inode"], known_as)
    if known_as and not found:
        raise namespaces.NoSuchNamespaceError(f"netns: {known_as} is gone.")
    return found or None


def _end(view: View, rule: Rule) -> None:
    rules = intent.unexpired({**view.rules, rule.place: replace(rule, deadline_ns=view.now_ns)}, view.now_ns)
    transaction.commit([Change(view, Goal(rules, {}))])


class _Performance:
    """One scenario from the moment that its player has found it in the kernel."""

    def __init__(self, view: View, rule: Rule, scenario: Scenario, timeline: Timeline, pad: notes.Pad) -> None:
        self._scenario = scenario
        self._timeline = timeline
        self.stepper = Stepper(view, rule.place, scenario)
        started = progress.wall_clock_ns(scenario.start_ns)
        self.note = pad.read() or notes.new(scenario.token, view.state.link.index, rule.place, timeline, started)
        self.note.deadline_ns = rule.deadline_ns

    def is_over(self) -> bool:
        length_ns = self._timeline.length_ns
        return length_ns is not None and clock.now_ns() >= self._scenario.start_ns + length_ns

    def _number(self, round_number: int, step: int) -> int:
        return round_number * len(self._timeline) + step

    def _count(self, position: Position, now_ns: int) -> None:
        """A step that is overtaken before it is written is skipped. Lateness counts from the first that was due."""
        note = self.note
        if note.next_ns is not None and now_ns >= note.next_ns:
            note.worst_lateness_ns = max(note.worst_lateness_ns, clock.now_ns() - note.next_ns)
            last = self._number((note.round or 1) - 1, (note.step or 0) - 1)
            passed = self._number(position.round, position.step) - last
            note.skipped_steps += max(passed - (position.step >= 0), 0)
        note.reach(position, self._scenario.start_ns)

    def advance(self, now_ns: int) -> int:
        """Writes what is due, and returns when to come back."""
        scenario, note = self._scenario, self.note
        # The task has written the first step of a scenario that starts at once, a moment before its start.
        elapsed_ns = max(now_ns - scenario.start_ns, 0) if note.step else now_ns - scenario.start_ns
        position = self._timeline.position(elapsed_ns)
        cue = resting_cue(scenario, now_ns) if position.step < 0 else self._timeline.cue(position.step)
        cue, again_ns = self._timeline.hurried(cue, position, elapsed_ns, self.stepper.frame_bytes)
        self.stepper.write(cue, max(self._number(position.round, position.step), 0), now_ns)
        self._count(position, now_ns)
        resting_ends_ns = scenario.earlier.deadline_ns if scenario.earlier and position.step < 0 else None
        moments = (note.next_ns, note.deadline_ns, self.stepper.shrinks_ns, resting_ends_ns)
        ahead = [due for due in (*moments, again_ns and scenario.start_ns + again_ns) if due and due > now_ns]
        return min([*ahead, now_ns + _LONGEST_SLEEP_NS])


class _Player(contextlib.ExitStack):
    def __init__(self, job: Job, session: Session, timeline: Timeline) -> None:
        super().__init__()
        self._job, self._session, self._timeline = job, session, timeline
        self._index: int = job.details["index"]
        self._token: int = job.details["token"]
        self._turns = turns.of(session, self._index)
        self._pad: notes.Pad | None = None
        self._performance: _Performance | None = None

    def _find(self) -> tuple[View, Rule, Scenario] | None:
        for view in look(self._session, [self._index]):
            for rule in view.rules.values():
                if rule.scenario and rule.scenario.token == self._token:
                    return view, rule, rule.scenario
        return None

    def _note(self, **changes: object) -> None:
        if self._pad and self._performance:
            vars(self._performance.note).update(changes)
            self._pad.write(self._performance.note)

    def _attach(self) -> _Performance | None:
        """None once the scenario has ended. A repeated task may have moved its deadline."""
        found = self._find()
        if not found:
            deadline_ns = self._performance and self._performance.note.deadline_ns
            self._note(stopped=not deadline_ns or clock.now_ns() < deadline_ns)
            return None
        view, rule, scenario = found
        if rule.deadline_ns == BROKEN_NS:
            raise ChaosError(f"Someone else has changed its qdiscs on {view.name}.")
        if rule.at(view.now_ns) is not rule:
            return None
        self._pad = self._pad or self.enter_context(notes.Pad(self._session, self._token))
        self._performance = _Performance(view, rule, scenario, self._timeline, self._pad)
        return self._performance

    def _take_turn(self) -> int | None:
        if self._performance and self._performance.is_over():
            return None
        with self._turns.taken(self._session, self._index):
            performance = self._performance
            is_ours, now_ns = performance and performance.stepper.still_owns(), clock.now_ns()
            if not (performance and is_ours and now_ns < (performance.note.deadline_ns or now_ns + 1)):
                performance = self._attach()
            return performance.advance(now_ns) if performance else None

    def _give_up(self, error: Exception) -> None:
        cause = str(error) if isinstance(error, ChaosError) else repr(error)
        self._note(failure=cause[:500])
        with self._turns.taken(self._session, self._index):
            found = self._find()
            if found:
                _end(*found[:2])

    def play(self) -> None:
        try:
            while (wake_ns := self._take_turn()) is not None:
                self._note()
                _netns_of(self._job)
                time.sleep(max(wake_ns - clock.now_ns(), 0) / SECOND)
        except Exception as error:
            self._give_up(error)


def _prepare_thread() -> None:
    """Each player holds five descriptors. Only root may raise its priority, which keeps a busy host on time."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _NICENESS)


def play(jobs: Sequence[Job]) -> None:
    """The runner's handler. It returns when the scenario has ended."""
    (job,) = jobs
    path = timeline_path(job.details["token"])
    _prepare_thread()
    with contextlib.suppress(namespaces.NoSuchNamespaceError), Sessions() as sessions:
        timeline = Timeline(sessions.enter_context(path.open("rb")))
        sessions.enter_context(_Player(job, sessions.open(_netns_of(job)), timeline)).play()
    path.unlink(missing_ok=True)
