"""Setting rules."""

from __future__ import annotations

from collections.abc import Sequence

from .._engine.sessions import Session, Sessions, indexes_of
from .._engine.transaction import Transaction
from .._engine.views import InterfaceId, View
from .._model.request import Edit, ImpairRequest
from .._model.values import Json
from .._plan import goals
from .._plan.goals import Goal
from . import profile_halves


def edits_by_interface(sessions: Sessions, request: ImpairRequest) -> dict[InterfaceId, list[Edit]]:
    patterns: dict[Session, dict[str, None]] = {}
    for target, _edits in request.entries:
        patterns.setdefault(sessions.open(target.netns), {}).update(dict.fromkeys(target.patterns or ()))
    found = {session: session.require(named) for session, named in patterns.items()}
    grouped: dict[InterfaceId, list[Edit]] = {}
    for target, edits in request.entries:
        session = sessions.open(target.netns)
        for index in indexes_of(found[session][pattern] for pattern in target.patterns or ()):
            grouped.setdefault((session, index), []).extend(edits)
    if not any(edit.profile for _target, edits in request.entries for edit in edits):
        return grouped
    named = {(session, link.index): link for session in found for links in found[session].values() for link in links}
    return profile_halves.resolve(grouped, named)


def goal_for(request: ImpairRequest, view: View, edits: Sequence[Edit]) -> Goal:
    held = view.unexpired
    asked = goals.asked(held, edits, request.state, view.now_ns, view.name)
    return Goal(goals.after_impair(held, asked, request.state, request.layer, view.name), asked, force=request.force)


def impair(transaction: Transaction, request: ImpairRequest) -> Json:
    edits = edits_by_interface(transaction, request)
    transaction.warnings += request.warnings
    transaction.begin(edits, all_needed=True)
    return transaction.commit(lambda view: goal_for(request, view, edits[view.id]))
