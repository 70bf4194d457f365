"""The migration of rules that format 1 left in the kernel.

Format 1 recorded no impairment. It read that from the qdiscs, and kept the rest in whatever had room for it: marks in
unused fields of tbf and netem, the ceiling of a scenario's class, and a note in each drop filter.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .._bpf import classic
from .._model import options
from .._model.drop import FILTER, FLOW, NTH, QUOTA, WINDOW, Drop, Flow, Quota, Window
from .._model.impairment import DISTRIBUTIONS, Impairment, Queue
from .._model.rule import IMPAIR, REFUSE, Match, Resources, Rule, RuleKey, Scenario, Table
from .._model.units import MILLISECOND
from .._model.values import Json
from .._netlink.links import Link
from .._tc import drop_class, htb, stack, tbf
from .._tc.netem import Netem
from .._tc.objects import UNLIMITED, Branch, Program, Settings, Tree
from . import handles, table_files

# Each rule with the minor number of its class.
Entries = tuple[tuple[int, Rule], ...]
# The marks of a tbf and of a netem. Those of a root also count its deadline in steps, on a dial of 62 days.
_DIAL, _STEP_NS, _IMPAIRS_MANAGEMENT = (1 << 28) - 1, 20 * MILLISECOND, 1 << 28
_BURST_GIVEN, _QUEUE_IN_PACKETS, _QUEUE_IN_TIME = _LIMIT_GIVEN, _LOSS_CORRELATED, _SEED_GIVEN = (
    1 << 29,
    1 << 30,
    1 << 31,
)
# The bucket of the ceiling of a scenario's class.
_STEP_QUEUE, _STEP_STALLED, _STEP_BURST_GIVEN, _STEP_QUEUE_GIVEN = (1 << 20) - 1, 1 << 20, 1 << 21, 1 << 22
_MODES: dict[str, Any] = {
    NTH: int,
    QUOTA: lambda stored: Quota(*stored),
    WINDOW: lambda stored: Window(*stored),
    FLOW: lambda stored: Flow(stored[0], tuple(stored[1])),
}


def _tables(table_id: int) -> tuple[Table, ...]:
    """Finds an operator's table. It has no entries if its file has since changed or gone."""
    if table_id in DISTRIBUTIONS.values():
        return ()
    return (table_files.by_id(table_id) or Table(table_files.name_of(table_id), table_id),)


def _mark(settings: Settings | None) -> int:
    return settings.mtu if isinstance(settings, tbf.Tbf) else getattr(settings, "packet_overhead", 0)


def _given(branch: Branch, frame_bytes: int) -> Impairment:
    """Returns an impairment that has the options whose use cannot be told from the qdiscs."""
    found: dict[str, Any] = {}
    for settings in (qdisc.settings for qdisc in branch.stack):
        mark = _mark(settings)
        if isinstance(settings, tbf.Tbf):
            queue = Queue(0, 1) if mark & _QUEUE_IN_TIME else Queue(1) if mark & _QUEUE_IN_PACKETS else None
            found.update(burst_bytes=mark & _BURST_GIVEN, queue=queue)
        elif isinstance(settings, Netem):
            seed = 0 if mark & _SEED_GIVEN else None
            found.update(limit=mark & _LIMIT_GIVEN, loss_correlation=mark & _LOSS_CORRELATED, seed=seed)
    if branch.rate.ours and branch.rate.bytes_per_second != UNLIMITED:
        mark = htb.class_fields(branch.options)["cbuffer"]
        burst = tbf.likeliest_burst(*branch.rate[:2], frame_bytes) if mark & _STEP_BURST_GIVEN else 0
        found.update(burst_bytes=burst, queue=Queue(mark & _STEP_QUEUE) if mark & _STEP_QUEUE_GIVEN else None)
    return Impairment(**found)


def _with_stack(rule: Rule, branch: Branch, link: Link) -> Rule:
    settings = [qdisc.settings for qdisc in branch.stack]
    tables = _tables(next((item.table_id for item in settings if isinstance(item, Netem) and item.jitter_ns), 0))
    asked = replace(rule, impairment=_given(branch, link.frame_bytes), resources=Resources(tables))
    return replace(asked, impairment=stack.impairment_of(settings, link.frame_bytes, asked, branch.rate))


