"""Goals, which are what an operation hands to a transaction, and the rules that a request leads to."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._model import options
from .._model.errors import InputError, about
from .._model.impairment import Impairment
from .._model.request import MERGED, OVERRIDDEN, ClearRequest, Edit
from .._model.rule import EGRESS, IMPAIR, INGRESS, MAX_MATCH_ITEMS, MAX_RULES, Pending, Rule, RuleKey, SshPeer

Rules = Mapping[RuleKey, Rule]


class Goal(NamedTuple):
    """All the `rules` that an interface is to hold.

    Those that the caller has `asked` for are guarded, take what they need from the host, and are reported. `steps` has
    the impairments that a scenario will go through, each with the path of its options. `force` allows a foreign root
    qdisc to be destroyed, and `take_root` gives it up even if no rule needs its place. Sparing rules leave the `peers`
    alone, and with `keeps_peers` also those that they spared before.
    """

    rules: Rules
    asked: Rules = {}  # noqa: RUF012
    steps: Mapping[RuleKey, Mapping[Impairment, str]] = {}
    force: bool = False
    take_root: bool = False
    peers: tuple[SshPeer, ...] = ()
    keeps_peers: bool = True


def first_deadline_ns(rules: Iterable[Rule]) -> int | None:
    return min(filter(None, (rule.next_deadline_ns for rule in rules)), default=None)


def unexpired(rules: Rules, now_ns: int) -> dict[RuleKey, Rule]:
    return {key: left for key, rule in rules.items() if (left := rule.at(now_ns))}


def beneath(rules: Rules, now_ns: int) -> dict[RuleKey, Rule]:
    """Returns the rules as they would be without their scenarios."""
    under = ((key, rule.earlier if rule.scenario else rule) for key, rule in unexpired(rules, now_ns).items())
    return unexpired({key: rule for key, rule in under if rule}, now_ns)


def baselines(rules: Rules, now_ns: int) -> dict[RuleKey, Rule]:
    """Returns the rules that a caller could set again."""
    found = ((key, rule) for key, rule in beneath(rules, now_ns).items() if rule.is_active)
    return {key: replace(rule, pending=None) if rule.pending else rule for key, rule in found}


def _edited(base: Rule, edit: Edit, now_ns: int) -> Rule:
    settings = dict(edit.settings)
    if "expire" in settings:
        lasts_ns = settings.pop("expire")
        settings["deadline_ns"] = lasts_ns and now_ns + lasts_ns
    given = options.combine(options.in_use(base.impairment), edit.given) if base.is_active else edit.given
    rule = replace(base, impairment=options.build(edit.prefix, given, edit.stated), **settings)
    if rule.management == IMPAIR and rule.deadline_ns is None and rule.is_active:
        problem = ": 'impair' can lock you out, so the rule must end by itself. Add `expire`, such as `expire: 5m`."
        raise about(f"{edit.prefix}management", problem, IMPAIR)
    return rule


def asked(held: Rules, edits: Sequence[Edit], state: str, now_ns: int, interface: str) -> dict[RuleKey, Rule]:
    """Returns what each named rule is to become. One with no impairment is to go."""
    rules: dict[RuleKey, Rule] = {}
    prefixes: dict[RuleKey, str] = {}
    bases = baselines(held, now_ns) if state == MERGED else {}
    for edit in edits:
        rule = _edited(bases.get(edit.key) or Rule(edit.key), edit, now_ns)
        first, second = prefixes.setdefault(edit.key, edit.prefix).rstrip("."), edit.prefix.rstrip(".")
        if rules.setdefault(edit.key, rule) != rule:
            raise InputError(
                f"{first} and {second} are different rules for the same packets on {interface}. "
                "Join them, or give them different matches or layers.",
                second,
            )
    return rules


def _check_size(rules: Sequence[Rule], where: str) -> None:
    items = sum(match.size for rule in rules for match in (rule.key.match, *rule.exclude))
    limits = ((len(rules), MAX_RULES, "rules", "rules"), (items, MAX_MATCH_ITEMS, "addresses and ports", "match"))
    for count, most, what, option in limits:
        if count > most:
            message = f"{where} would hold {count} {what}. The limit is {most}: join or remove some."
            raise InputError(message, option, count)


def after_impair(held: Rules, named: Rules, state: str, layer: str | None, interface: str) -> dict[RuleKey, Rule]:
    kept = {key: rule for key, rule in held.items() if state != OVERRIDDEN or layer not in (None, key.layer)}
    rules = {key: rule for key, rule in {**kept, **named}.items() if rule.is_active or key not in named}
    for direction in (EGRESS, INGRESS):
        active = [rule for key, rule in rules.items() if key.direction == direction and rule.is_active]
        _check_size(active, f"{interface} {direction}")
    return rules


def clears(request: ClearRequest, key: RuleKey, held: Rules) -> bool:
    """Whether a clear names this rule. Of a pair that was set with `both`, only the egress match names the two."""
    aimed = key.direction in request.matches and request.matches[key.direction] in (None, key.match)
    if key.direction == INGRESS and key.match == request.unswapped:
        aimed = aimed or RuleKey(EGRESS, key.match.swapped(), key.layer) not in held
    return aimed and request.layer in (None, key.layer)


def after_clear(held: Rules, request: ClearRequest) -> dict[RuleKey, Rule]:
    return {key: rule for key, rule in held.items() if not clears(request, key, held)}


def differing(held: Rules, wanted: Rules) -> list[RuleKey]:
    return [key for key in {**held, **wanted} if held.get(key) != wanted.get(key)]


def unconfirmed(held: Rules, wanted: Rules, pending: Pending, now_ns: int) -> dict[RuleKey, Rule]:
    """Returns the wanted rules, with each one that differs set to go back. A removed one stays, with no impairment."""
    earlier, changed = baselines(held, now_ns), {key: wanted.get(key) or Rule(key) for key in differing(held, wanted)}
    return {
        **wanted,
        **{key: replace(changed[key], pending=pending._replace(earlier=earlier.get(key))) for key in changed},
    }


def of_change(rules: Rules, name: str | None = None) -> dict[RuleKey, Pending]:
    """Finds the rules of one unconfirmed change or of all, overdue or not."""
    return {key: rule.pending for key, rule in rules.items() if rule.pending and name in (None, rule.pending.name)}


def rescheduled(rules: Rules, name: str, deadline_ns: int) -> dict[RuleKey, Rule]:
    moved = {key: pending._replace(deadline_ns=deadline_ns) for key, pending in of_change(rules, name).items()}
    return {**rules, **{key: replace(rules[key], pending=pending) for key, pending in moved.items()}}


def confirmed(rules: Rules, changes: Container[tuple[str, int]]) -> dict[RuleKey, Rule]:
    """Keeps the changes that have these names and deadlines."""
    keys = {key for key, pending in of_change(rules).items() if (pending.name, pending.deadline_ns) in changes}
    kept = {key: replace(rule, pending=None) if key in keys else rule for key, rule in rules.items()}
    return {key: rule for key, rule in kept.items() if rule.is_active or key not in keys}


def outward(rules: Rules) -> dict[RuleKey, Rule]:
    """Returns the rules as far as a difference is a change to users. A restarted countdown is none."""
    return {key: replace(rule, deadline_ns=rule.deadline_ns and 1, pending=None) for key, rule in rules.items()}
