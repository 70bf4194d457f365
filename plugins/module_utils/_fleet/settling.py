"""Checking an unconfirmed change, and then keeping it or taking it back."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from .._kernel import clock
from .._model.errors import ChaosError, InputError
from .._run import unconfirmed, undoing
from .._run.unconfirmed import Pending
from .._run.views import View

Json = dict[str, Any]


def _intact(pending: Pending | None, views: Sequence[View]) -> Pending:
    if not pending or pending.deadline_ns <= clock.now_ns():
        raise ChaosError(
            "The change is no longer waiting here: its time ran out, a later task replaced it, or the host restarted. "
            "Make it again, with more time if need be."
        )
    in_force = [entry for view in views for entry in undoing.still_in_force(pending, view) if entry.written is not None]
    if pending.overtaken or len(in_force) < len(pending.entries) or any(view.altered for view in views):
        raise ChaosError("The rules are no longer as the change left them. Stop whatever else changes them.")
    return pending


def verify(name: str, within_ns: int, check_mode: bool) -> Json:
    """Restarts the countdown. `undo` lets the caller take the change back even after it is confirmed."""
    with undoing.holding(name) as (found, views):
        pending = _intact(found, views)
        if not check_mode:
            unconfirmed.put(name, pending._replace(deadline_ns=clock.now_ns() + within_ns))
    return {"changed": False, "undo": json.dumps(unconfirmed.encode(pending))}


def confirm(name: str, check_mode: bool) -> Json:
    with undoing.holding(name) as (found, views):
        _intact(found, views)
        if not check_mode:
            unconfirmed.drop(name)
    return {"changed": False}


def _remembered(undo: Any) -> Pending:
    try:
        return unconfirmed.decode(json.loads(undo))
    except (ValueError, TypeError, KeyError):
        raise InputError("undo is not what the step `verify` returned. Give that text unchanged.") from None


def revert(name: str, given: Mapping[str, Any], check_mode: bool) -> Json:
    with undoing.holding(name, _remembered(given["undo"]) if "undo" in given else None) as (pending, views):
        changed = bool(pending and undoing.undo(pending, views, check_mode))
        if pending and not check_mode:
            unconfirmed.drop(name)
    return {"changed": changed}
