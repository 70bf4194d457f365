"""An impairment as a stack of qdiscs under a class, and back.

A rule has tbf, netem and a fifo, without the parts that it does not need. One that changes step by step keeps one shape
for all its steps. tbf refills its bucket at every change and would run far too fast, so there the class holds the rate,
and the tbf only cuts GSO bundles into frames.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from .._model import options
from .._model.impairment import DISTRIBUTIONS, Impairment
from .._model.rule import Resources, Rule, RuleKey, Scenario, Table
from . import fifo, htb, netem, probabilities, sizing, tbf
from .fifo import Fifo
from .netem import Netem
from .objects import BFIFO, HTB, NETEM, PFIFO, PLUG, TBF, UNLIMITED, Branch, Qdisc, Rate, Settings
from .plug import Plug
from .tbf import Tbf

# Frames do not wait for tokens in htb, so a class's bucket only has to make up for a late timer.
BUCKET_MS = 5

_DECODERS: dict[str, Callable[[bytes], Settings]] = {
    HTB: lambda _data: htb.Htb(),
    TBF: tbf.decode,
    NETEM: netem.decode,
    PFIFO: functools.partial(fifo.decode, in_bytes=False),
    BFIFO: functools.partial(fifo.decode, in_bytes=True),
    PLUG: lambda _data: Plug(),
}
# What `drop` alone lets through waits only for the device, in as much room as packets that meet no rule have.
_PASSAGE = Fifo(1000)
_QUEUE_WITHOUT_RATE = 100_000
_LARGEST_BUNDLE_BYTES = 1 << 20


@functools.lru_cache(maxsize=4096)
def decode(kind: str, data: bytes) -> Settings | None:
    return _DECODERS[kind](data) if kind in _DECODERS else None


def needs_netem(impairment: Impairment) -> bool:
    return any(getattr(impairment, options.OPTIONS[name].field) for name in options.NETEM_EFFECTS)


def table_of(impairment: Impairment, tables: Iterable[Table]) -> Table:
    name = impairment.distribution
    own = (table for table in tables if table.name == name)
    return Table(name, DISTRIBUTIONS[name]) if name in DISTRIBUTIONS else next(own, Table(name, 0))


@functools.lru_cache(maxsize=2048)
def settings_for(impairment: Impairment, frame_bytes: int, table: Table = netem.NO_TABLE) -> tuple[Settings, ...]:
    """Returns the settings of a steady rule's qdiscs, from the top down."""
    middle = (netem.for_impairment(impairment, frame_bytes, table),) if needs_netem(impairment) else ()
    if impairment.rate_bps:
        return tbf.for_impairment(impairment, frame_bytes), *middle, fifo.for_impairment(impairment, frame_bytes)
    return middle or ((_PASSAGE,) if impairment.drop else ())


def shape_for(impairments: Collection[Impairment], stalls: bool) -> tuple[str, ...]:
    """Returns the kinds of qdisc, from the top down, that can carry out each of these steps."""
    rated, delayed = any(item.rate_bps for item in impairments), any(map(needs_netem, impairments))
    needed = {TBF: rated, NETEM: delayed, PLUG: stalls, BFIFO: not stalls and (rated or not delayed)}
    return tuple(kind for kind, is_needed in needed.items() if is_needed)


def _step(scenario: Scenario, impairment: Impairment, frame_bytes: int, table: Table) -> tuple[Rate, list[Settings]]:
    """Its netem keeps order even without jitter, or packets would overtake others whenever the delay falls."""
    rate, frames, bundle = Rate(), _QUEUE_WITHOUT_RATE, _LARGEST_BUNDLE_BYTES
    if impairment.rate_bps:
        per_second, frames = sizing.bytes_per_second(impairment.rate_bps), sizing.queue_size(impairment, frame_bytes)[1]
        burst = impairment.burst_bytes or sizing.ceil_div(BUCKET_MS * per_second, 1000)
        rate = Rate(per_second, sizing.burst_ticks(burst, per_second))
        # A bundle that is larger than the queue would never get in.
        bundle = min(bundle, sizing.burst_bytes(impairment, frame_bytes), frames * frame_bytes)
    line, room = (
        netem.for_impairment(impairment, frame_bytes, table),
        min(frames * frame_bytes, sizing.MOST_QUEUED_BYTES),
    )
    settings = {
        # Its burst takes no time and so is not dumped. The limit, which has no other use, repeats it.
        TBF: Tbf(UNLIMITED, sizing.burst_ticks(bundle, UNLIMITED), bundle, bundle),
        NETEM: replace(line, bytes_per_second=netem.ORDER_KEEPING_RATE) if impairment.keep_order else line,
        BFIFO: Fifo(room, in_bytes=True),
        PLUG: Plug(room, scenario.stalled),
    }
    return rate, [settings[kind] for kind in scenario.shape]


