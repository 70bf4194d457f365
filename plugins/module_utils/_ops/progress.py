"""Scenarios as callers see them."""

from __future__ import annotations

import time
from collections.abc import Container, Mapping, Sequence

from .._engine import report
from .._engine.sessions import Session
from .._engine.views import InterfaceId, View
from .._host import clock
from .._model.rule import Rule
from .._model.units import MILLISECOND
from .._model.values import Json
from .._store import notes
from .._store.notes import Note

WAITING, PLAYING, FINISHED, STOPPED, FAILED = "waiting", "playing", "finished", "stopped", "failed"

_FIGURES = ("step", "steps", "round", "rounds", "round_ns", "skipped_steps", "worst_lateness_ns", "failure")
# A step that is this far overdue has a player that is held up, or none.
_OVERDUE_NS = 100 * MILLISECOND


def wall_clock_ns(boot_ns: int) -> int:
    return boot_ns - clock.now_ns() + time.time_ns()


def _figures(note: Note, until_ns: int) -> Json:
    """Returns the figures. A step that was due long before `until_ns` and is not written counts as late already."""
    figures = {name: getattr(note, name) for name in (*_FIGURES, "start_wall_clock_ns")}
    overdue_ns = until_ns - (note.next_ns or until_ns)
    if overdue_ns > _OVERDUE_NS:
        figures["worst_lateness_ns"] = max(note.worst_lateness_ns, overdue_ns)
    return figures


def _in_force(view: View, rule: Rule, start_ns: int, note: Note | None) -> Json:
    unknown = {**dict.fromkeys(_FIGURES), "start_wall_clock_ns": wall_clock_ns(start_ns)}
    figures = _figures(note, view.now_ns) if note else unknown
    has_begun = view.now_ns >= start_ns or figures["step"]
    return {**report.key_of(view, rule), "state": PLAYING if has_begun else WAITING, **figures}


def _ended(view: View, note: Note) -> Json:
    ran_out_ns = note.deadline_ns if note.deadline_ns and note.deadline_ns <= view.now_ns else 0
    lost = view.rules.get(note.key, Rule(note.key)).unrestored
    failure = note.failure or (f"The earlier rule could not be put back. {lost}" if lost else None)
    state = FAILED if failure else FINISHED if ran_out_ns and not note.stopped else STOPPED
    key = {name: value for name, value in note.place.items() if value}
    figures = _figures(note, ran_out_ns if state == FINISHED else 0)
    return {**report.where(view), **key, "state": state, **figures, "failure": failure}


def in_force(view: View, known: Mapping[int, Note], tokens: Container[int]) -> list[Json]:
    """Describes the scenarios with these tokens, in the order in which their rules win."""
    return [
        _in_force(view, rule, rule.scenario.start_ns, known.get(rule.scenario.token))
        for rule in view.unexpired.values()
        if rule.scenario and rule.scenario.token in tokens
    ]


def of_interfaces(session: Session, views: Sequence[View]) -> dict[InterfaceId, list[Json]]:
    by_index: dict[int, dict[int, Note]] = {}
    for note in notes.read_all(session.identity):
        by_index.setdefault(note.index, {})[note.token] = note
    described = {}
    for view in views:
        known = by_index.get(view.state.link.index, {})
        tokens = {rule.scenario.token for rule in view.unexpired.values() if rule.scenario}
        ended = [_ended(view, note) for token, note in known.items() if token not in tokens]
        described[view.id] = in_force(view, known, tokens) + ended
    return described
