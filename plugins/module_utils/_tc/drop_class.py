"""A drop class carries out a rule's `drop`. It is an inner htb class, to which the classifier sends the rule's packets.

Each of its filters may send a packet to its one child, whose blackhole qdisc counts the drop and tells the sender that
all went well. The last filter is the exit, which names the class of the rule's stack. So a rule can move to another
class while its drop class stays, and with it the counters inside the filters.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from .._bpf import classic, drops
from .._model.drop import EBPF_MODES, FILTER, FLOW, NTH, QUOTA, WINDOW, Drop
from .._model.rule import Rule
from . import cls_bpf
from .objects import Program

# The filters of pcap expressions are in a priority range, which lies between the modes and the exit.
_EXIT_PRIORITY = 0xFFF0


def seed_of(mode: str, settings: Any, seed: int | None) -> int | None:
    """Returns the seed if this mode draws from it. One that draws nothing is not restarted by a new seed."""
    by_chance = mode in (QUOTA, WINDOW) and settings.percent < 100
    return seed if by_chance or mode == FLOW or (mode == WINDOW and settings.jitter_ns) else None


def program_for(mode: str, settings: Any, seed: int | None, origin_ns: int, ethernet: bool, blackhole: int) -> Program:
    """Makes the filter of one mode. Its label has all that it is made from, so it stays for as long as that does."""
    priority, seed = EBPF_MODES.index(mode) + 1, seed_of(mode, settings, seed)
    if (mode, settings) == (NTH, 1):
        # Dropping every packet takes no counter, and so no CAP_BPF.
        return Program(classic.verdict(blackhole), priority)
    listings = {
        NTH: lambda _ahead_ns: drops.nth(settings, blackhole),
        QUOTA: lambda _ahead_ns: drops.quota(settings, seed, blackhole),
        WINDOW: lambda ahead_ns: drops.window(settings, seed, origin_ns - ahead_ns, blackhole),
        FLOW: lambda _ahead_ns: drops.flow(settings, seed, ethernet, blackhole),
    }
    label = json.dumps([mode, settings, seed, origin_ns if mode == WINDOW else None], separators=(",", ":"))
    return Program(priority=priority, label=label, option=f"drop.{mode}", listing=listings[mode])


def _programs(rule: Rule, ethernet: bool, blackhole: int) -> dict[tuple[str, Any], Program]:
    """Returns the filter of each mode and each expression."""
    modes, seed = (rule.impairment.drop or Drop()).modes, rule.impairment.seed
    compiled, origin_ns = dict(rule.resources.filters), rule.resources.window_origin_ns or 0
    codes = {text: compiled.get(text, classic.verdict(0)) for text in modes.pop(FILTER, ())}
    found = {(FILTER, text): Program(classic.returning(code, blackhole)) for text, code in codes.items()}
    return {**{item: program_for(*item, seed, origin_ns, ethernet, blackhole) for item in modes.items()}, **found}


def filters_for(rule: Rule, ethernet: bool, blackhole: int, exit_class: int) -> tuple[Program, ...]:
    return *_programs(rule, ethernet, blackhole).values(), Program(classic.verdict(exit_class), _EXIT_PRIORITY)


def exit_of(filters: Sequence[Program]) -> int:
    """Returns the class that packets go on to, or zero if they go straight out."""
    return next((cls_bpf.first_constant(item.code) for item in filters if item.priority == _EXIT_PRIORITY), 0)


def in_force(rule: Rule, filters: Sequence[Program], ethernet: bool, blackhole: int) -> Drop:
    """Returns the part of the rule's `drop` that these filters carry out. Code past a program's end never runs."""
    found = [
        item
        for item, needed in _programs(rule, ethernet, blackhole).items()
        if any(held.label == needed.label and held.code.startswith(needed.code) for held in filters)
    ]
    expressions = tuple(text for mode, text in found if mode == FILTER)
    return Drop(**{**dict(found), FILTER: expressions or None})
