"""From the rules that a caller has asked for to rules that this host can hold, and how the two differ."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from .._model.controller import Controller
from .._model.errors import InputError
from .._model.impairment import Impairment
from .._model.rule import SPARE, Rule, RuleKey
from .._netlink.links import Link
from .._plan import divergences
from .._plan.divergences import Divergence
from .._plan.goals import Goal
from .._tc import sizing, stack
from .._tc.objects import SEED
from . import guards, probe, resources
from .management import ManagementPath
from .views import Change, View


class Preparation:
    """Prepares the goals of one transaction. What that needs from the host is looked up at most once."""

    def __init__(self, controller: Controller) -> None:
        self.management_path = functools.cache(functools.partial(ManagementPath, controller=controller))
        self._gatherer = resources.Gatherer()
        self._ignores_seeds = functools.cache(lambda: probe.lacks(SEED))
        self._of_steps: dict[tuple[str, int], list[Divergence]] = {}

    def _as_netem_has_it(self, impairment: Impairment) -> Impairment:
        ignored = impairment.seed is not None and stack.needs_netem(impairment) and self._ignores_seeds()
        return replace(impairment, seed=None) if ignored else impairment

    def _possible(self, rule: Rule, steps: Mapping[Impairment, str], held: Rule | None, view: View) -> Rule:
        """Returns a rule as the kernel will hold it, with its resources. `drop` keeps a seed that netem ignores."""
        link = view.state.link
        for impairment, prefix in {**steps, rule.impairment: steps.get(rule.impairment, "")}.items():
            try:
                divergences.check_possible(impairment, link)
                self._gatherer.check_table(impairment, held)
            except InputError as error:
                raise error.under(prefix) from None
        rule = self._gatherer.gathered(rule, steps, held, link, view.now_ns)
        impairment = rule.impairment if rule.impairment.drop else self._as_netem_has_it(rule.impairment)
        if not rule.scenario:
            impairment = stack.as_held(impairment, link.frame_bytes, rule.resources.tables)
        return rule if impairment == rule.impairment else replace(rule, impairment=impairment)

    def prepared(self, view: View, goal: Goal) -> Goal:
        """Completes a goal, and refuses one that would cut the management path."""
        held, link = view.unexpired, view.state.link
        active = {key: rule for key, rule in goal.asked.items() if rule.is_active}
        rules = {key: self._gatherer.completed(rule, link) for key, rule in goal.rules.items() if key not in active}
        for key, rule in active.items():
            is_playing = rule.scenario and key in held and held[key].scenario == rule.scenario
            rules[key] = rule if is_playing else self._possible(rule, goal.steps.get(key, {}), held.get(key), view)
        new = [rules[key] for key in active if key not in held or rules[key] != replace(held[key], pending=None)]
        if new:
            guards.check_management(view, new, self.management_path(view.session))
        spares = any(rule.management == SPARE for rule in active.values())
        return goal._replace(
            rules=rules, peers=tuple(self.management_path(view.session).peers) if spares else goal.peers
        )

    @staticmethod
    def hard_steps(changes: Sequence[Change]) -> Iterator[Change]:
        """Yields, as first steps, those steps of scenarios that a kernel can refuse although it has every qdisc."""
        for change in changes:
            for key, steps in change.goal.steps.items():
                for step in {
                    (one.drop, bool(one.duplicate)): one for one in steps if one.drop or one.duplicate
                }.values():
                    rules = {**change.goal.rules, key: replace(change.goal.rules[key], impairment=step)}
                    yield Change(change.before, change.goal._replace(rules=rules))

    @staticmethod
    def with_windows_from(now_ns: int, changes: Sequence[Change]) -> list[Change]:
        """Starts the new windows of `drop` again, all together, so that the guards have taken none of their time."""

        def restarted(change: Change) -> Change:
            new = {
                key: replace(rule, resources=rule.resources._replace(window_origin_ns=now_ns))
                for key, rule in change.goal.rules.items()
                if rule.resources.window_origin_ns == change.before.now_ns
            }
            return Change(change.before, change.goal._replace(rules={**change.goal.rules, **new})) if new else change

        return list(map(restarted, changes))

    def _foreseen(self, rule: Rule, steps: Mapping[Impairment, str], link: Link) -> list[Divergence]:
        """Finds the first step in which each option will differ."""
        found: dict[str, Divergence] = {}
        for step, prefix in steps.items():
            rate_bps = 8 * sizing.bytes_per_second(step.rate_bps)
            held = replace(self._as_netem_has_it(step), rate_bps=rate_bps, delay_correlation=0.0)
            for one in divergences.divergences(step, held, stack.table_of(step, rule.resources.tables), link):
                found.setdefault(one.field, one._replace(field=prefix + one.field))
        return list(found.values())

    def divergences(self, change: Change, after: View) -> dict[RuleKey, Sequence[Divergence]]:
        """Compares each rule that was asked for with what the interface holds afterwards."""
        found: dict[RuleKey, Sequence[Divergence]] = dict.fromkeys(change.goal.asked, ())
        link = after.state.link
        for key in found.keys() & after.held.keys():
            asked, rule = change.goal.asked[key].impairment, after.held[key].rule
            if rule.scenario:
                alike = rule.scenario.digest, link.frame_bytes
                if alike not in self._of_steps:
                    self._of_steps[alike] = self._foreseen(rule, change.goal.steps[key], link)
                found[key] = self._of_steps[alike]
            else:
                table = stack.table_of(rule.impairment, rule.resources.tables)
                found[key] = divergences.divergences(asked, self._as_netem_has_it(rule.impairment), table, link)
        return found
