"""From rules to the kernel objects that carry them out.

Each direction has one shape of tree: an htb root with a class for each rule, a classifier that steers packets to them,
and a record. A tree says nothing of the device that it hangs on.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

from .._bpf import classic
from .._model.errors import InputError
from .._model.impairment import NO_IMPAIRMENT
from .._model.rule import EGRESS, EVERYTHING, INGRESS, SPARE, Rule, SshPeer
from .._netlink import tc
from .._netlink.links import Link
from .._store import handles, record
from .._store.record import NO_CLASS, Record
from .._tc import drop_class, stack
from .._tc.htb import Htb
from .._tc.objects import BLACKHOLE, HTB, IDLE, REDIRECT, Branch, Program, Qdisc, State, Tree
from . import classifier
from .goals import Goal
from .readback import BROKEN_NS, HeldRule, Reading


def _take(free: Iterator[int], link: Link) -> int:
    minor = next(free, 0)
    if not minor:
        message = f"{link.name} has no free class: runs that were killed left theirs. Use chaos_clear."
        raise InputError(message, "interface", link.name)
    return minor


def _kept_branch(rule: Rule, old: HeldRule, frame_bytes: int) -> Branch | None:
    """Returns the rule's branch in its present class, unless it has to move to another while that one drains.

    Only its player changes the branch of a scenario. A netem cannot be made to forget a seed.
    """
    if rule.scenario or old.rule.scenario:
        tokens = [one.scenario and one.scenario.token for one in (rule, old.rule)]
        goes_on = tokens[0] == tokens[1] and old.rule.deadline_ns != BROKEN_NS
        return stack.with_duplication_of(rule, old.branch) if goes_on else None
    rate, settings = stack.for_rule(rule, frame_bytes)
    forgets_seed = rule.impairment.seed is None and old.rule.impairment.seed is not None
    if forgets_seed or [qdisc.kind for qdisc in old.branch.stack] != [item.kind for item in settings]:
        return None
    return Branch(
        tuple(Qdisc(one.kind, one.handle, one.parent, new) for one, new in zip(old.branch.stack, settings)), rate
    )


def _new_branch(rule: Rule, classid: int, frame_bytes: int) -> Branch:
    rate, settings = stack.for_rule(rule, frame_bytes)
    qdiscs, parent = [], classid
    for depth, item in enumerate(settings):
        qdiscs.append(Qdisc(item.kind, handles.child_handle(classid & 0xFFFF, depth), parent, item))
        parent = qdiscs[-1].handle | 1
    return Branch(tuple(qdiscs), rate)


def _drop_branches(rule: Rule, root: int, minor: int, exit_minor: int, link: Link) -> dict[int, Branch]:
    below = handles.blackhole_class(minor)
    return {
        minor: Branch(filters=drop_class.filters_for(rule, link.ethernet, root | below, root | exit_minor)),
        below: Branch((Qdisc(BLACKHOLE, handles.blackhole_handle(minor), root | below),), parent=minor),
    }


def _branches(
    rules: Sequence[Rule], held: Tree, reading: Reading, link: Link, root: int
) -> tuple[dict[int, Branch], list[tuple[int, Rule]]]:
    """Returns the classes, and each rule with the one that its packets enter."""
    free, free_for_drop = (
        itertools.filterfalse(held.branches.__contains__, minors)
        for minors in (handles.RULE_CLASSES, handles.DROP_CLASSES)
    )
    branches, entries = {}, []
    for rule in rules:
        minor, old = NO_CLASS, reading.held.get(rule.key)
        if rule.is_active:
            kept = _kept_branch(rule, old, link.frame_bytes) if old and old.minor else None
            minor = old.minor if old and kept else _take(free, link)
            branches[minor] = kept or _new_branch(rule, root | minor, link.frame_bytes)
        if rule.impairment.drop:
            minor, exit_minor = (old and old.drop_minor) or _take(free_for_drop, link), minor
            branches.update(_drop_branches(rule, root, minor, exit_minor, link))
        entries.append((minor, rule))
    return branches, entries


def _steering(entries: Sequence[tuple[int, Rule]]) -> dict[int, Rule]:
    """Returns what the classifier depends on. In a clean step, a scenario hands its packets on to the next rule."""
    active = [(minor, rule) for minor, rule in entries if rule.is_active]
    return {
        minor: Rule(rule.key, NO_IMPAIRMENT, rule.exclude, rule.priority, rule.management)
        for minor, rule in active
        if len(active) == 1 or rule.impairment != NO_IMPAIRMENT or (rule.scenario and rule.scenario.stalled)
    }


def _classifier(new: Record, held: Tree, reading: Reading, root: int, link: Link) -> tuple[Program, ...]:
    """Programs that already say the right thing are kept as they are."""
    steered, old = _steering(new.entries), reading.stored
    if len(steered) == 1 and not new.spared:
        ((minor, rule),) = steered.items()
        if rule.key.match == EVERYTHING and not rule.exclude:
            return (Program(classic.verdict(root | minor)),)
    is_intact = old and not old.is_outdated and old.record.classifier_crc == record.checksum(held.classifier)
    if old and is_intact and (_steering(old.record.entries), old.record.spared) == (steered, new.spared):
        return held.classifier
    return classifier.compile_rules(steered, new.spared, root, link) if steered else ()


def _tree(direction: str, goal: Goal, state: State, reading: Reading) -> Tree:
    held, link = state.tree(direction), state.link
    rules = {key: rule for key, rule in goal.rules.items() if key.direction == direction}
    if not rules:
        # A scenario ends by itself in the midst of traffic, so what it holds is let out before its root goes.
        drains = any(rule.scenario for rule in reading.rules.values())
        return Tree(foreign=held.foreign if direction == EGRESS and not goal.take_root else (), drains=drains)
    spared: tuple[SshPeer, ...] = ()
    if any(one.management == SPARE for rule in rules.values() for one in rule.history()):
        spared = tuple(sorted({*goal.peers, *(reading.spared if goal.keeps_peers else ())}))
    if not reading.altered and (rules, spared) == (reading.rules, reading.spared):
        return held
    root = held.root if held.root and held.root.kind == HTB else None
    root = root or Qdisc(
        HTB, handles.root_handle(direction == EGRESS and handles.had_zero_txqueuelen(state)), tc.ROOT, Htb()
    )
    branches, entries = _branches(sorted(rules.values(), key=Rule.rank), held, reading, link, root.handle)
    new = Record(tuple(entries), spared)
    steering = _classifier(new, held, reading, root.handle, link)
    programs = record.encode(new._replace(classifier_crc=record.checksum(steering)))
    if len(programs) > handles.RANGE_SIZE:
        message = f"The tables and pcap filters on {link.name} are too large for the kernel to keep. Use fewer."
        raise InputError(message, "rules")
    return Tree(root, branches, steering, programs)


def arrange(goal: Goal, held: State, readings: Mapping[str, Reading]) -> State:
    """Lays out an interface. A tree that already carries out its rules stays as it is, in whatever format."""
    egress, ingress = (_tree(direction, goal, held, readings[direction]) for direction in (EGRESS, INGRESS))
    zero_txqueuelen = handles.had_zero_txqueuelen(held)
    wanted = held._replace(egress=egress, ingress=ingress, ifb=None, hook=None, side_effects=0)
    if ingress.root:
        side_effects = held.side_effects | (0 if held.clsact else handles.MADE_CLSACT)
        side_effects |= handles.ZERO_TXQUEUELEN if zero_txqueuelen else 0
        ifb = Link(0, handles.ifb_name(held.link.index))
        return wanted._replace(ifb=ifb, clsact=True, hook=REDIRECT, side_effects=side_effects)
    ours = bool(held.clsact and held.side_effects & handles.MADE_CLSACT)
    if egress.root:
        # Removing clsact would flush the egress queue, so it stays for as long as that does.
        return wanted._replace(hook=IDLE, side_effects=held.side_effects) if ours else wanted
    link = held.link._replace(txqueuelen=0) if zero_txqueuelen else held.link
    return wanted._replace(link=link, clsact=held.clsact and (held.others_on_clsact or not ours))
