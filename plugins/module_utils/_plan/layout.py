"""From rules to the kernel objects that carry them out."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from .._model.errors import InputError
from .._model.impairment import NO_IMPAIRMENT
from .._model.rule import EGRESS, INGRESS, SPARE, Place, Rule, Scenario, SshPeer
from . import handles, marks, stack
from .objects import HTB, IDLE, REDIRECT, Fifo, Link, Netem, Qdisc, State, Tbf, Tree
from .reading import Reading

if TYPE_CHECKING:
    from .gates import Gate
    from .rigs import Rig


@dataclass(frozen=True)
class Goal:
    """The rules that an interface is to hold.

    `table_ids` has the tables of the rules that are being set; the others keep theirs. `peers` join those
    already spared. `take_root` gives up a foreign root qdisc even if no rule needs its place.
    """

    rules: Mapping[Place, Rule]
    table_ids: Mapping[Place, int]
    peers: tuple[SshPeer, ...] = ()
    take_root: bool = False


def _is_plain(rule: Rule) -> bool:
    """Whether a mark can say all that there is to say about the rule."""
    more = rule.exclude or rule.priority or rule.management == SPARE or rule.impairment.drop or rule.scenario
    return rule.place == Place(rule.place.direction) and not more


def _table_id(rule: Rule, goal: Goal, reading: Reading) -> int:
    return goal.table_ids[rule.place] if rule.place in goal.table_ids else reading.rules[rule.place].table_id


def _settings(rule: Rule, goal: Goal, reading: Reading, link: Link, label: int) -> tuple[Tbf | Netem | Fifo, ...]:
    return stack.settings_for(rule.impairment, link.frame_bytes, _table_id(rule, goal, reading), label)


def _stack(settings: Sequence[Tbf | Netem | Fifo], slot: int, root: int) -> tuple[Qdisc, ...]:
    qdiscs: list[Qdisc] = []
    parent = root | slot if slot else handles.ROOT_PARENT
    for item in settings:
        kind = stack.kind_of(item)
        under_netem = any(isinstance(above.settings, Netem) for above in qdiscs)
        handle = root if parent == handles.ROOT_PARENT else handles.child_handle(kind, slot, under_netem)
        qdiscs.append(Qdisc(kind, handle, parent, item))
        parent = handle | 1
    return tuple(qdiscs)


def _root_handle(kind: str, held: Tree, zero_txqueuelen: bool) -> int:
    return held.root.handle if held.root and held.root.kind == kind else handles.root_handle(kind, zero_txqueuelen)


def _with_filters(tree: Tree, rules: Mapping[int, Rule], goal: Goal, held: Tree, reading: Reading, link: Link) -> Tree:
    """Filters that already say the right thing are kept as they are, whichever release generated them."""
    from . import record

    spares = any(kept and kept.management == SPARE for rule in rules.values() for kept in (rule, rule.resting))
    spared = tuple(sorted({*reading.spared, *goal.peers})) if spares else ()
    bare = {slot: replace(rule, impairment=NO_IMPAIRMENT) for slot, rule in rules.items()}

    def steering(found: Mapping[int, Rule]) -> dict[int, Rule]:
        return {slot: replace(rule, deadline_ns=None) for slot, rule in found.items()}

    old, classifier = reading.record, held.classifier
    intact = old and old.classifier_crc == record.checksum(classifier)
    if not (old and intact and (steering(old.rules), old.spared) == (steering(bare), spared)):
        from .classifier import compile_rules

        steered = {slot: rule for slot, rule in bare.items() if not (rule.scenario and rule.scenario.idle)}
        classifier = (
            compile_rules(steered, spared, tree.splitter.handle if tree.splitter else 0, link) if steered else ()
        )
    new = record.Record(bare, spared, record.checksum(classifier))
    return replace(tree, classifier=classifier, record=reading.record_programs if new == old else record.encode(new))


def _take(free: Iterator[int], link: Link) -> int:
    minor = next(free, 0)
    if not minor:
        raise InputError(f"{link.name} has no free class: runs that were killed left theirs. Use chaos_clear.")
    return minor


def _gates(
    by_slot: Mapping[int, Rule], held: Tree, reading: Reading, link: Link, root: int
) -> tuple[dict[int, Gate], dict[int, Rule]]:
    """The gates of the rules with `drop`, and all rules by the class that packets enter: the gate, or else the slot."""
    free = (minor for minor in handles.GATES if minor not in held.gates)
    gates, by_entry = {}, {}
    for slot, rule in by_slot.items():
        entry = slot
        if rule.impairment.drop:
            from .gates import gate_for

            old = reading.rules.get(rule.place)
            entry = old.gate if old and old.gate else _take(free, link)
            gates[entry] = gate_for(rule.impairment, root | entry, slot)
        by_entry[entry] = rule
    return gates, by_entry


def _rig(
    rule: Rule, scenario: Scenario, goal: Goal, held: Tree, reading: Reading, link: Link, root: int, free: Iterator[int]
) -> tuple[int, Rig]:
    """Only its player changes the rig of a scenario that is already there."""
    from . import rigs

    old = reading.rules.get(rule.place)
    rig = old and rigs.held_in(held, old.slot, scenario)
    if old and rig:
        return old.slot, rig
    slot = next(free, 0)
    if not slot:
        raise InputError(f"{link.name} has room for {len(handles.RIG_SLOTS)} scenarios in a direction. Clear some.")
    return slot, rigs.rig_for(scenario, rule.impairment, root | slot, link.frame_bytes, _table_id(rule, goal, reading))


def _split(rules: Sequence[Rule], goal: Goal, held: Tree, reading: Reading, link: Link, root: int) -> Tree:
    """A rule keeps its class while its stack keeps its shape. Otherwise it moves, and the old class drains."""
    free, free_rigs = (
        itertools.filterfalse(held.stacks.__contains__, slots) for slots in (handles.RULE_SLOTS, handles.RIG_SLOTS)
    )
    stacks, shapers, by_slot = {}, {}, {}
    for rule in sorted(rules, key=Rule.rank):
        if rule.scenario:
            slot, rig = _rig(rule, rule.scenario, goal, held, reading, link, root, free_rigs)
            idle = len(rules) > 1 and rule.impairment == NO_IMPAIRMENT and not rig.shaper.stalled
            shapers[slot], stacks[slot] = rig
            by_slot[slot] = replace(rule, scenario=replace(rule.scenario, idle=idle))
            continue
        settings, old = _settings(rule, goal, reading, link, 0), reading.rules.get(rule.place)
        stays = old and [qdisc.kind for qdisc in old.stack] == [stack.kind_of(item) for item in settings]
        slot = (old.slot if old and stays and not old.rule.scenario else 0) or _take(free, link)
        stacks[slot], by_slot[slot] = _stack(settings, slot, root), rule
    gates, by_entry = _gates(by_slot, held, reading, link, root)
    tree = Tree(stacks, Qdisc(HTB, root, handles.ROOT_PARENT), gates=gates, shapers=shapers)
    return _with_filters(tree, by_entry, goal, held, reading, link)


def _tree(direction: str, goal: Goal, state: State, reading: Reading) -> Tree:
    held = state.egress if direction == EGRESS else state.ingress
    zero_txqueuelen = direction == EGRESS and handles.had_zero_txqueuelen(state)
    rules = [rule for rule in goal.rules.values() if rule.place.direction == direction]
    if not rules:
        return Tree(foreign=held.foreign if direction == EGRESS and not goal.take_root else ())
    if held.splitter or len(rules) > 1 or not _is_plain(rules[0]):
        return _split(rules, goal, held, reading, state.link, _root_handle(HTB, held, zero_txqueuelen))
    settings = _settings(rules[0], goal, reading, state.link, marks.label(rules[0]))
    return Tree({0: _stack(settings, 0, _root_handle(stack.kind_of(settings[0]), held, zero_txqueuelen))})


def arrange(goal: Goal, held: State, readings: Mapping[str, Reading]) -> State:
    egress, ingress = (_tree(direction, goal, held, readings[direction]) for direction in (EGRESS, INGRESS))
    zero_txqueuelen = handles.had_zero_txqueuelen(held)
    wanted = replace(held, egress=egress, ingress=ingress, helper=None, hook=None, traces=0)
    if ingress.root:
        traces = held.traces | (0 if held.clsact else handles.MADE_CLSACT)
        traces |= handles.ZERO_TXQUEUELEN if zero_txqueuelen else 0
        helper = Link(0, handles.helper_name(held.link.index))
        return replace(wanted, helper=helper, clsact=True, hook=REDIRECT, traces=traces)
    ours = bool(held.clsact and held.traces & handles.MADE_CLSACT)
    if egress.root:
        # Removing clsact would flush the egress queue, so it stays for as long as that does.
        return replace(wanted, hook=IDLE, traces=held.traces) if ours else wanted
    link = replace(held.link, txqueuelen=0) if zero_txqueuelen else held.link
    return replace(wanted, link=link, clsact=held.clsact and (held.others_on_clsact or not ours))
