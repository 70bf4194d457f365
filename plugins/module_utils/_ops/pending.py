"""Changes that go back by themselves unless they are confirmed.

Each rule of such a change is `pending` in its record, with the rule that it replaced. A later task that sets or clears
the rule takes that away, and so has the last word. They are made only in our own namespace, and within one layer.
"""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._engine import probe, timers
from .._engine.transaction import Transaction
from .._engine.views import View, look_at_all
from .._host import clock
from .._model import change, options, request, units, values
from .._model.errors import ChaosError, PartlyAppliedError, RefusedError, about
from .._model.request import OVERRIDDEN, ImpairRequest, Target
from .._model.rule import BOTH, DEFAULT_LAYER, Pending, Rule, SshPeer, directions
from .._model.values import Json
from .._plan import goals
from .._plan.goals import Goal
from .._store import record
from .._tc.objects import NETEM
from . import format1_jobs, impair, routes

_BRIEF = ("interface", "direction", "layer", "summary", "predicted")


def _cutting(rules: Sequence[Json]) -> list[Json]:
    """Without netem, makes a rule that only loses everything drop every packet instead."""

    def cuts(rule: Json) -> bool:
        is_loss = rule.keys() & options.OPTIONS.keys() == {"loss"}
        return is_loss and values.read("loss", rule["loss"], units.percent) == 100

    if not any(map(cuts, rules)) or not probe.lacks(NETEM):
        return list(rules)
    return [{**rule, "loss": None, "drop": {"nth": 1}} if cuts(rule) else rule for rule in rules]


def _request(transaction: Transaction, given: Mapping[str, Any], everywhere: Sequence[View]) -> ImpairRequest:
    rules = given.get("rules", [])
    if not isinstance(rules, list) or not all(isinstance(rule, dict) for rule in rules):
        raise about("rules", " is not a list of rules. Put `- ` before each, and write it as for chaos_impair.", rules)
    if any("netns" in rule or "layer" in rule for rule in rules):
        raise about("rules", ": a change is within one layer of the host's own namespace. Remove `netns` and `layer`.")
    task = {"state": given.get("state"), "layer": given.get("layer", DEFAULT_LAYER), "profiles": given.get("profiles")}
    overriding = request.read_impair({**task, "rules": []}).state == OVERRIDDEN
    routed = routes.routed(transaction, _cutting(rules) if overriding else rules, task["profiles"])
    parsed = request.read_impair({**task, "rules": list(routed)})
    holders = (view.name for view in everywhere if overriding and any(key.layer == parsed.layer for key in view.rules))
    return parsed._replace(entries=(*parsed.entries, (Target(None, tuple(holders)), ())))


def _check_alone(name: str, layer: str | None, everywhere: Sequence[View], touched: Sequence[View]) -> None:
    """Refuses a change on top of one that may yet go back, since the outcome would differ from host to host."""
    rivals = [pending for view in everywhere for pending in goals.of_change(view.rules, name).values()]
    rivals += [
        pending for view in touched for key, pending in goals.of_change(view.rules).items() if key.layer == layer
    ]
    left_ns = max((pending.deadline_ns for pending in rivals), default=0) - clock.now_ns()
    if left_ns > 0:
        raise RefusedError(
            f"An earlier change of layer {layer} is not confirmed, and goes back within "
            f"{left_ns // units.SECOND + 1}s. Wait for that, or remove the layer's rules."
        )


def apply(transaction: Transaction, given: Mapping[str, Any]) -> Json:
    everywhere = look_at_all(transaction.open(None))
    parsed = _request(transaction, given, everywhere)
    edits = impair.edits_by_interface(transaction, parsed)
    transaction.warnings += parsed.warnings
    _check_alone(given["name"], parsed.layer, everywhere, transaction.begin(edits, all_needed=True))
    pending = Pending(given["name"], clock.now_ns() + given["within"], 0, None)
    result = transaction.commit(lambda view: impair.goal_for(parsed, view, edits[view.id]), pending)
    return {
        **{key: result[key] for key in ("changed", "divergences", "diff", "warnings")},
        "applied": [{key: state[key] for key in _BRIEF if key in state} for state in result["applied"]],
        "writes": any(one.steps for one in transaction.changes),
        "unconfirmed": any(goals.of_change(view.rules, given["name"]) for view in transaction.views),
    }