def _notes(filters: tuple[Program, ...]) -> Iterator[tuple[list[Any], bytes]]:
    """Yields the note of each drop filter, and the code before it. A classic filter ends with its note's length."""
    for program in filters:
        *constants, words = (k for *_head, k in classic.INSTRUCTION.iter_unpack(program.code or classic.verdict(0)))
        start = max(len(constants) - words, 0)
        note = b"".join(k.to_bytes(4, "big") for k in constants[start:]).rstrip(b"\0").partition(b" ")[2]
        try:
            yield json.loads(program.label or note), program.code[: start * classic.INSTRUCTION.size]
        except ValueError:
            continue


def _with_drop(rule: Rule, filters: tuple[Program, ...]) -> Rule:
    modes, compiled, seed, origin_ns = {}, {}, rule.impairment.seed, None
    for (kind, settings, its_seed, its_origin_ns), code in _notes(filters):
        origin_ns = its_origin_ns or origin_ns
        if kind == FILTER:
            compiled[settings] = classic.returning(code, 1)
        elif kind in _MODES:
            modes[kind] = _MODES[kind](settings)
        else:
            seed = its_seed
    drop = Drop(**modes, filter=tuple(compiled) or None)
    resources = rule.resources._replace(filters=tuple(compiled.items()), window_origin_ns=origin_ns)
    return (
        replace(rule, impairment=replace(rule.impairment, drop=drop, seed=seed), resources=resources) if drop else rule
    )


def _match(stored: Json) -> Match:
    found: dict[str, Any] = {
        key: tuple(items if key == "proto" else map(tuple, items)) for key, items in stored.items()
    }
    return Match(**found)


def _bare_rule(stored: Json, key: RuleKey) -> Rule:
    exclude = tuple(map(_match, stored["exclude"]))
    impairment = options.parsed(stored.get("options", {}))
    return Rule(key, impairment, exclude, stored["priority"], stored["management"], stored["deadline_ns"])


def _rule(stored: Json, tree: Tree, link: Link) -> Rule:
    rule = _bare_rule(stored, RuleKey(match=_match(stored["match"]), layer=stored["layer"]))
    branch, filters = tree.branches.get(stored["slot"], Branch()), None
    if stored["slot"] in handles.DROP_CLASSES:
        branch, filters = tree.branches.get(drop_class.exit_of(branch.filters) & 0xFFFF, Branch()), branch.filters
    if old := stored.get("scenario"):
        stalled = bool(htb.class_fields(branch.options)["cbuffer"] & _STEP_STALLED)
        scenario = Scenario(old["token"], old["digest"], old["start_ns"], tuple(old["shape"]), stalled)
        resources = Resources(_tables(old["earlier_table_id"]), window_origin_ns=old["start_ns"])
        earlier = old["earlier"] and replace(_bare_rule(old["earlier"], rule.key), resources=resources)
        rule = replace(rule, scenario=scenario, earlier=earlier)
    rule = _with_stack(rule, branch, link)
    return _with_drop(rule, filters) if filters else rule


def of_htb(stored: Json, tree: Tree, link: Link) -> Entries:
    return tuple((item["slot"], _rule(item, tree, link)) for item in stored["rules"])


def of_root(tree: Tree, link: Link, now_ns: int) -> Entries:
    """Migrates a lone rule whose stack is the root. Its deadline is the time nearest to now that the dial shows."""
    mark, earliest = _mark(tree.branches[0].stack[0].settings), now_ns // _STEP_NS - _DIAL // 2
    deadline_ns = (earliest + ((mark & _DIAL) - 1 - earliest) % _DIAL) * _STEP_NS if mark & _DIAL else None
    rule = Rule(RuleKey(), management=IMPAIR if mark & _IMPAIRS_MANAGEMENT else REFUSE, deadline_ns=deadline_ns)
    return ((0, _with_stack(rule, tree.branches[0], link)),)
