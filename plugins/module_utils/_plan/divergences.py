"""What a link cannot do at all, and how what it does differs from the request."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from .._model import options
from .._model.errors import about
from .._model.impairment import MAX_PACKETS, Impairment
from .._model.rule import Table
from .._model.units import SECOND, format_duration, format_rate
from .._netlink.links import Link
from .._tc import netem, sizing

KERNEL_ROUNDED, KERNEL_REJECTED, UNSUPPORTED = "kernel-rounded", "kernel-rejected", "unsupported-by-backend"
FOREIGN_STATE, NOT_RESTORED = "foreign-state", "not-restored"
# tbf dumps the time that its burst takes in 32 bits of ticks.
_LONGEST_BURST_S = sizing.U32_MAX * sizing.TICK_NS // SECOND
_NOT_IMPLEMENTED = ("seed", "delay_correlation")


class Divergence(NamedTuple):
    """One difference. `field` is an option's name, and the two values are written as that option is."""

    field: str
    requested: Any
    applied: Any
    reason: str


def check_possible(impairment: Impairment, link: Link) -> None:
    if not impairment.rate_bps:
        return
    rate, frame = sizing.bytes_per_second(impairment.rate_bps), link.frame_bytes
    burst = sizing.burst_bytes(impairment, frame)
    if burst < frame:
        problem = f"is smaller than a frame on {link.name}, so full frames would never pass."
        raise about("burst", f": {burst} {problem} Give at least {frame} bytes.", burst)
    if burst > rate * _LONGEST_BURST_S:
        asked, least = format_rate(impairment.rate_bps), format_rate(8 * sizing.ceil_div(burst, _LONGEST_BURST_S))
        problem = f"is too low for a burst of {burst} bytes on {link.name}."
        raise about("rate", f": {asked} {problem} The minimum is {least}, or give a smaller burst.", asked)


def _read_back(requested: Impairment, applied: Impairment) -> Iterator[Divergence]:
    asked, held = options.formatted(requested), options.formatted(applied)
    for name, value in asked.items():
        if held.get(name) != value:
            absent = "0%" if name == "delay_correlation" else None
            reason = UNSUPPORTED if name in _NOT_IMPLEMENTED else KERNEL_ROUNDED
            yield Divergence(name, value, held.get(name, absent), reason)


def _mean_delay(impairment: Impairment, table: Table | None) -> Iterator[Divergence]:
    """Finds a mean that has risen, because netem sends at once where it draws a negative delay."""
    delay, jitter = impairment.delay_ns, impairment.jitter_ns
    if 4 * jitter <= delay:
        return
    if table and (entries := netem.entries_of(table)):
        draws = [delay + entry * jitter // 8192 for entry in entries]
        mean = sum(max(0, draw) for draw in draws) // len(draws)
        rise = mean - sum(draws) // len(draws)
    else:
        rise = max(0, jitter - delay) ** 2 // (4 * jitter)
        mean = delay + rise
    if 100 * rise > delay:
        yield Divergence("delay", format_duration(delay), format_duration(round(mean, -3) or mean), KERNEL_ROUNDED)


def _sizes(impairment: Impairment, frame_bytes: int) -> Iterator[Divergence]:
    rate, queue = sizing.bytes_per_second(impairment.rate_bps), impairment.queue
    if queue and 0 < queue.duration_ns * rate < frame_bytes * SECOND:
        one_frame = format_duration(round(frame_bytes * SECOND // rate, -1))
        yield Divergence("queue", format_duration(queue.duration_ns), one_frame, KERNEL_ROUNDED)
    needed = sizing.in_flight(impairment, frame_bytes)
    if needed > MAX_PACKETS and not impairment.limit:
        yield Divergence("limit", needed, MAX_PACKETS, UNSUPPORTED)


def divergences(requested: Impairment, applied: Impairment, table: Table | None, link: Link) -> list[Divergence]:
    found = [*(_read_back(requested, applied) if requested != applied else ()), *_mean_delay(requested, table)]
    found += _sizes(requested, link.frame_bytes)
    if table and table.written_entries > len(table.entries):
        sizes = (f"{table.name} ({count} entries)" for count in (table.written_entries, len(table.entries)))
        found.append(Divergence("distribution", next(sizes), next(sizes), KERNEL_REJECTED))
    return list({divergence.field: divergence for divergence in found}.values())
