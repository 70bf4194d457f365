"""The options of netem. Mirrors linux/pkt_sched.h and net/sched/sch_netem.c."""

from __future__ import annotations

import functools
import os
import struct
from array import array
from collections.abc import Sequence

from .._model.impairment import Slot
from .._plan.marks import NETEM_SEED_GIVEN
from .._plan.objects import Netem
from .._plan.sizing import TICK_NS, U32_MAX
from .attributes import S64, U32, U64, numbers, pack_attributes, unpack_attributes

_CORR, _DELAY_DIST, _REORDER, _CORRUPT, _LOSS, _RATE, _ECN, _RATE64 = range(1, 9)
_LATENCY64, _JITTER64, _SLOT, _PRNG_SEED = 10, 11, 12, 14
_LOSS_GE = 2

_QOPT = struct.Struct("=6I")  # latency, limit, loss, gap, duplicate, jitter
_CORRELATIONS = struct.Struct("=3I")  # delay, loss, duplicate
_CHANCE = struct.Struct("=2I")
_GEMODEL = struct.Struct("=4I")
# Rate, packet overhead, cell size, cell overhead. Our rate is zero or so high that the overheads cost no time,
# so they carry the mark and the table's id.
_RATE_SPEC = struct.Struct("=4I")
_SLOT_SPEC = struct.Struct("=qqiiqq")
_NO_CAP = 2**31 - 1


@functools.cache
def uniform_table() -> Sequence[int]:
    """A table cannot be taken away from a netem, only overwritten. This one draws as no table does."""
    return array("h", range(-8190, 8192, 4))


def encode(netem: Netem, table: Sequence[int] | None) -> bytes:
    """Everything is sent, zeros too, because a change keeps what it omits. That goes for the seed as well."""
    slot = netem.slot or Slot(0, 0)
    mark = netem.mark | (0 if netem.seed is None else NETEM_SEED_GIVEN)
    delay, jitter = (min(ns // TICK_NS, U32_MAX) for ns in (netem.delay_ns, netem.jitter_ns))
    attributes = {
        _CORR: _CORRELATIONS.pack(netem.delay_correlation, netem.loss[1], netem.duplicate[1]),
        _DELAY_DIST: array("h", table).tobytes() if table else None,
        _REORDER: _CHANCE.pack(*netem.reorder),
        _CORRUPT: _CHANCE.pack(*netem.corrupt),
        _LOSS: pack_attributes({_LOSS_GE: _GEMODEL.pack(*netem.gemodel)}) if netem.gemodel else None,
        _RATE: _RATE_SPEC.pack(min(netem.bytes_per_second, U32_MAX), mark, 0, netem.table_id),
        _RATE64: U64.pack(netem.bytes_per_second) if netem.bytes_per_second > U32_MAX else None,
        _ECN: U32.pack(netem.ecn),
        _LATENCY64: S64.pack(netem.delay_ns),
        _JITTER64: S64.pack(netem.jitter_ns),
        _SLOT: _SLOT_SPEC.pack(slot.min_delay_ns, slot.max_delay_ns, slot.packets, slot.size_bytes, 0, 0),
        _PRNG_SEED: os.urandom(8) if netem.seed is None else U64.pack(netem.seed),
    }
    fixed = _QOPT.pack(delay, netem.limit, netem.loss[0], netem.gap, netem.duplicate[0], jitter)
    return fixed + pack_attributes(attributes)


def _slot(data: bytes | None) -> Slot | None:
    shortest, longest, packets, size = numbers(_SLOT_SPEC, data)[:4]
    return Slot(shortest, longest, packets % _NO_CAP, size % _NO_CAP) if shortest or longest else None


def _chance(data: bytes | None) -> tuple[int, int]:
    chance, correlation = numbers(_CHANCE, data)
    return chance, correlation


def decode(data: bytes) -> Netem:
    delay, limit, loss, gap, duplicate, jitter = numbers(_QOPT, data)
    found = unpack_attributes(data, _QOPT.size)
    delay_correlation, loss_correlation, duplicate_correlation = numbers(_CORRELATIONS, found.get(_CORR))
    rate, mark, _cell_size, table_id = numbers(_RATE_SPEC, found.get(_RATE))
    model = unpack_attributes(found.get(_LOSS, b""))
    return Netem(
        limit=limit,
        delay_ns=numbers(S64, found[_LATENCY64])[0] if _LATENCY64 in found else delay * TICK_NS,
        jitter_ns=numbers(S64, found[_JITTER64])[0] if _JITTER64 in found else jitter * TICK_NS,
        delay_correlation=delay_correlation,
        loss=(loss, loss_correlation),
        gemodel=numbers(_GEMODEL, model[_LOSS_GE]) if _LOSS_GE in model else (),
        duplicate=(duplicate, duplicate_correlation),
        corrupt=_chance(found.get(_CORRUPT)),
        reorder=_chance(found.get(_REORDER)),
        gap=gap,
        bytes_per_second=max(rate, *numbers(U64, found.get(_RATE64))),
        ecn=bool(numbers(U32, found.get(_ECN))[0]),
        slot=_slot(found.get(_SLOT)),
        seed=numbers(U64, found[_PRNG_SEED])[0] if _PRNG_SEED in found and mark & NETEM_SEED_GIVEN else None,
        table_id=table_id,
        mark=mark & ~NETEM_SEED_GIVEN,
        takes_seed=_PRNG_SEED in found,
    )
