"""The wire form of an impairment: integers with their unit in the key, and tagged variants."""

from __future__ import annotations

from typing import Any

from .impairment import Impairment


def _nonzero(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _latency(impairment: Impairment) -> dict[str, Any]:
    if not impairment.jitter_ns:
        return {"kind": "constant", "delay_ns": impairment.delay_ns} if impairment.delay_ns else {}
    return {
        "kind": "stochastic",
        "delay_ns": impairment.delay_ns,
        "jitter_ns": impairment.jitter_ns,
        "distribution": impairment.distribution,
        "keep_order": impairment.keep_order,
    }


def _chance(percent: float, correlation: float, **more: Any) -> dict[str, Any]:
    return {**more, **_nonzero(percent=percent, correlation_percent=correlation)} if percent else {}


def _loss(impairment: Impairment) -> dict[str, Any]:
    if impairment.gemodel:
        chances = {f"{key}_percent": value for key, value in vars(impairment.gemodel).items()}
        return {"model": "gilbert-elliott", **chances}
    return _chance(impairment.loss, impairment.loss_correlation, model="random")


def _queue(impairment: Impairment, packets: int) -> dict[str, Any]:
    if impairment.queue and impairment.queue.duration_ns:
        return {"unit": "time", "duration_ns": impairment.queue.duration_ns, "size": packets}
    return {"unit": "packets", "size": packets} if packets else {}


def _slot(impairment: Impairment) -> dict[str, Any]:
    slot = impairment.slot
    if not slot:
        return {}
    caps = _nonzero(packets=slot.packets, bytes=slot.size_bytes)
    return {"min_delay_ns": slot.min_delay_ns, "max_delay_ns": slot.max_delay_ns, **caps}


def _drop(impairment: Impairment) -> dict[str, Any]:
    if not impairment.drop:
        return {}
    from .drop import wire_drop

    return wire_drop(impairment.drop)


def to_wire(impairment: Impairment, burst_bytes: int, queue_packets: int) -> dict[str, Any]:
    """The burst and the queue are those in force, whether they were given or sized by us."""
    wire = _nonzero(
        latency=_latency(impairment),
        loss=_loss(impairment),
        duplicate=_chance(impairment.duplicate, impairment.duplicate_correlation),
        corrupt=_chance(impairment.corrupt, impairment.corrupt_correlation),
        reorder=_chance(impairment.reorder, impairment.reorder_correlation, gap=impairment.reorder_gap),
        rate=_nonzero(bits_per_second=impairment.rate_bps, burst_bytes=burst_bytes),
        queue=impairment.rate_bps and _queue(impairment, queue_packets),
        limit=_nonzero(packets=impairment.limit),
        ecn=impairment.ecn,
        slot=_slot(impairment),
        drop=_drop(impairment),
    )
    return wire if impairment.seed is None else {**wire, "seed": impairment.seed}
