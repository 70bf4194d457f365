"""Playing scenarios, as lasting jobs of the runner.

The record has the start, the deadline and the rule to go back to. So expiry ends a scenario even if its player has
died, and a successor joins in at the step that is due. Between turns nothing is held that keeps a namespace alive.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from .._engine import resources, timers
from .._engine.sessions import Session
from .._engine.stepper import Stepper, TreeDump
from .._engine.transaction import Transaction
from .._engine.views import View
from .._host import clock, locks
from .._model.errors import ChaosError
from .._model.impairment import NO_IMPAIRMENT
from .._model.rule import Rule, Scenario
from .._model.units import MILLISECOND
from .._plan.goals import Goal
from .._plan.readback import BROKEN_NS
from .._runner.journal import Job, JobKey
from .._store import notes
from .._store.timeline import Position, ScenarioStep, Timeline
from . import progress

# How soon a player notices, between steps, that it has been stopped.
_LONGEST_SLEEP_NS = 500 * MILLISECOND
_LOCKED_SLEEP_NS = 3 * MILLISECOND


def due(
    timeline: Timeline, earlier: Rule | None, elapsed_ns: int, now_ns: int, frame_bytes: int
) -> tuple[Position, ScenarioStep, int | None]:
    """Returns what is due, and when to ask again. Before the first step, packets get what they got before."""
    position, left = timeline.position(elapsed_ns), earlier and earlier.at(now_ns)
    waiting = ScenarioStep(left.impairment if left else NO_IMPAIRMENT)
    step = waiting if position.step < 0 else timeline.step(position.step)
    return position, *timeline.hurried(step, position, elapsed_ns, frame_bytes)


def _recorded_part(rule: Rule) -> object:
    """Returns what the record must say of a step. The four values of a trace are read from the qdiscs."""
    rest = replace(rule.impairment, delay_ns=0, jitter_ns=0, loss=0.0, rate_bps=0)
    return rest, rule.scenario, rule.impairment == NO_IMPAIRMENT


class _Playback:
    """One scenario, from the moment that it has been found in the kernel. `rule` is as it was recorded."""

    def __init__(self, view: View, rule: Rule, scenario: Scenario, timeline: Timeline) -> None:
        self.rule = rule
        self.stepper = Stepper(view, rule.key)
        self.timeline = timeline
        self._scenario = scenario
        self._namespace = view.session.identity
        started_ns = progress.wall_clock_ns(scenario.start_ns)
        found = notes.read_own(self._namespace, scenario.token)
        self.note = found or notes.new(scenario.token, view.state.link.index, rule.key, timeline, started_ns)
        self.note.deadline_ns = rule.deadline_ns

    def save_note(self, **changes: object) -> None:
        vars(self.note).update(changes)
        notes.write(self._namespace, self.note)

    def has_run_out(self, now_ns: int) -> bool:
        return self.rule.deadline_ns is not None and now_ns >= self.rule.deadline_ns

    def _number(self, round_number: int, step: int) -> int:
        return round_number * len(self.timeline) + step

    def _count(self, position: Position, now_ns: int) -> None:
        """Notes a step. One that was overtaken is skipped, and lateness counts from the first that was due."""
        note = self.note
        if note.next_ns is not None and now_ns >= note.next_ns:
            note.worst_lateness_ns = max(note.worst_lateness_ns, clock.now_ns() - note.next_ns)
            last = self._number((note.round or 1) - 1, (note.step or 0) - 1)
            passed = self._number(position.round, position.step) - last
            note.skipped_steps += max(passed - (position.step >= 0), 0)
        note.reach(position, self._scenario.start_ns)

    def advance(self, session: Session, dump: TreeDump, now_ns: int) -> tuple[Rule, int]:
        """Writes what is due. Returns the rule that is then in force, and when to come back."""
        scenario, earlier, link = self._scenario, self.rule.earlier, self.stepper.link
        # The task has written the first step of a scenario that starts at once, a moment before its start.
        elapsed_ns = max(now_ns - scenario.start_ns, 0) if self.note.step else now_ns - scenario.start_ns
        position, step, again_ns = due(self.timeline, earlier, elapsed_ns, now_ns, link.frame_bytes)
        known = self.rule.resources._replace(
            window_origin_ns=resources.window_origin_ns(step.impairment, self.rule, now_ns)
        )
        stepped = scenario._replace(stalled=step.stalled)
        rule = replace(self.rule, impairment=step.impairment, scenario=stepped, resources=known)
        rule = resources.Gatherer().completed(rule, link)
        self.stepper.write(session.netlink, rule, max(self._number(position.round, position.step), 0), dump, now_ns)
        self._count(position, now_ns)
        waiting_ends_ns = earlier.next_deadline_ns if earlier and position.step < 0 else None
        moments = (self.note.next_ns, rule.deadline_ns, self.stepper.shrinks_ns, waiting_ends_ns)
        ahead = [one for one in (*moments, again_ns and scenario.start_ns + again_ns) if one and one > now_ns]
        return rule, min([*ahead, now_ns + _LONGEST_SLEEP_NS])


class Player:
    """Plays all the scenarios of a runner. It never waits for a lock, so none of them delays another."""

    def __init__(self, new_transaction: Callable[[], Transaction]) -> None:
        self._new_transaction = new_transaction
        self._playbacks: dict[int, _Playback] = {}
        # Searching for a namespace that has lost its name takes long, so the way in is remembered.
        self._paths: dict[int, str | None] = {}

    def _attach(self, token: int, views: Sequence[View]) -> _Playback | None:
        """Finds a scenario in the kernel, unless it has ended. A repeated task may have moved its deadline."""
        old = self._playbacks.get(token)
        for view in views:
            for rule in view.rules.values():
                if rule.scenario and rule.scenario.token == token and rule.key in view.held:
                    if rule.deadline_ns == BROKEN_NS:
                        raise ChaosError(f"Someone else has changed its qdiscs on {view.name}.")
                    timeline = old.timeline if old else Timeline(timers.timeline_path(token).open("rb"))
                    self._playbacks[token] = _Playback(view, rule, rule.scenario, timeline)
                    return self._playbacks[token]
        if old:
            old.save_note(stopped=not old.has_run_out(clock.now_ns()))
        return None

    def _fail(self, token: int, error: Exception, session: Session) -> None:
        note = notes.read_own(session.identity, token)
        if note:
            note.failure = (str(error) if isinstance(error, ChaosError) else repr(error))[:500]
            notes.write(session.identity, note)

    def _take_turn(
        self, transaction: Transaction, session: Session, index: int, tokens: Sequence[int]
    ) -> dict[int, int]:
        """Plays the scenarios of one interface, and returns when each that goes on is due again."""
        dumps: dict[str, TreeDump] = {}

        def dump_of(playback: _Playback) -> TreeDump:
            direction = playback.rule.key.direction
            return dumps.get(direction) or dumps.setdefault(direction, playback.stepper.dump(session.netlink))

        again, changed, failed = {}, {}, set()
        for token in tokens:
            try:
                playback, now_ns = self._playbacks.get(token), clock.now_ns()
                if not (playback and playback.stepper.is_current(dump_of(playback))):
                    playback = self._attach(token, transaction.views or transaction.read([(session, index)]))
                if playback and not playback.has_run_out(now_ns):
                    rule, again[token] = playback.advance(session, dump_of(playback), now_ns)
                    if _recorded_part(rule) != _recorded_part(playback.rule):
                        changed[token] = rule
            except Exception as error:
                self._fail(token, error, session)
                failed.add(token)
        if not (again or transaction.views):
            transaction.remove_orphans(session)
        if changed or failed:
            failed |= self._record(transaction, session, index, changed, failed)
        for token in again.keys() - failed:
            self._playbacks[token].save_note()
        return {token: again[token] for token in again.keys() - failed}

    def _record(
        self, transaction: Transaction, session: Session, index: int, changed: Mapping[int, Rule], failed: set[int]
    ) -> set[int]:
        """Writes the steps that the record must know of, and gives failed scenarios a deadline of now.

        Returns those that have failed meanwhile. Expiry then takes them back, in a thread that may wait.
        """

        def goal(view: View) -> Goal:
            tokens = {key: rule.scenario.token for key, rule in view.rules.items() if rule.scenario}
            rules = {key: changed[token] for key, token in tokens.items() if token in changed}
            ended = {key: replace(view.rules[key], deadline_ns=view.now_ns) for key in tokens if tokens[key] in failed}
            return Goal({**view.rules, **rules, **ended})

        transaction.read([(session, index)])
        try:
            transaction.commit(goal)
        except ChaosError as error:
            if not changed:
                raise
            for token in changed:
                self._fail(token, error, session)
            self._record(transaction, session, index, {}, failed | changed.keys())
            return set(changed)
        return set()

    def _end(self, token: int) -> None:
        with contextlib.suppress(KeyError):
            self._playbacks.pop(token).timeline.file.close()
        timers.timeline_path(token).unlink(missing_ok=True)

    def play(self, jobs: Sequence[Job]) -> dict[JobKey, int]:
        """Handles jobs of one namespace."""
        inode, by_index = jobs[0].details["inode"], dict[int, list[int]]()
        for job in jobs:
            by_index.setdefault(job.details["index"], []).append(job.details["token"])
        again: dict[int, int] = {}
        for index, tokens in by_index.items():
            with self._new_transaction() as transaction:
                session = transaction.reopen(inode, self._paths.pop(inode, None) or jobs[0].details["netns"])
                if not session:
                    break
                self._paths[inode] = session.path
                try:
                    transaction.lock([(session, index)], wait=False)
                except locks.LockedError:
                    again.update(dict.fromkeys(tokens, clock.now_ns() + _LOCKED_SLEEP_NS))
                else:
                    again.update(self._take_turn(transaction, session, index, tokens))
        for job in jobs:
            if job.details["token"] not in again:
                self._end(job.details["token"])
        return {job.key: again[job.details["token"]] for job in jobs if job.details["token"] in again}
