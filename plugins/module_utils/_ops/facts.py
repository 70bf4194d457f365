"""Reading rules and counters."""

from __future__ import annotations

from .._engine import report
from .._engine.sessions import indexes_of
from .._engine.transaction import Transaction
from .._engine.views import View
from .._model.request import Target
from .._model.values import Json
from .._store import directories
from . import progress


def _views(transaction: Transaction, target: Target) -> list[View]:
    """Reads interfaces. A reader waits for no one, unless what it sees may be a writer's half-done work."""
    session = transaction.open(target.netns)
    found = [session.interfaces()] if target.patterns is None else session.require(target.patterns).values()
    interfaces = [(session, index) for index in indexes_of(found)]
    altered = [view.id for view in transaction.read(interfaces) if view.altered]
    transaction.lock(altered)
    return transaction.read(interfaces) if altered else transaction.views


def _status(view: View) -> str:
    if view.held or view.altered:
        return "impaired"
    return "foreign" if view.state.egress.foreign else "clean"


def read(transaction: Transaction, target: Target, stats: bool) -> dict[str, Json]:
    views, session = _views(transaction, target), transaction.open(target.netns)
    has_scenarios = directories.all_notes() or any(rule.scenario for view in views for rule in view.rules.values())
    played = progress.of_interfaces(session, views) if has_scenarios else {}
    return {
        view.name: {
            "status": _status(view),
            "management": view.state.link.index in transaction.management_path(session).carries,
            "rules": report.as_options(view),
            "applied": [report.applied(view, key) for key in view.held],
            "divergences": report.standing_divergences(view),
            **({"stats": report.statistics(view)} if stats else {}),
            "scenarios": played.get(view.id, []),
        }
        for view in views
    }


def read_stats(transaction: Transaction, target: Target) -> dict[str, list[Json]]:
    return {view.name: report.statistics(view) for view in _views(transaction, target)}
