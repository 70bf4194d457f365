"""The programs that steer each packet to the class of the one rule that it meets."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._bpf import packet, predicate
from .._bpf.classic import Assembler
from .._bpf.matches import management_traffic, matches
from .._bpf.predicate import ALWAYS, NEVER, Predicate, all_of, any_of, halves, negated
from .._model.errors import InputError
from .._model.match import ADDRESS_KEYS, coalesced
from .._model.rule import IMPAIR, Match, Rule, SshPeer
from .._netlink.links import Link
from .._store.handles import RANGE_SIZE
from .._tc.objects import Program

# A packet that meets the predicate goes to the class. The root's own handle means "send it on untouched".
Clause = tuple[Predicate, int]

# With its prologue a small program fits the one-page buffer that a dump falls back on when memory is short.
_SMALL_COST, _SMALL_COST_WITH_PORTS = 380, 180
# Crossed lists, such as many sources with many destinations, grow with the square of their pieces.
_LARGE_COST = 3400
_MAX_TOTAL_COST = 300_000
_MAX_CUTS = 24


def _levels(match: Match) -> Iterator[tuple[int, str, list[Any]]]:
    """The networks of each list by prefix length. A packet competes with the longest prefix that it matched.

    Every packet of the match reaches the shortest prefix of each list, so nothing below those is needed.
    """
    lists: dict[str, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for key in ADDRESS_KEYS:
        for network in getattr(match, key):
            lists[key][network[2]].append(network)
    floor, floor_key = max(((min(by_length), key) for key, by_length in lists.items()), default=(-1, "host"))
    yield floor, floor_key, lists[floor_key][floor]
    for key, by_length in lists.items():
        yield from ((length, key, networks) for length, networks in by_length.items() if length > floor)


def _narrowed(match: Match, levels: Iterable[tuple[int, str, list[Any]]]) -> Predicate:
    """The packets of the match that are in any of these networks."""
    lists: dict[str, list[Any]] = defaultdict(list)
    for _length, key, networks in levels:
        lists[key] += networks
    if any(len(networks) == len(getattr(match, key)) for key, networks in lists.items()):
        return matches(match)
    changes: list[dict[str, Any]] = [{key: tuple(networks)} for key, networks in lists.items()]
    return any_of(matches(replace(match, **change)) for change in changes)


def _ranked(rules: Mapping[int, Rule]) -> Iterator[tuple[int, Predicate]]:
    """Yields classes with what their matches take, winner first."""
    parts = [(minor, level) for minor, rule in rules.items() for level in _levels(rule.key.match)]
    parts.sort(key=lambda part: rules[part[0]].rank(part[1][0]))
    for minor, group in itertools.groupby(parts, lambda part: part[0]):
        yield minor, _narrowed(rules[minor].key.match, (level for _minor, level in group))


def _clauses(rules: Mapping[int, Rule], spared: Sequence[SshPeer], root: int) -> Iterator[Clause]:
    ranked = list(_ranked(rules))
    excluded = {minor: any_of(map(matches, coalesced(rule.exclude))) for minor, rule in rules.items()}
    if spared:
        management = management_traffic(spared, rules[min(rules)].key.direction)
        for minor, condition in ranked:
            if rules[minor].management == IMPAIR:
                yield all_of((management, condition, negated(excluded[minor]))), root | minor
        yield management, root
    for minor, condition in ranked[:-1]:
        yield all_of((condition, negated(excluded[minor]))), root | minor
        if condition is ALWAYS and excluded[minor] is NEVER:
            return
    # No rule is left to take what the last one excludes. Sending that on first keeps long lists from multiplying.
    for minor, condition in ranked[-1:]:
        yield excluded[minor], root
        yield condition, root | minor


def _room(condition: Predicate) -> int:
    needed = any(field in packet.TRANSPORT for field in predicate.fields(condition))
    return _SMALL_COST_WITH_PORTS if needed else _SMALL_COST


def _too_intricate(link: Link) -> InputError:
    return InputError(
        f"The matches on {link.name} do not fit in {RANGE_SIZE} filters of {_LARGE_COST} instructions, and "
        f"{_MAX_TOTAL_COST} in all. Long lists multiply where one rule has several (src with dst, or the items of "
        "exclude): join addresses into networks, give excludes the same ports, or split the rule.",
        "match",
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
    """Compiles the classifier. `rules` are all of one direction, by the minor number of the class that they enter."""
    pages = list(_pages(_clauses(rules, spared, root), link))
    if len(pages) > RANGE_SIZE:
        raise _too_intricate(link)
    return tuple(_program(page, link.ethernet) for page in pages)
