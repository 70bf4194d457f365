"""The programs that steer each packet to the class of the one rule that it meets."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._bpf import packet, predicate
from .._bpf.classic import Assembler
from .._bpf.matching import management_traffic, matches
from .._bpf.predicate import ALWAYS, NEVER, Predicate, all_of, halves, negated
from .._model.errors import InputError
from .._model.match import ADDRESS_KEYS, coalesced
from .._model.rule import IMPAIR, Rule, SshPeer
from .objects import Link, Program
from .operations import BANK_SIZE

# A packet that meets the predicate goes to the class. The root's own handle means "send it on untouched".
Clause = tuple[Predicate, int]

# With its prologue a small program fits the one-page buffer that a dump falls back on when memory is short.
_SMALL_COST, _SMALL_COST_WITH_PORTS = 380, 180
# Crossed lists, such as many sources with many destinations, grow with the square of their pieces.
_LARGE_COST = 3400
_MAX_TOTAL_COST = 300_000
_MAX_CUTS = 24


def _ranked(rules: Mapping[int, Rule]) -> Iterator[tuple[int, Predicate]]:
    """Slots with their predicates, winner first. Each network in a list competes at its own prefix length."""
    parts: list[tuple[tuple[object, ...], int, str, list[Any]]] = []
    for slot, rule in rules.items():
        match = rule.place.match
        key = max(ADDRESS_KEYS, key=lambda name: max((item[2] for item in getattr(match, name)), default=-1))
        by_length = defaultdict(list)
        for network in getattr(match, key):
            by_length[network[2]].append(network)
        parts += [(rule.rank(length), slot, key, networks) for length, networks in by_length.items() or [(-1, [])]]
    parts.sort(key=lambda part: part[0])
    for (slot, key), group in itertools.groupby(parts, lambda part: part[1:3]):
        rule = rules[slot]
        narrowed: dict[str, Any] = {key: tuple(network for part in group for network in part[3])}
        excluded = (negated(matches(match)) for match in coalesced(rule.exclude))
        yield slot, all_of((matches(replace(rule.place.match, **narrowed)), *excluded))


def _clauses(rules: Mapping[int, Rule], spared: Sequence[SshPeer], root: int) -> Iterator[Clause]:
    ranked = list(_ranked(rules))
    if spared:
        management = management_traffic(spared, next(iter(rules.values())).place.direction)
        for slot, condition in ranked:
            if rules[slot].management == IMPAIR:
                yield all_of((management, condition)), root | slot
        yield management, root
    for slot, condition in ranked:
        yield condition, root | slot
        if condition is ALWAYS:
            return


def _room(condition: Predicate) -> int:
    needed = any(field in packet.TRANSPORT for field in predicate.fields(condition))
    return _SMALL_COST_WITH_PORTS if needed else _SMALL_COST


def _too_intricate(link: Link) -> InputError:
    return InputError(
        f"The matches on {link.name} need more than {_MAX_TOTAL_COST} instructions, or more than {BANK_SIZE} filters. "
        "Long lists multiply where one rule has several (src with dst, or match with exclude): join addresses "
        "into networks, or split the rule."
    )


def _pieces(condition: Predicate, room: int, cuts_left: int = _MAX_CUTS) -> Iterator[Predicate]:
    if condition.cost > room and cuts_left and predicate.can_halve(condition):
        one, other = halves(condition)
        repeated = one.cost + other.cost - condition.cost
        if repeated <= room // 2 or condition.cost > _LARGE_COST:
            yield from _pieces(one, room, cuts_left - 1)
            yield from _pieces(other, room, cuts_left - 1)
            return
    if condition is not NEVER:
        yield condition


def _pages(clauses: Iterable[Clause], link: Link) -> Iterator[list[Clause]]:
    page: list[Clause] = []
    used = total = 0
    page_room = _SMALL_COST
    for condition, classid in clauses:
        room = _room(condition)
        for piece in _pieces(condition, room):
            total += piece.cost + 1
            if total > _MAX_TOTAL_COST or piece.cost > _LARGE_COST:
                raise _too_intricate(link)
            if page and used + piece.cost >= min(room, page_room):
                yield page
                page, used, page_room = [], 0, _SMALL_COST
            page.append((piece, classid))
            used, page_room = used + piece.cost + 1, min(room, page_room)
    if page:
        yield page


def _program(page: Sequence[Clause], ethernet: bool) -> Program:
    code = Assembler()
    entry = code.ret(0)
    for condition, classid in reversed(page):
        entry = predicate.emit(code, condition, code.ret(classid), entry)
    fields = {field for condition, _classid in page for field in predicate.fields(condition)}
    return Program(code.finish(packet.prologue(code, fields, ethernet, entry)))


def compile_rules(rules: Mapping[int, Rule], spared: Sequence[SshPeer], root: int, link: Link) -> tuple[Program, ...]:
    """`rules` are by slot, and all of one direction."""
    pages = list(_pages(_clauses(rules, spared, root), link))
    if len(pages) > BANK_SIZE:
        raise _too_intricate(link)
    return tuple(_program(page, link.ethernet) for page in pages)