def for_rule(rule: Rule, frame_bytes: int) -> tuple[Rate, Sequence[Settings]]:
    """Returns the rate of the rule's class, and the settings of its qdiscs."""
    table = table_of(rule.impairment, rule.resources.tables)
    if rule.scenario:
        return _step(rule.scenario, rule.impairment, frame_bytes, table)
    return Rate(), settings_for(rule.impairment, frame_bytes, table)


def with_duplication_of(rule: Rule, branch: Branch) -> Branch:
    """Returns a branch that duplicates as the rule does. A plan pauses that while other netems come or go."""
    wanted = probabilities.correlated(rule.impairment.duplicate, rule.impairment.duplicate_correlation)
    qdiscs = (
        replace(one, settings=replace(one.settings, duplicate=wanted)) if isinstance(one.settings, Netem) else one
        for one in branch.stack
    )
    return branch._replace(stack=tuple(qdiscs))


def queue_packets(settings: Iterable[Settings | None], frame_bytes: int) -> int:
    return next(filter(None, (item.room(frame_bytes) for item in settings if item)), 0)


def impairment_of(settings: Sequence[Settings | None], frame_bytes: int, asked: Rule, rate: Rate) -> Impairment:
    """Says what packets get from these settings, as far as our options can. It has no `drop`."""
    found: dict[str, Any] = {}
    for item in settings:
        if isinstance(item, Tbf) and not asked.scenario:
            found.update(tbf.options_of(item, queue_packets(settings, frame_bytes), frame_bytes, asked.impairment))
        elif isinstance(item, Netem):
            names = {number: name for name, number in DISTRIBUTIONS.items()}
            names.update({table.id: table.name for table in asked.resources.tables})
            distribution = names.get(item.table_id, f"missing-{item.table_id:08x}")
            found.update(netem.options_of(item, distribution, asked.impairment))
    if asked.scenario and rate.bytes_per_second != UNLIMITED:
        found.update(rate=8 * rate.bytes_per_second, burst=asked.impairment.burst_bytes, queue=asked.impairment.queue)
    return options.build("", found, stated=())


def with_drop_of(asked: Impairment, found: Impairment) -> Impairment:
    """Adds `drop`, which no qdisc holds, and which takes its seed on any kernel."""
    return replace(found, drop=asked.drop, seed=asked.seed) if asked.drop else found


@functools.lru_cache(maxsize=1024)
def as_held(impairment: Impairment, frame_bytes: int, tables: tuple[Table, ...] = ()) -> Impairment:
    """Returns an impairment as the kernel will hold it, which rounds some values and ignores others."""
    rule = Rule(RuleKey(), impairment, resources=Resources(tables))
    return with_drop_of(impairment, impairment_of(for_rule(rule, frame_bytes)[1], frame_bytes, rule, Rate()))


def sizes(branch: Branch, impairment: Impairment, frame_bytes: int) -> tuple[int, int]:
    """Returns the burst in bytes and the queue in full frames that are in force."""
    if not impairment.rate_bps:
        return 0, 0
    settings = [qdisc.settings for qdisc in branch.stack]
    buckets = [(item.bytes_per_second, item.burst_ticks) for item in settings if isinstance(item, Tbf)]
    rate, ticks = next(bucket for bucket in (branch.rate[:2], *buckets) if bucket[0] != UNLIMITED)
    # The kernel does not dump the limit of a plug.
    unread = sizing.queue_size(impairment, frame_bytes)[1] if any(isinstance(item, Plug) for item in settings) else 0
    return tbf.likeliest_burst(rate, ticks, frame_bytes), unread or queue_packets(settings, frame_bytes)


def residence_ns(qdiscs: Iterable[Qdisc]) -> int:
    """Returns how long the last packet that entered takes to leave, at worst."""
    return sum(one.settings.residence_ns(one.counters["backlog_bytes"]) for one in qdiscs if one.settings)
