"""Scenarios as callers see them."""

from __future__ import annotations

import time
from collections.abc import Container, Iterable, Sequence

from .._kernel import clock
from .._model.rule import Rule
from .._model.units import MILLISECOND
from .._run import report
from .._run.report import Json
from .._run.views import Key, View, by_session
from . import notes
from .notes import Note

WAITING, PLAYING, FINISHED, STOPPED, FAILED = "waiting", "playing", "finished", "stopped", "failed"

_FIGURES = ("step", "steps", "round", "rounds", "round_ns", "skipped_steps", "worst_lateness_ns", "failure")
# A step that is this far overdue has a player that is held up, or none.
_OVERDUE_NS = 100 * MILLISECOND


def wall_clock_ns(boot_ns: int) -> int:
    return boot_ns - clock.now_ns() + time.time_ns()


def _figures(note: Note, until_ns: int) -> Json:
    """A step that was due long before `until_ns` and has not been written counts as late already."""
    figures = {name: getattr(note, name) for name in (*_FIGURES, "start_wall_clock_ns")}
    overdue_ns = until_ns - (note.next_ns or until_ns)
    if overdue_ns > _OVERDUE_NS:
        figures["worst_lateness_ns"] = max(note.worst_lateness_ns, overdue_ns)
    return figures


def _in_force(view: View, rule: Rule, start_ns: int, note: Note | None) -> Json:
    unknown = {**dict.fromkeys(_FIGURES), "start_wall_clock_ns": wall_clock_ns(start_ns)}
    figures = _figures(note, view.now_ns) if note else unknown
    has_begun = view.now_ns >= start_ns or figures["step"]
    return {**report.place_of(view, rule), "state": PLAYING if has_begun else WAITING, **figures}


def _ended(view: View, note: Note) -> Json:
    ran_out_ns = note.deadline_ns if note.deadline_ns and note.deadline_ns <= view.now_ns else 0
    state = FAILED if note.failure else FINISHED if ran_out_ns and not note.stopped else STOPPED
    place = {key: value for key, value in note.place.items() if value}
    return {**report.where(view), **place, "state": state, **_figures(note, ran_out_ns if state == FINISHED else 0)}


def in_force(view: View, known: Iterable[Note], tokens: Container[int]) -> list[Json]:
    """In the order in which their rules win."""
    by_token = {note.token: note for note in known}
    return [
        _in_force(view, rule, rule.scenario.start_ns, by_token.get(rule.scenario.token))
        for rule in view.unexpired.values()
        if rule.scenario and rule.scenario.token in tokens
    ]


def _of_interface(view: View, known: Sequence[Note]) -> list[Json]:
    tokens = {rule.scenario.token for rule in view.unexpired.values() if rule.scenario}
    return in_force(view, known, tokens) + [_ended(view, note) for note in known if note.token not in tokens]


def of_interfaces(views: Sequence[View]) -> dict[Key, list[Json]]:
    known: dict[Key, list[Note]] = {}
    for session in by_session(view.key for view in views):
        for note in notes.read_all(session):
            known.setdefault((session, note.index), []).append(note)
    return {view.key: _of_interface(view, known.get(view.key, ())) for view in views}
