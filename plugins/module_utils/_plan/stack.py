"""An impairment as the settings of tbf, netem and a fifo, and back."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._model.impairment import MAX_PACKETS, Impairment, Queue
from .._model.options import MAX_BURST_BYTES, NETEM_EFFECTS, OPTIONS, build
from .._model.units import SECOND, simplest
from . import chances, marks, sizing
from .objects import BFIFO, NETEM, PFIFO, TBF, Fifo, Netem, Settings, Tbf

# With any rate of its own netem sends no packet before the one ahead of it. This one costs a packet no time.
ORDER_KEEPING_RATE = 2**60

# What `drop` alone lets through waits only for the device, in as much room as packets that meet no rule have.
_PASSAGE = Fifo(1000)

_KINDS = {Tbf: TBF, Netem: NETEM, Fifo: PFIFO}


def kind_of(settings: Tbf | Netem | Fifo) -> str:
    return BFIFO if isinstance(settings, Fifo) and settings.in_bytes else _KINDS[type(settings)]


def _tbf(impairment: Impairment, frame_bytes: int, label: int) -> Tbf:
    rate, queue = sizing.bytes_per_second(impairment.rate_bps), impairment.queue
    burst = impairment.burst_bytes or sizing.default_burst_bytes(rate, frame_bytes)
    mark = label | (marks.TBF_BURST_GIVEN if impairment.burst_bytes else 0)
    if queue:
        mark |= marks.TBF_QUEUE_IN_PACKETS if queue.packets else marks.TBF_QUEUE_IN_TIME
    return Tbf(rate, sizing.burst_ticks(burst, rate), sizing.queue_size(impairment, frame_bytes)[0], mark, burst)


def _loss_model(impairment: Impairment) -> tuple[int, ...]:
    if impairment.loss_correlation:
        return chances.correlated_loss(impairment.loss, impairment.loss_correlation)
    return chances.gemodel(impairment.gemodel) if impairment.gemodel else ()


def netem_for(impairment: Impairment, frame_bytes: int, table_id: int, label: int) -> Netem:
    """`delay_correlation` is left out: netem takes its draws modulo the jitter, which undoes any correlation."""
    model = _loss_model(impairment)
    mark = label | (marks.NETEM_LIMIT_GIVEN if impairment.limit else 0)
    return Netem(
        limit=impairment.limit or sizing.default_limit(impairment, frame_bytes),
        delay_ns=impairment.delay_ns,
        jitter_ns=impairment.jitter_ns,
        loss=(0 if model else chances.fraction(impairment.loss), 0),
        gemodel=model,
        duplicate=chances.correlated(impairment.duplicate, impairment.duplicate_correlation),
        corrupt=chances.correlated(impairment.corrupt, impairment.corrupt_correlation),
        reorder=chances.correlated(impairment.reorder, impairment.reorder_correlation),
        gap=impairment.reorder_gap if impairment.reorder else 0,
        bytes_per_second=ORDER_KEEPING_RATE if impairment.jitter_ns and impairment.keep_order else 0,
        ecn=impairment.ecn,
        slot=impairment.slot,
        seed=impairment.seed,
        table_id=table_id,
        mark=mark | (marks.NETEM_LOSS_CORRELATED if impairment.loss_correlation else 0),
    )


def needs_netem(impairment: Impairment) -> bool:
    return any(getattr(impairment, OPTIONS[name].field) for name in NETEM_EFFECTS)


@functools.lru_cache(maxsize=2048)
def settings_for(impairment: Impairment, frame_bytes: int, table_id: int, label: int) -> tuple[Tbf | Netem | Fifo, ...]:
    """From the top of the stack down. The top one carries the label."""
    with_netem = needs_netem(impairment)
    if not (impairment.rate_bps or with_netem):
        return (_PASSAGE,) if impairment.drop else ()
    if not impairment.rate_bps:
        return (netem_for(impairment, frame_bytes, table_id, label),)
    middle = (netem_for(impairment, frame_bytes, table_id, 0),) if with_netem else ()
    return (_tbf(impairment, frame_bytes, label), *middle, sizing.fifo_for(impairment, frame_bytes))


def burst_bytes(tbf: Tbf, frame_bytes: int) -> int:
    """The likeliest of the bursts that dump as these ticks."""

    def fits(burst: float) -> bool:
        return sizing.burst_ticks(round(burst), tbf.bytes_per_second) == tbf.burst_ticks

    # The least and the most that may be asked for are tried too, since an estimate could fall outside them.
    for usual in (sizing.default_burst_bytes(tbf.bytes_per_second, frame_bytes), frame_bytes, MAX_BURST_BYTES):
        if fits(usual):
            return usual
    decimal, binary = round(simplest(tbf.burst_bytes, fits)), round(tbf.burst_bytes / 1024) * 1024
    return binary if fits(binary) and binary // 1024 < int(str(decimal).rstrip("0") or 0) else decimal


def _queue(tbf: Tbf, packets: int, frame_bytes: int) -> Queue | None:
    if not tbf.mark & marks.TBF_QUEUE_IN_TIME:
        return Queue(packets) if tbf.mark & marks.TBF_QUEUE_IN_PACKETS and packets else None
    rate, held = tbf.bytes_per_second, (tbf.limit_bytes, packets)
    longest_ns = sizing.ceil_div(MAX_PACKETS * frame_bytes * SECOND, rate)
    if sizing.queue_for_time(longest_ns, rate, frame_bytes) == held:
        return Queue(duration_ns=longest_ns)
    # The bytes stay true when the MTU changes, so the frames count only where the bytes are saturated.
    which, unit_bytes = (0, 1) if tbf.limit_bytes < sizing.U32_MAX else (1, frame_bytes)
    ns = simplest(
        (held[which] - 0.5) * unit_bytes * SECOND / rate,
        lambda ns: sizing.queue_for_time(round(ns), rate, frame_bytes)[: which + 1] == held[: which + 1],
    )
    return Queue(duration_ns=max(1, round(ns)))


def _tbf_options(tbf: Tbf, packets: int, frame_bytes: int) -> dict[str, Any]:
    burst = burst_bytes(tbf, frame_bytes) if tbf.mark & marks.TBF_BURST_GIVEN else 0
    return {"rate": tbf.bytes_per_second * 8, "burst": burst, "queue": _queue(tbf, packets, frame_bytes)}


def _netem_options(netem: Netem, distribution: str) -> dict[str, Any]:
    found: dict[str, Any] = {
        "delay": netem.delay_ns,
        "jitter": netem.jitter_ns,
        "distribution": distribution,
        "keep_order": bool(netem.bytes_per_second),
        "limit": netem.limit if netem.mark & marks.NETEM_LIMIT_GIVEN else 0,
        "seed": netem.seed,
        "ecn": netem.ecn,
        "slot": netem.slot,
    }
    pairs = {"duplicate": netem.duplicate, "corrupt": netem.corrupt}
    if netem.gap and (netem.delay_ns or netem.jitter_ns):
        pairs["reorder"], found["reorder_gap"] = netem.reorder, netem.gap
    if not netem.gemodel:
        pairs["loss"] = netem.loss
    elif netem.mark & marks.NETEM_LOSS_CORRELATED and netem.gemodel[2:] == (0, 0):
        found["loss"], found["loss_correlation"] = chances.from_correlated_loss(netem.gemodel)
    else:
        found["gemodel"] = chances.from_gemodel(netem.gemodel)
    for name, pair in pairs.items():
        if pair[0]:
            found[name], found[f"{name}_correlation"] = chances.from_correlated(pair)
    return found


def queue_packets(settings: Sequence[Settings], frame_bytes: int) -> int:
    return next((item.full_frames(frame_bytes) for item in settings if isinstance(item, Fifo)), 0)


@functools.lru_cache(maxsize=2048)
def impairment_of(settings: tuple[Settings, ...], frame_bytes: int, distribution: str) -> Impairment:
    """What packets get from these settings, as far as our options can say it."""
    found: dict[str, Any] = {}
    for item in settings:
        if isinstance(item, Tbf):
            found.update(_tbf_options(item, queue_packets(settings, frame_bytes), frame_bytes))
        elif isinstance(item, Netem):
            found.update(_netem_options(item, distribution))
    return build("", found, stated=())


def satisfies(held: Settings, wanted: Settings) -> bool:
    """A kernel that ignores seeds is doing all that it can."""
    if isinstance(held, Netem) and isinstance(wanted, Netem) and not held.takes_seed:
        return held == replace(wanted, seed=None)
    return held == wanted
