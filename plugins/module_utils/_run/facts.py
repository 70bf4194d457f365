"""Reading rules and counters."""

from __future__ import annotations

from .._model.controller import Controller
from .._model.request import Target
from .._schedule import home
from . import report
from .management import ManagementPath
from .report import Json
from .sessions import Sessions, indexes_of
from .views import Key, View, look


def _views(sessions: Sessions, target: Target) -> list[View]:
    """A reader waits for no one, unless what it sees may be a writer's half-done work."""
    session = sessions.open(target.netns)
    found = [session.interfaces()] if target.patterns is None else session.require(target.patterns).values()
    indexes = indexes_of(found)
    views = look(session, indexes)
    altered = [view.state.link.index for view in views if view.altered]
    if not altered:
        return views
    sessions.lock({session: altered})
    return look(session, indexes)


def _status(view: View) -> str:
    if view.held or view.altered:
        return "impaired"
    return "foreign" if view.state.egress.foreign else "clean"


def _describe(view: View, path: ManagementPath, stats: bool) -> Json:
    return {
        "status": _status(view),
        "management": view.state.link.index in path.carries,
        "rules": report.as_options(view),
        "applied": [report.applied(view, place) for place in view.held],
        "divergences": report.foreign_state(view),
        **({"stats": report.statistics(view)} if stats else {}),
    }


def _scenarios(views: list[View]) -> dict[Key, list[Json]]:
    if not (home.note_directories() or any(view.state.egress.shapers or view.state.ingress.shapers for view in views)):
        return {}
    from .._scenario import progress

    return progress.of_interfaces(views)


def read(target: Target, stats: bool, controller: Controller) -> dict[str, Json]:
    with Sessions() as sessions:
        views = _views(sessions, target)
        path = ManagementPath(sessions.open(target.netns), controller)
        played = _scenarios(views)
        return {view.name: {**_describe(view, path, stats), "scenarios": played.get(view.key, [])} for view in views}


def read_stats(target: Target) -> dict[str, list[Json]]:
    with Sessions() as sessions:
        return {view.name: report.statistics(view) for view in _views(sessions, target)}
