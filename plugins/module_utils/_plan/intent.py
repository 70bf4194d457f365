"""From the rules held and a request to the rules wanted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._model import options
from .._model.errors import InputError
from .._model.impairment import NO_IMPAIRMENT
from .._model.request import MERGED, OVERRIDDEN, ClearRequest, Edit
from .._model.rule import EGRESS, IMPAIR, INGRESS, MAX_MATCH_ITEMS, MAX_RULES, Place, Rule
from .marks import DEADLINE_STEP_NS

Rules = Mapping[Place, Rule]


def unexpired(rules: Rules, now_ns: int) -> dict[Place, Rule]:
    return {place: left for place, rule in rules.items() if (left := rule.at(now_ns))}


def resting(rules: Rules, now_ns: int) -> dict[Place, Rule]:
    """With each scenario replaced by the rule that its place goes back to."""
    return unexpired({place: rule.resting for place, rule in rules.items() if rule.resting}, now_ns)


def _edited(base: Rule, edit: Edit, now_ns: int) -> Rule:
    settings = dict(edit.settings)
    if "expire" in settings:
        lasts_ns = settings.pop("expire")
        settings["deadline_ns"] = lasts_ns and (now_ns + lasts_ns) // DEADLINE_STEP_NS * DEADLINE_STEP_NS
    given = options.combine(options.in_use(base.impairment), edit.given)
    rule = replace(base, impairment=options.build(edit.prefix, given, edit.stated), **settings)
    if rule.management == IMPAIR and rule.deadline_ns is None and rule.impairment != NO_IMPAIRMENT:
        raise InputError(
            f"{edit.prefix}management: 'impair' can lock you out, so the rule must end by itself. "
            "Add `expire`, such as `expire: 5m`."
        )
    return rule


def asked(held: Rules, edits: Sequence[Edit], state: str, now_ns: int, interface: str) -> dict[Place, Rule]:
    """What each named place is to become. A rule with no impairment is to go."""
    rules: dict[Place, Rule] = {}
    prefixes: dict[Place, str] = {}
    bases = resting(held, now_ns) if state == MERGED else {}
    for edit in edits:
        rule = _edited(bases.get(edit.place) or Rule(edit.place, NO_IMPAIRMENT), edit, now_ns)
        first = prefixes.setdefault(edit.place, edit.prefix)
        if rules.setdefault(edit.place, rule) != rule:
            raise InputError(
                f"{first.rstrip('.')} and {edit.prefix.rstrip('.')} are different rules for one place on {interface}. "
                "Join them, or give them different matches or layers."
            )
    return rules


def _check_size(rules: Sequence[Rule], where: str) -> None:
    items = sum(match.size for rule in rules for match in (rule.place.match, *rule.exclude))
    for count, most, what in ((len(rules), MAX_RULES, "rules"), (items, MAX_MATCH_ITEMS, "addresses and ports")):
        if count > most:
            raise InputError(f"{where} would hold {count} {what}. The limit is {most}: join or remove some.")


def overrides(state: str, layer: str | None, place: Place) -> bool:
    return state == OVERRIDDEN and layer in (None, place.layer)


def after_impair(held: Rules, named: Rules, state: str, layer: str | None, interface: str) -> dict[Place, Rule]:
    kept = {place: rule for place, rule in held.items() if not overrides(state, layer, place)}
    rules = {place: rule for place, rule in {**kept, **named}.items() if not rule.is_empty}
    for direction in (EGRESS, INGRESS):
        _check_size([rule for rule in rules.values() if rule.place.direction == direction], f"{interface} {direction}")
    return rules


def clears(request: ClearRequest, place: Place, held: Rules) -> bool:
    """An ingress rule whose mirror image is on egress is half of a pair, which only the egress match names."""
    aimed = place.direction in request.matches and request.matches[place.direction] in (None, place.match)
    if place.direction == INGRESS and place.match == request.unswapped:
        aimed = aimed or Place(EGRESS, place.match.swapped(), place.layer) not in held
    return aimed and request.layer in (None, place.layer)


def after_clear(held: Rules, request: ClearRequest) -> dict[Place, Rule]:
    return {place: rule for place, rule in held.items() if not clears(request, place, held)}


def without_restarts(wanted: Rules, held: Rules) -> dict[Place, Rule]:
    """The wanted rules with their old deadlines, since a restarted countdown is no change."""
    running = {place: rule.deadline_ns for place, rule in held.items() if rule.deadline_ns is not None}
    return {
        place: replace(rule, deadline_ns=running[place]) if rule.deadline_ns is not None and place in running else rule
        for place, rule in wanted.items()
    }
