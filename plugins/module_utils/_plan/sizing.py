"""How large buckets, queues and delay lines must be, and how long packets stay in them."""

from __future__ import annotations

from collections.abc import Iterable

from .._model.impairment import MAX_PACKETS, Impairment
from .._model.units import MILLISECOND, SECOND
from .objects import Fifo, Netem, Qdisc, Tbf

U32_MAX = 2**32 - 1
TICK_NS = 64

_SMALLEST_FRAME_BYTES = 42
_FEWEST_QUEUED = 5
MOST_QUEUED_BYTES = 2**31
_LIMIT_WITH_RATE, _LIMIT_WITHOUT_RATE = 1000, 100_000


def ceil_div(amount: int, step: int) -> int:
    return -(-amount // step)


def bytes_per_second(rate_bps: int) -> int:
    return (rate_bps + 4) // 8


def default_burst_bytes(rate: int, frame_bytes: int) -> int:
    return max(2 * frame_bytes, rate // 1000)


def burst_ticks(burst_bytes: int, rate: int) -> int:
    """What tbf will dump for this burst: its own fixed-point arithmetic (psched_ratecfg_precompute)."""
    factor, shift = SECOND, 0
    while not (factor // rate & 1 << 31 or factor & 1 << 63):
        factor <<= 1
        shift += 1
    return (burst_bytes * (factor // rate & U32_MAX) >> shift) // TICK_NS & U32_MAX


def burst_estimate(ticks: int, rate: int) -> int:
    """The middle of the bursts that take so many ticks."""
    return ((2 * ticks + 1) * TICK_NS * rate + SECOND) // (2 * SECOND)


def queue_for_time(duration_ns: int, rate: int, frame_bytes: int) -> tuple[int, int]:
    """In bytes, and in full frames."""
    size = min(ceil_div(duration_ns * rate, SECOND), MAX_PACKETS * frame_bytes)
    return min(size, U32_MAX), ceil_div(size, frame_bytes)


def queue_size(impairment: Impairment, frame_bytes: int) -> tuple[int, int]:
    """In bytes, and in packets."""
    rate, queue = bytes_per_second(impairment.rate_bps), impairment.queue
    if queue and queue.duration_ns:
        return queue_for_time(queue.duration_ns, rate, frame_bytes)
    by_default = queue_for_time(max(50 * MILLISECOND, 2 * impairment.delay_ns), rate, frame_bytes)[1]
    packets = queue.packets if queue else max(by_default, _FEWEST_QUEUED)
    return min(packets * frame_bytes, U32_MAX), packets


def fifo_for(impairment: Impairment, frame_bytes: int) -> Fifo:
    """A time is counted in bytes, so that it holds for small packets and for GSO bundles too.

    tbf passes a bundle whole if it fits the burst, and one that is larger than a bfifo would never get in.
    """
    packets = queue_size(impairment, frame_bytes)[1]
    burst = impairment.burst_bytes or default_burst_bytes(bytes_per_second(impairment.rate_bps), frame_bytes)
    if (impairment.queue and impairment.queue.packets) or not burst <= packets * frame_bytes <= MOST_QUEUED_BYTES:
        return Fifo(packets)
    return Fifo(packets * frame_bytes, in_bytes=True)


def longest_delay_ns(line: Impairment | Netem) -> int:
    """No table entry exceeds four times the jitter."""
    return line.delay_ns + 4 * line.jitter_ns + (line.slot.max_delay_ns if line.slot else 0)


def in_flight(impairment: Impairment, frame_bytes: int) -> int:
    """Frames of this size that the delay holds at the full rate."""
    return ceil_div(longest_delay_ns(impairment) * bytes_per_second(impairment.rate_bps), SECOND * frame_bytes)


def default_limit(impairment: Impairment, frame_bytes: int) -> int:
    """netem counts packets that are only being delayed, and on some kernels those in its child too."""
    if not impairment.rate_bps:
        return _LIMIT_WITHOUT_RATE
    queued = fifo_for(impairment, frame_bytes).full_frames(_SMALLEST_FRAME_BYTES)
    needed = in_flight(impairment, _SMALLEST_FRAME_BYTES) + queued
    return min(max(needed, _LIMIT_WITH_RATE), MAX_PACKETS)


def sending_ns(size_bytes: int, tbf: Tbf) -> int:
    return size_bytes * SECOND // tbf.bytes_per_second


def residence_ns(stack: Iterable[Qdisc]) -> int:
    """How long the last packet that entered takes to leave, at worst."""
    total = 0
    for qdisc in stack:
        if isinstance(qdisc.settings, Netem):
            total += longest_delay_ns(qdisc.settings)
        elif isinstance(qdisc.settings, Tbf):
            waiting = max(qdisc.settings.limit_bytes, qdisc.counters.get("backlog_bytes", 0))
            total += sending_ns(waiting, qdisc.settings)
    return total
