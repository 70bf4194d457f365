"""Making a change that goes back by itself unless it is confirmed."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._kernel import clock
from .._model import options, request, units, values
from .._model.controller import Controller
from .._model.errors import ChaosError, InputError, PartlyAppliedError, RefusedError
from .._model.impairment import NO_IMPAIRMENT
from .._model.request import OVERRIDDEN, ImpairRequest, Target
from .._model.rule import DEFAULT_LAYER, Place, Rule
from .._model.values import read
from .._plan.objects import NETEM
from .._run import guards, impairing, outcome, report, unconfirmed
from .._run.changes import Change
from .._run.management import ManagementPath
from .._run.sessions import Session, Sessions
from .._run.unconfirmed import Entry, Pending
from .._run.views import View, by_session, look, look_at
from . import routing

Json = dict[str, Any]

_BRIEF = ("interface", "direction", "layer", "summary", "predicted")


def _lacks_netem() -> bool:
    from .._kernel import probe

    return NETEM in (probe.refusals({NETEM}) or {})


def _cutting(rules: Sequence[Json]) -> list[Json]:
    """Without netem, a rule that only loses everything drops every packet instead."""

    def cuts(rule: Json) -> bool:
        return rule.keys() & options.OPTIONS.keys() == {"loss"} and read("loss", rule["loss"], units.percent) == 100

    if not any(map(cuts, rules)) or not _lacks_netem():
        return list(rules)
    return [{**rule, "loss": None, "drop": {"nth": 1}} if cuts(rule) else rule for rule in rules]


def _routed(session: Session, rules: Sequence[Json], path: ManagementPath, warnings: list[str]) -> Iterator[Json]:
    links = {link.index: link for link in session.interfaces()}
    for rule in rules:
        if "interface" in rule or not isinstance(rule.get("match"), dict) or "dst" not in rule["match"]:
            yield rule
            continue
        request.read_impair({**rule, "interface": "any"})
        destinations = values.items(rule["match"]["dst"])
        found = routing.route(session, destinations, links, path)
        if destinations and not found:
            warnings.append(f"There is no route to {destinations[0]} or the rest of its group, so they get no rule.")
        yield from ({**rule, "interface": name, "match": {**rule["match"], "dst": dst}} for name, dst in found.items())


def _request(session: Session, given: Mapping[str, Any], path: ManagementPath) -> ImpairRequest:
    rules = given.get("rules", [])
    if not isinstance(rules, list) or not all(isinstance(rule, dict) for rule in rules):
        raise InputError("rules is not a list of rules. Put `- ` before each, and write it as for chaos_impair.")
    if any("netns" in rule or "layer" in rule for rule in rules):
        raise InputError("rules: a change is within one layer of the host's own namespace. Remove `netns` and `layer`.")
    task = {"state": given.get("state"), "layer": given.get("layer", DEFAULT_LAYER), "force": True}
    overriding = request.read_impair({**task, "rules": []}).state == OVERRIDDEN
    warnings: list[str] = []
    placed = list(_routed(session, _cutting(rules) if overriding else rules, path, warnings))
    parsed = request.read_impair({**task, "rules": placed})
    views = look(session, [link.index for link in session.interfaces()]) if overriding else []
    holders = tuple(view.name for view in views if any(place.layer == parsed.layer for place in view.held))
    entries = (*parsed.entries, (Target(None, holders), ()))
    return replace(parsed, entries=entries, warnings=(*parsed.warnings, *warnings))


def _check_reversible(changes: Sequence[Change]) -> None:
    for change in changes:
        if change.destroys_foreign:
            raise RefusedError(
                f"{change.before.name} has a root qdisc that someone else installed "
                f"({change.before.state.egress.foreign[0].kind}), which could not be put back. "
                "Remove it with chaos_clear and `remove_foreign: true`."
            )


def _check_alone(name: str, parsed: ImpairRequest, views: Sequence[View], check_mode: bool) -> bool:
    """A change on top of one that may yet go back would differ from host to host.

    Returns whether one is overdue because its runner was killed. Only a real call has that undone first.
    """
    indexes = {view.state.link.index for view in views}
    left_ns = [
        pending.deadline_ns - clock.now_ns()
        for other, pending in unconfirmed.read_all().items()
        if other == name
        or (pending.layer == parsed.layer and (parsed.state == OVERRIDDEN or indexes.intersection(pending.indexes)))
    ]
    if left_ns and (max(left_ns) > 0 or not check_mode):
        raise RefusedError(
            f"An earlier change of layer {parsed.layer} is not confirmed, and goes back within "
            f"{max(0, *left_ns) // units.SECOND + 1}s. Wait for that, or remove the layer's rules."
        )
    return bool(left_ns)


def _entries(change: Change) -> Iterator[tuple[Place, Entry]]:
    view = change.before
    held, resting, spelt = view.unexpired, view.resting, unconfirmed.spelt_rules(view)
    for place in {**held, **change.goal.rules}:
        if held.get(place) != change.goal.rules.get(place):
            rule = resting.get(place)
            undoing = spelt.get(place) or {**report.place_of(view, Rule(place, NO_IMPAIRMENT)), "delay": 0}
            yield place, Entry(view.state.link.index, undoing, rule.deadline_ns if rule else None)


def _as_written(entries: Sequence[tuple[Place, Entry]], after: Sequence[View]) -> Iterator[Entry]:
    held = {view.state.link.index: (view.rules, unconfirmed.spelt_rules(view)) for view in after}
    for place, entry in entries:
        rules, spelt = held.get(entry.ifindex, ({}, {}))
        deadline_ns = rules[place].deadline_ns if place in rules else None
        yield entry._replace(written=unconfirmed.fingerprint(spelt.get(place)), written_deadline_ns=deadline_ns)


def _armed(name: str, pending: Pending, write: Callable[[], Json]) -> Json:
    unconfirmed.put(name, pending)
    try:
        return write()
    except ChaosError as error:
        if not isinstance(error, PartlyAppliedError):
            with contextlib.suppress(ChaosError):
                unconfirmed.drop(name)
        raise


def propose(name: str, within_ns: int, given: Mapping[str, Any], check_mode: bool, controller: Controller) -> Json:
    with Sessions() as sessions:
        session = sessions.open(None)
        path = ManagementPath(session, controller)
        parsed = _request(session, given, path)
        edits = impairing.edits_by_interface(sessions, parsed)
        sessions.lock(by_session(edits))
        views = list(look_at(edits).values())
        guards.check_present(views, edits)
        overdue = _check_alone(name, parsed, views, check_mode)
        task = impairing.Task(parsed, check_mode, lambda _session: path)
        changes = [task.change(view, edits[view.key]) for view in views]
        _check_reversible(changes)
        guards.check_privilege(changes)
        entries = [entry for change in changes for entry in _entries(change)]
        write = functools.partial(outcome.conclude, changes, task.judge, check_mode, task.warnings(changes))
        if check_mode or not entries:
            result = write()
        else:
            peers = [vars(peer) for view in views for reading in view.readings.values() for peer in reading.spared]
            layer = parsed.layer or DEFAULT_LAYER
            pending = Pending(layer, clock.now_ns() + within_ns, [entry for _place, entry in entries], peers)
            result = _armed(name, pending, write)
            unconfirmed.put(name, pending._replace(entries=list(_as_written(entries, list(look_at(edits).values())))))
    return {
        **{key: result[key] for key in ("changed", "divergences", "diff", "warnings")},
        "applied": [{key: state[key] for key in _BRIEF if key in state} for state in result["applied"]],
        "writes": overdue or any(change.steps for change in changes),
        "unconfirmed": bool(entries),
    }
