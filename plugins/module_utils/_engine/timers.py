"""Timers. A deadline is stored with its rule in the kernel, and a job only says when to look at the interface.

So a job can never remove a newer rule, or one on a recreated interface. Jobs change under the interface's lock.
"""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from .._host import clock
from .._model.errors import ChaosError, PartlyAppliedError
from .._model.rule import Pending, Rule
from .._model.units import SECOND
from .._plan.goals import first_deadline_ns
from .._runner import schedule
from .._runner.journal import Job
from .._store import directories
from .._store.timeline import Timeline
from .views import InterfaceId

EXPIRE, SCENARIO, CONFIRM = "expire", "scenario", "confirm"

RulesByInterface = Mapping[InterfaceId, list[Rule]]


def timeline_path(token: int) -> Path:
    return directories.schedule() / f"timeline-{token:08x}"


def _details(interface: InterfaceId, **more: int) -> dict[str, object]:
    session, index = interface
    return {"netns": session.path, "inode": session.inode, "index": index, **more}


def _set(handlers: schedule.Handlers, rules: RulesByInterface) -> None:
    jobs = [Job(EXPIRE, f"{one[0].inode}/{one[1]}", first_deadline_ns(rules[one]) or 0, _details(one)) for one in rules]
    schedule.update(handlers, [job for job in jobs if job.due_ns], [job.key for job in jobs if not job.due_ns])


def _store(timeline: Timeline, path: Path, stored: dict[str, Path]) -> None:
    """Stores the steps. Scenarios with the same ones share a file, and each removes its own name for it."""
    path.unlink(missing_ok=True)
    if timeline.digest in stored:
        os.link(stored[timeline.digest], path)
        return
    timeline.file.seek(0)
    with stored.setdefault(timeline.digest, path).open("wb") as copy:
        shutil.copyfileobj(timeline.file, copy)


def _start_players(handlers: schedule.Handlers, scenarios: Iterable[tuple[InterfaceId, int, Timeline]]) -> None:
    """Adds a job for each scenario. It waits for the interface's lock, and ends if its rule is then not there."""
    stored: dict[str, Path] = {}
    with schedule.editing(handlers) as jobs:
        for interface, token, timeline in scenarios:
            job = Job(SCENARIO, f"{token:08x}", clock.now_ns(), _details(interface, token=token), lasting=True)
            if jobs.setdefault(job.key, job) is job:
                _store(timeline, timeline_path(token), stored)


@contextlib.contextmanager
def armed(
    handlers: schedule.Handlers, held: RulesByInterface, wanted: RulesByInterface, timelines: Mapping[int, Timeline]
) -> Iterator[None]:
    """Keeps a job due no later than any rule that is left, whether the block succeeds, fails or is killed.

    `timelines` has the steps of the scenarios that are being set, by token.
    """
    if timelines:
        playing = ((one, rule.scenario.token) for one in wanted for rule in wanted[one] if rule.scenario)
        _start_players(handlers, ((one, token, timelines[token]) for one, token in playing if token in timelines))
    timed = [one for one in held if first_deadline_ns(held[one] + wanted[one])]
    old, new = ({rule.next_deadline_ns for one in timed for rule in rules[one]} for rules in (held, wanted))
    try:
        _set(handlers, {one: held[one] + wanted[one] for one in timed})
    except ChaosError:
        # Timers that cannot be kept stop only a call that brings a deadline, and never one that heals.
        if new - old - {None}:
            raise
    left = None
    try:
        yield
        left = wanted
    except ChaosError as error:
        left = None if isinstance(error, PartlyAppliedError) else held
        raise
    finally:
        # The jobs above do no harm if this fails: they are only early.
        with contextlib.suppress(ChaosError):
            _set(handlers, {one: left[one] for one in timed} if left else {})


@contextlib.contextmanager
def confirming(handlers: schedule.Handlers, interfaces: Iterable[InterfaceId], pending: Pending) -> Iterator[None]:
    """Has the runner finish a confirmation of several trees, should its writer be killed between two of them."""
    details = {"indexes": [index for _session, index in interfaces], "deadline_ns": pending.deadline_ns}
    job = Job(CONFIRM, pending.name, min(clock.now_ns() + SECOND, pending.deadline_ns - SECOND), details)
    schedule.update(handlers, [job])
    try:
        yield
    finally:
        schedule.update(handlers, drop=[job.key])
