"""Setting rules."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from .._model.controller import Controller
from .._model.divergence import Divergence
from .._model.errors import InputError
from .._model.impairment import NO_IMPAIRMENT, UNIFORM, Impairment
from .._model.request import Edit, ImpairRequest
from .._model.rule import INGRESS, SPARE, Place, Rule
from .._plan import features, intent, shortfalls
from .._plan.layout import Goal
from .._plan.objects import Netem
from .._plan.reading import HeldRule
from . import guards, outcome
from .changes import Change
from .management import ManagementPath
from .report import Json
from .sessions import Session, Sessions, indexes_of
from .views import Key, View, by_session, look_at

if TYPE_CHECKING:
    from .._model.tables import Table


def edits_by_interface(sessions: Sessions, request: ImpairRequest) -> dict[Key, list[Edit]]:
    patterns: dict[Session, dict[str, None]] = {}
    for target, _edits in request.entries:
        patterns.setdefault(sessions.open(target.netns), {}).update(dict.fromkeys(target.patterns or ()))
    found = {session: session.require(named) for session, named in patterns.items()}
    grouped: dict[Key, list[Edit]] = {}
    for target, edits in request.entries:
        session = sessions.open(target.netns)
        for index in indexes_of(found[session][pattern] for pattern in target.patterns or ()):
            grouped.setdefault((session, index), []).extend(edits)
    if any(edit.profile for _target, edits in request.entries for edit in edits):
        from .profiled import resolve

        named = {
            (session, link.index): link for session in found for links in found[session].values() for link in links
        }
        return resolve(grouped, named)
    return grouped


def _load_table(name: str) -> Table:
    from .._kernel import table_files

    return table_files.by_name(name)


def _ignores_seeds() -> bool:
    from .._kernel import probe

    return features.SEED in (probe.refusals({features.SEED}) or {})


class Task:
    """One call's decisions. What they need from the host is looked up at most once."""

    def __init__(self, request: ImpairRequest, check_mode: bool, path: Callable[[Session], ManagementPath]) -> None:
        self._request = request
        self._check_mode = check_mode
        self._path = functools.cache(path)
        self._tables = functools.cache(_load_table)
        self._ignores_seeds = functools.cache(_ignores_seeds)
        self._asked: dict[Key, dict[Place, Rule]] = {}

    def _table(self, view: View, rule: Rule) -> Table | None:
        """None also for a table that the kernel still holds for this rule, although its file is gone."""
        name, held = rule.impairment.distribution, view.held.get(rule.place)
        try:
            return None if name == UNIFORM else self._tables(name)
        except InputError:
            if held and held.rule.impairment.distribution == name:
                return None
            raise

    def _table_ids(self, view: View, rules: Sequence[Rule]) -> Iterator[tuple[Place, int]]:
        for rule in rules:
            table = self._table(view, rule)
            if table or rule.impairment.distribution == UNIFORM:
                yield rule.place, table.id if table else 0

    def _foreseen(self, rule: Rule) -> Rule:
        """A real run learns from the read-back whether the kernel takes a seed. A rule with `drop` keeps it."""
        impairment = rule.impairment
        if self._check_mode and impairment.seed is not None and not impairment.drop and self._ignores_seeds():
            return replace(rule, impairment=replace(impairment, seed=None))
        return rule

    def _as_netem_has_it(self, held: HeldRule) -> Impairment:
        """Without a seed that only `drop` uses, while the rule's netem ignores it."""
        impairment = held.rule.impairment
        netems = [qdisc.settings for qdisc in held.stack if isinstance(qdisc.settings, Netem)]
        if not netems or impairment.seed is None or not impairment.drop:
            return impairment
        ignored = self._ignores_seeds() if self._check_mode else not netems[0].takes_seed
        return replace(impairment, seed=None) if ignored else impairment

    def change(self, view: View, edits: Sequence[Edit]) -> Change:
        request, held = self._request, view.unexpired
        asked = self._asked[view.key] = intent.asked(held, edits, request.state, view.now_ns, view.name)
        foreseen = {place: self._foreseen(rule) for place, rule in asked.items()}
        wanted = intent.after_impair(held, foreseen, request.state, request.layer, view.name)
        active = [rule for rule in asked.values() if rule.impairment != NO_IMPAIRMENT]
        for impairment in {rule.impairment for rule in active}:
            shortfalls.check_possible(impairment, view.state.link)
        new = [rule for rule in active if rule != held.get(rule.place)]
        if new:
            guards.check_management(view, new, self._path(view.session))
        spares = any(rule.management == SPARE for rule in active)
        peers = tuple(self._path(view.session).peers) if spares else ()
        change = Change(view, Goal(wanted, dict(self._table_ids(view, active)), peers))
        if not request.force:
            guards.check_ownership(change)
        return change

    def judge(self, after: View) -> Mapping[Place, Sequence[Divergence]]:
        def divergences(rule: Rule) -> list[Divergence]:
            held = after.held.get(rule.place)
            if not held:
                return []
            table = self._table(after, rule)
            return shortfalls.divergences(rule.impairment, self._as_netem_has_it(held), table, after.state.link)

        return {place: divergences(rule) for place, rule in self._asked[after.key].items()}

    def decides(self, key: Key, place: Place) -> bool:
        request = self._request
        return key in self._asked and (
            place in self._asked[key] or intent.overrides(request.state, request.layer, place)
        )

    def warnings(self, changes: Sequence[Change]) -> Iterator[str]:
        yield from self._request.warnings
        for view in (change.before for change in changes if change.wanted.helper):
            if view.state.others_on_ingress and any(place.direction == INGRESS for place in self._asked[view.key]):
                yield guards.others_run_first(view)


def impair(request: ImpairRequest, check_mode: bool, controller: Controller) -> Json:
    with Sessions() as sessions:
        edits = edits_by_interface(sessions, request)
        sessions.lock(by_session(edits))
        views = look_at(edits)
        with outcome.telling_before(views.values()):
            guards.check_present(views, edits)
            task = Task(request, check_mode, functools.partial(ManagementPath, controller=controller))
            changes = [task.change(views[key], edits[key]) for key in edits]
            result = outcome.conclude(changes, task.judge, check_mode, task.warnings(changes))
        if not check_mode:
            outcome.overtake(sessions.open(None), task.decides)
        return result
