"""From kernel objects and their record to the rules that they carry out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from .._model.rule import EGRESS, INGRESS, Rule, RuleKey, SshPeer
from .._netlink.links import Link
from .._store import handles, record
from .._store.record import Stored
from .._tc import drop_class, stack
from .._tc.objects import BLACKHOLE, BROKEN, REDIRECT, Branch, Rate, Stack, State, Tree

# The deadline of a scenario whose class someone has taken apart: it has ended.
BROKEN_NS = 1


class HeldRule(NamedTuple):
    """A rule as packets get it, with the minor number of its class, and those of its drop class if it has one."""

    rule: Rule
    minor: int
    branch: Branch
    drop_minor: int = 0
    blackhole: Stack = ()

    @property
    def counters(self) -> dict[str, int]:
        """The counters of the top of its stack, which counts the drops below it too."""
        tops = [*self.branch.stack[:1], *self.blackhole[:1]]
        return {**(tops[0].counters if tops else {}), "dropped": sum(top.counters["dropped"] for top in tops)}


class Reading(NamedTuple):
    """One direction of one interface, with its rules in the order in which they win.

    `rules` are as they were recorded, and `held` has those that are in force, as packets get them. The two differ
    only in the present step of a scenario, or if the objects are `altered`: not exactly what the rules need.
    """

    rules: Mapping[RuleKey, Rule] = {}
    held: Mapping[RuleKey, HeldRule] = {}
    altered: bool = False
    stored: Stored | None = None

    @property
    def spared(self) -> tuple[SshPeer, ...]:
        return self.stored.record.spared if self.stored else ()


def _with_stack(rule: Rule, branch: Branch, frame_bytes: int) -> tuple[Rule, bool]:
    """Returns the rule as this branch carries it out, and whether that is exactly as recorded."""
    if rule.scenario:
        is_exact = branch.rate.ours and tuple(qdisc.kind for qdisc in branch.stack) == rule.scenario.shape
        rule = rule if is_exact else replace(rule, deadline_ns=BROKEN_NS)
        is_exact = is_exact and stack.with_duplication_of(rule, branch) == branch
    else:
        needed = stack.for_rule(rule, frame_bytes)[1]
        is_exact = branch.rate == Rate() and len(needed) == len(branch.stack)
        is_exact = is_exact and all(qdisc.satisfies(settings) for qdisc, settings in zip(branch.stack, needed))
        if is_exact:
            return rule, True
    found = stack.impairment_of([qdisc.settings for qdisc in branch.stack], frame_bytes, rule, branch.rate)
    return replace(rule, impairment=stack.with_drop_of(rule.impairment, found)), is_exact


def _held(rule: Rule, entry: int, tree: Tree, link: Link) -> tuple[HeldRule, bool]:
    branch = tree.branches.get(entry, Branch())
    if entry not in handles.DROP_CLASSES or not tree.root:
        found, is_exact = _with_stack(rule, branch, link.frame_bytes)
        return HeldRule(found, entry, branch), is_exact
    filters, blackhole_minor = branch.filters, handles.blackhole_class(entry)
    minor, blackhole = drop_class.exit_of(filters) & 0xFFFF, tree.branches.get(blackhole_minor, Branch()).stack
    found, is_exact = _with_stack(rule, tree.branches.get(minor, Branch()), link.frame_bytes)
    drop = None
    if [qdisc.kind for qdisc in blackhole] == [BLACKHOLE]:
        drop = drop_class.in_force(rule, filters, link.ethernet, tree.root.handle | blackhole_minor) or None
    is_exact = (
        is_exact and drop == rule.impairment.drop and len(filters) == len(drop_class.filters_for(rule, True, 0, 0))
    )
    found = replace(found, impairment=replace(found.impairment, drop=drop))
    return HeldRule(found, minor, tree.branches.get(minor, Branch()), entry if filters else 0, blackhole), is_exact


def _read_tree(tree: Tree, stored: Stored | None, link: Link) -> Reading:
    if not stored:
        return Reading(altered=bool(tree.root))
    rules, held, used = {}, {}, set()
    altered = stored.programs != tree.record or stored.record.classifier_crc != record.checksum(tree.classifier)
    for entry, rule in sorted(stored.record.entries, key=lambda item: item[1].rank()):
        if entry == record.NO_CLASS:
            rules[rule.key] = rule
            continue
        found, is_exact = _held(rule, entry, tree, link)
        altered |= not (is_exact and found.rule.is_active)
        used |= {found.minor, *((entry, handles.blackhole_class(entry)) if found.drop_minor else ())}
        if found.rule.is_active:
            held[rule.key] = found
            rules[rule.key] = rule if is_exact else replace(rule, deadline_ns=found.rule.deadline_ns)
        elif rule.pending:
            rules[rule.key] = Rule(rule.key, pending=rule.pending)
    return Reading(rules, held, altered or used != tree.branches.keys(), stored)


def read_state(state: State, records: Mapping[str, Stored | None]) -> dict[str, Reading]:
    """Reads both directions. Rules on an ifb that packets do not reach are not in force."""
    if state.hook == REDIRECT and state.ifb and state.ifb.up and state.ingress.root:
        ingress = _read_tree(state.ingress, records[INGRESS], state.link)
    else:
        stranded = state.hook in (REDIRECT, BROKEN) or (state.hook and not state.egress.root)
        ingress = Reading(altered=bool(state.ifb or stranded))
    return {EGRESS: _read_tree(state.egress, records[EGRESS], state.link), INGRESS: ingress}
