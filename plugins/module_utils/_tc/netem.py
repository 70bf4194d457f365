"""netem, which delays, loses, duplicates, corrupts and reorders. Mirrors net/sched/sch_netem.c."""

from __future__ import annotations

import functools
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._model import tables
from .._model.impairment import DISTRIBUTIONS, UNIFORM, Impairment, Slot
from .._model.rule import Table
from .._netlink import messages
from .._netlink.library import Layout
from .._netlink.messages import nest
from . import probabilities, sizing
from .objects import NETEM, Settings
from .sizing import TICK_NS, U32_MAX

# With any rate of its own netem sends no packet before the one ahead of it. This one costs a packet no time.
ORDER_KEEPING_RATE = 2**60
NO_TABLE = Table(UNIFORM, 0)

_SLOT_FIELDS = ("min_delay", "max_delay", "max_packets", "max_bytes", "dist_delay", "dist_jitter")
_MODELS = Layout(
    attributes=(
        (1, "NETEM_LOSS_GI", Layout(fields=(("states", "5I"),))),
        (2, "NETEM_LOSS_GE", Layout(fields=(("states", "4I"),))),
    )
)
_OPTIONS = Layout(
    "rtnl.tcmsg.sched_netem.options",
    (
        (2, "TCA_NETEM_DELAY_DIST", "cdata"),
        (5, "TCA_NETEM_LOSS", _MODELS),
        (7, "TCA_NETEM_ECN", "uint32"),
        (8, "TCA_NETEM_RATE64", "uint64"),
        (10, "TCA_NETEM_LATENCY64", "int64"),
        (11, "TCA_NETEM_JITTER64", "int64"),
        (12, "TCA_NETEM_SLOT", Layout(fields=tuple(zip(_SLOT_FIELDS, "qqiiqq")))),
        (14, "TCA_NETEM_PRNG_SEED", "uint64"),
    ),
)
_NO_CAP = 2**31 - 1


@dataclass(frozen=True)
class Netem(Settings):
    """Probabilities are fractions of 2**32 - 1, each paired with its correlation.

    `gemodel` is (p, r, h, 1 - k), and `loss_states` is (p13, p31, p32, p14, p23).
    One that was read has a `seed` if the kernel takes any. The kernel never dumps a table, so the id of its table
    is sent in the cell overhead, which has no effect. Only format 1 used `packet_overhead`.
    """

    limit: int
    delay_ns: int = 0
    jitter_ns: int = 0
    delay_correlation: int = 0
    loss: tuple[int, int] = (0, 0)
    gemodel: tuple[int, ...] = ()
    loss_states: tuple[int, ...] = ()
    duplicate: tuple[int, int] = (0, 0)
    corrupt: tuple[int, int] = (0, 0)
    reorder: tuple[int, int] = (0, 0)
    gap: int = 0
    bytes_per_second: int = 0
    ecn: bool = False
    slot: Slot | None = None
    seed: int | None = None
    table_id: int = 0
    table: Table = field(default=NO_TABLE, compare=False)
    packet_overhead: int = field(default=0, compare=False)

    kind = NETEM

    def payloads(self, changing: bool) -> tuple[bytes, ...]:
        return (encode(self, uniform_table() if changing and not self.table_id else entries_of(self.table)),)

    def satisfies(self, wanted: object) -> bool:
        """A kernel that ignores seeds is doing all that it can, and one that takes them draws one unasked."""
        if isinstance(wanted, Netem) and (self.seed is None) != (wanted.seed is None):
            return self == replace(wanted, seed=self.seed)
        return self == wanted

    def residence_ns(self, backlog_bytes: int) -> int:
        return sizing.longest_delay_ns(self.delay_ns, self.jitter_ns, self.slot)


@functools.cache
def uniform_table() -> Sequence[int]:
    """Returns a table that draws as none does. A table cannot be taken away from a netem, only overwritten."""
    return array("h", range(-8190, 8192, 4))


def entries_of(table: Table) -> Sequence[int]:
    """Returns the entries of a table, which a rule holds only if it is an operator's."""
    return tables.built_in(table.name).entries if DISTRIBUTIONS.get(table.name) else table.entries