def _begin_intact(transaction: Transaction, name: str) -> list[Pending]:
    everywhere = look_at_all(transaction.open(None), [])
    views = transaction.begin([view.id for view in everywhere if goals.of_change(view.rules, name)])
    found = [pending for view in views for pending in goals.of_change(view.rules, name).values()]
    if not found or min(pending.deadline_ns for pending in found) <= clock.now_ns():
        raise ChaosError(
            "The change is no longer waiting here: its time ran out, a later task replaced it, or the host restarted. "
            "Make it again, with more time if need be."
        )
    if len(found) < found[0].size or any(view.altered for view in views):
        raise ChaosError("The rules are no longer as the change left them. Stop whatever else changes them.")
    return found


def _undo_text(views: Sequence[View], name: str) -> str:
    """Writes a change's rules as a record for each direction, with their ifindexes in place of their classes."""
    entries = [(view.id[1], view.rules[key]) for view in views for key in goals.of_change(view.rules, name)]
    spared = tuple({peer for view in views for peer in view.spared})
    by_direction = {way: tuple(one for one in entries if one[1].key.direction == way) for way in directions(BOTH)}
    return json.dumps({way: record.to_document(record.Record(own, spared)) for way, own in by_direction.items()})


def _pending_again(remembered: Mapping[int, Sequence[Rule]], peers: tuple[SshPeer, ...], view: View) -> Goal:
    """Makes the rules of a confirmed change pending again, where they are still as it wrote them."""
    rules = view.unexpired
    for rule in remembered.get(view.id[1], ()):
        written = replace(rule, pending=None).at(view.now_ns)
        if rules.get(rule.key, Rule(rule.key)) == (written or Rule(rule.key)):
            rules[rule.key] = rule
    return Goal(rules, peers=peers)


def _read_undo(text: Any, name: str) -> Callable[[View], Goal]:
    with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
        stored = json.loads(text)
        if "entries" in stored:
            return format1_jobs.read_change(name, stored)
        egress, ingress = (record.from_document(stored[way], way, "undo") for way in directions(BOTH))
        if egress and ingress:
            remembered: dict[int, list[Rule]] = {}
            for index, rule in egress.entries + ingress.entries:
                remembered.setdefault(index, []).append(rule)
            return functools.partial(_pending_again, remembered, egress.spared)
    raise about("undo", " is not what the step `verify` returned. Give that text unchanged.", text)


def verify(transaction: Transaction, given: Mapping[str, Any]) -> Json:
    """Restarts the countdown. `undo` lets the caller take the change back even after it is confirmed."""
    name = given["name"]
    _begin_intact(transaction, name)
    deadline_ns = clock.now_ns() + given["within"]
    transaction.commit(lambda view: Goal(goals.rescheduled(view.unexpired, name, deadline_ns)))
    return {"changed": False, "undo": _undo_text(transaction.views, name)}


def confirm(transaction: Transaction, given: Mapping[str, Any]) -> Json:
    found = _begin_intact(transaction, given["name"])
    changes, interfaces = {(one.name, one.deadline_ns) for one in found}, [view.id for view in transaction.views]
    is_atomic = transaction.check_mode or len(found) == 1
    with contextlib.nullcontext() if is_atomic else timers.confirming(transaction.handlers, interfaces, found[0]):
        transaction.commit(lambda view: Goal(goals.confirmed(view.unexpired, changes)))
    return {"changed": False}


def revert(transaction: Transaction, given: Mapping[str, Any]) -> Json:
    name = given["name"]
    pending = _read_undo(given["undo"], name) if "undo" in given else functools.partial(_pending_again, {}, ())

    def reverted(view: View) -> Goal:
        goal = pending(view)
        return goal._replace(rules=goals.unexpired(goals.rescheduled(goal.rules, name, view.now_ns), view.now_ns))

    def is_touched(view: View) -> bool:
        """A writer that was killed before its record has left the rules as they were, and objects beside them."""
        is_half_built = view.altered and all(
            one.scenario or one == view.rules[key] for key, one in view.in_force.items()
        )
        return is_half_built or reverted(view).rules != view.unexpired

    views = transaction.begin([view.id for view in look_at_all(transaction.open(None), []) if is_touched(view)])
    lost = [] if transaction.check_mode else transaction.go_back(reverted)
    if lost:
        raise PartlyAppliedError(f"The change has ended, but an earlier rule could not be put back. {lost[0]}")
    return {"changed": bool(views)}


STEPS = {change.APPLY: apply, change.VERIFY: verify, change.CONFIRM: confirm, change.REVERT: revert}
