"""Removing rules."""

from __future__ import annotations

from .._kernel.namespaces import NoSuchNamespaceError
from .._model.request import ClearRequest
from .._model.rule import EGRESS, Place
from .._plan import intent
from .._plan.layout import Goal
from .._schedule import home
from . import orphans, outcome
from .changes import Change
from .report import Json
from .sessions import Session, Sessions, indexes_of
from .views import Key, View, look


def _targets(session: Session, patterns: tuple[str, ...] | None) -> tuple[list[int], list[str]]:
    """The ifindexes, and the patterns that found nothing."""
    if patterns is None:
        views = look(session, indexes_of([session.interfaces()]))
        return [view.state.link.index for view in views if view.state.has_ours], []
    found = session.find(patterns)
    return indexes_of(found.values()), [pattern for pattern, matched in found.items() if not matched]


def _change(view: View, request: ClearRequest) -> Change:
    take_root = request.remove_foreign and EGRESS in request.matches
    return Change(view, Goal(intent.after_clear(view.unexpired, request), {}, take_root=take_root))


def clear(request: ClearRequest, check_mode: bool) -> Json:
    with Sessions() as sessions:
        try:
            session = sessions.open(request.target.netns)
        except NoSuchNamespaceError:
            gone = f"netns: {request.target.netns!r} does not exist. There is nothing to clear."
            return outcome.conclude([], lambda _after: {}, check_mode, [*request.warnings, gone])
        indexes, missing = _targets(session, request.target.patterns)
        sessions.lock({session: indexes})
        views = look(session, indexes)
        with outcome.telling_before(views):
            stray = orphans.find(session) if missing or request.target.patterns is None else []
            if not check_mode:
                orphans.remove(session, stray)
            warnings = [*request.warnings, *(f"{session.missing(name)} There is nothing to clear." for name in missing)]
            result = outcome.conclude(
                [_change(view, request) for view in views], lambda _after: {}, check_mode, warnings
            )

        held = {view.key: view.unexpired for view in views}

        def decides(key: Key, place: Place) -> bool:
            named = request.target.patterns is None or key[1] in indexes
            return named and intent.clears(request, place, held.get(key, {}))

        if not check_mode and session.is_own:
            outcome.overtake(session, decides)
        if not check_mode and home.note_directories():
            from .._scenario import notes

            notes.forget(session, lambda note: decides((session, note.index), note.read_place()))
        return {**result, "changed": result["changed"] or bool(stray)}