def encode(netem: Netem, table: Sequence[int] | None) -> bytes:
    """Encodes everything, zeros too, because a change keeps what it omits."""
    slot, rate = netem.slot or Slot(0, 0), netem.bytes_per_second
    models = {"NETEM_LOSS_GI": netem.loss_states, "NETEM_LOSS_GE": netem.gemodel}
    model = nest(**{name: nest(states=states) for name, states in models.items() if states})
    return messages.pack(
        _OPTIONS,
        delay=min(netem.delay_ns // TICK_NS, U32_MAX),
        limit=netem.limit,
        loss=netem.loss[0],
        gap=netem.gap,
        duplicate=netem.duplicate[0],
        jitter=min(netem.jitter_ns // TICK_NS, U32_MAX),
        TCA_NETEM_CORR=nest(delay_corr=netem.delay_correlation, loss_corr=netem.loss[1], dup_corr=netem.duplicate[1]),
        TCA_NETEM_DELAY_DIST=array("h", table).tobytes() if table else None,
        TCA_NETEM_REORDER=nest(prob_reorder=netem.reorder[0], corr_reorder=netem.reorder[1]),
        TCA_NETEM_CORRUPT=nest(prob_corrupt=netem.corrupt[0], corr_corrupt=netem.corrupt[1]),
        TCA_NETEM_LOSS=model or None,
        TCA_NETEM_RATE=nest(rate=min(rate, U32_MAX), cell_overhead=(netem.table_id + 2**31) % 2**32 - 2**31),
        TCA_NETEM_RATE64=rate if rate > U32_MAX else None,
        TCA_NETEM_ECN=int(netem.ecn),
        TCA_NETEM_LATENCY64=netem.delay_ns,
        TCA_NETEM_JITTER64=netem.jitter_ns,
        TCA_NETEM_SLOT=nest(**dict(zip(_SLOT_FIELDS, slot))),
        TCA_NETEM_PRNG_SEED=netem.seed,
    )


def decode(data: bytes) -> Netem:
    found = messages.unpack(_OPTIONS, data)

    def fields(attribute: str, *names: str) -> Any:
        return tuple(found.get(f"TCA_NETEM_{attribute}", {}).get(name, 0) for name in names)

    delay_correlation, loss_correlation, duplicate_correlation = fields("CORR", "delay_corr", "loss_corr", "dup_corr")
    rate, packet_overhead, table_id = fields("RATE", "rate", "packet_overhead", "cell_overhead")
    shortest, longest, packets, size = fields("SLOT", *_SLOT_FIELDS[:4])
    models = found.get("TCA_NETEM_LOSS", {})
    return Netem(
        limit=found["limit"],
        delay_ns=found.get("TCA_NETEM_LATENCY64", found["delay"] * TICK_NS),
        jitter_ns=found.get("TCA_NETEM_JITTER64", found["jitter"] * TICK_NS),
        delay_correlation=delay_correlation,
        loss=(found["loss"], loss_correlation),
        gemodel=models.get("NETEM_LOSS_GE", {}).get("states", ()),
        loss_states=models.get("NETEM_LOSS_GI", {}).get("states", ()),
        duplicate=(found["duplicate"], duplicate_correlation),
        corrupt=fields("CORRUPT", "prob_corrupt", "corr_corrupt"),
        reorder=fields("REORDER", "prob_reorder", "corr_reorder"),
        gap=found["gap"],
        bytes_per_second=max(rate, found.get("TCA_NETEM_RATE64", 0)),
        ecn=bool(found.get("TCA_NETEM_ECN")),
        slot=Slot(shortest, longest, packets % _NO_CAP, size % _NO_CAP) if shortest or longest else None,
        seed=found.get("TCA_NETEM_PRNG_SEED"),
        table_id=table_id % 2**32,
        packet_overhead=packet_overhead % 2**32,
    )


def _two_states(impairment: Impairment) -> tuple[int, ...]:
    if impairment.loss_correlation:
        return probabilities.correlated_loss(impairment.loss, impairment.loss_correlation)
    return probabilities.gemodel(impairment.gemodel) if impairment.gemodel else ()


def for_impairment(impairment: Impairment, frame_bytes: int, table: Table) -> Netem:
    """`delay_correlation` is left out: netem takes its draws modulo the jitter, which undoes any correlation."""
    model = _two_states(impairment)
    return Netem(
        limit=impairment.limit or sizing.default_limit(impairment, frame_bytes),
        delay_ns=impairment.delay_ns,
        jitter_ns=impairment.jitter_ns,
        loss=(0 if model else probabilities.fraction(impairment.loss), 0),
        gemodel=model,
        loss_states=probabilities.loss_states(impairment.loss_states) if impairment.loss_states else (),
        duplicate=probabilities.correlated(impairment.duplicate, impairment.duplicate_correlation),
        corrupt=probabilities.correlated(impairment.corrupt, impairment.corrupt_correlation),
        reorder=probabilities.correlated(impairment.reorder, impairment.reorder_correlation),
        gap=impairment.reorder_gap if impairment.reorder else 0,
        bytes_per_second=ORDER_KEEPING_RATE if impairment.jitter_ns and impairment.keep_order else 0,
        ecn=impairment.ecn,
        slot=impairment.slot,
        seed=impairment.seed,
        table_id=table.id,
        table=table,
    )


def options_of(netem: Netem, distribution: str, asked: Impairment) -> dict[str, Any]:
    """Says what it does to packets. What was `asked` tells a given limit, seed or correlation from one of our own."""
    found: dict[str, Any] = {
        "delay": netem.delay_ns,
        "jitter": netem.jitter_ns,
        "distribution": distribution,
        "keep_order": bool(netem.bytes_per_second),
        "limit": netem.limit if asked.limit else 0,
        "seed": None if asked.seed is None else netem.seed,
        "ecn": netem.ecn,
        "slot": netem.slot,
    }
    pairs = {"duplicate": netem.duplicate, "corrupt": netem.corrupt}
    if netem.gap and (netem.delay_ns or netem.jitter_ns):
        pairs["reorder"], found["reorder_gap"] = netem.reorder, netem.gap
    if netem.loss_states:
        found["loss_states"] = probabilities.from_loss_states(netem.loss_states)
    elif not netem.gemodel:
        pairs["loss"] = netem.loss
    elif asked.loss_correlation and netem.gemodel[2:] == (0, 0):
        found["loss"], found["loss_correlation"] = probabilities.from_correlated_loss(netem.gemodel)
    else:
        found["gemodel"] = probabilities.from_gemodel(netem.gemodel)
    for name, pair in pairs.items():
        if pair[0]:
            found[name], found[f"{name}_correlation"] = probabilities.from_correlated(pair)
    return found
