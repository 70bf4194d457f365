"""Removing rules."""

from __future__ import annotations

from .._engine.sessions import indexes_of
from .._engine.transaction import Transaction
from .._engine.views import look_at_all
from .._host.namespaces import NoSuchNamespaceError
from .._model.errors import ChaosError, PartlyAppliedError
from .._model.request import ClearRequest
from .._model.rule import EGRESS
from .._model.values import Json
from .._plan import goals
from .._plan.goals import Goal
from .._store import directories, notes


def clear(transaction: Transaction, request: ClearRequest) -> Json:
    netns, patterns = request.target
    transaction.warnings += request.warnings
    try:
        session = transaction.open(netns)
    except NoSuchNamespaceError:
        transaction.warnings.append(f"netns: {netns!r} does not exist. There is nothing to clear.")
        return transaction.commit(lambda _view: Goal({}))
    refusals: list[ChaosError] = []
    if patterns is None:
        found = {"": [view.state.link for view in look_at_all(session, refusals) if view.state.has_ours]}
    else:
        found = session.find(patterns)
    indexes, missing = indexes_of(found.values()), [name for name in dict.fromkeys(patterns or ()) if not found[name]]
    transaction.warnings += [f"{session.missing(name)} There is nothing to clear." for name in missing]
    held = {view.state.link.index: view.unexpired for view in transaction.begin([(session, one) for one in indexes])}
    had_orphans = bool(missing or patterns is None) and transaction.remove_orphans(session)
    take_root = request.remove_foreign and EGRESS in request.matches
    result = transaction.commit(lambda view: Goal(goals.after_clear(view.unexpired, request), take_root=take_root))

    def is_cleared(note: notes.Note) -> bool:
        return (patterns is None or note.index in held) and goals.clears(request, note.key, held.get(note.index, {}))

    if not transaction.check_mode and directories.all_notes():
        notes.forget(session.identity, is_cleared)
    if refusals and result["changed"]:
        raise PartlyAppliedError(f"{refusals[0]} The other interfaces were cleared.")
    if refusals:
        raise refusals[0]
    return {**result, "changed": result["changed"] or had_orphans}
