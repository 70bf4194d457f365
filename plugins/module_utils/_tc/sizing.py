"""How large buckets, queues and delay lines must be."""

from __future__ import annotations

from .._model.impairment import MAX_PACKETS, Impairment, Slot
from .._model.units import MILLISECOND, SECOND

U32_MAX = 2**32 - 1
TICK_NS = 64
# The link layer of a rate, which pyroute2 calls its reserved field. With it, the kernel needs no rate table.
ETHERNET = 1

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


def burst_bytes(impairment: Impairment, frame_bytes: int) -> int:
    return impairment.burst_bytes or default_burst_bytes(bytes_per_second(impairment.rate_bps), frame_bytes)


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
    """Returns the queue that holds this time, in bytes and in full frames."""
    size = min(ceil_div(duration_ns * rate, SECOND), MAX_PACKETS * frame_bytes)
    return min(size, U32_MAX), ceil_div(size, frame_bytes)


def queue_size(impairment: Impairment, frame_bytes: int) -> tuple[int, int]:
    """Returns the queue, given or not, in bytes and in packets."""
    rate, queue = bytes_per_second(impairment.rate_bps), impairment.queue
    if queue and queue.duration_ns:
        return queue_for_time(queue.duration_ns, rate, frame_bytes)
    by_default = queue_for_time(max(50 * MILLISECOND, 2 * impairment.delay_ns), rate, frame_bytes)[1]
    packets = queue.packets if queue else max(by_default, _FEWEST_QUEUED)
    return min(packets * frame_bytes, U32_MAX), packets


def counts_bytes(impairment: Impairment, frame_bytes: int) -> bool:
    """Whether the queue is a bfifo. A time is counted in bytes, so that it holds for small packets and GSO bundles.

    tbf passes a bundle whole if it fits the burst, and one that is larger than a bfifo would never get in.
    """
    size = queue_size(impairment, frame_bytes)[1] * frame_bytes
    in_packets = impairment.queue and impairment.queue.packets
    return not in_packets and burst_bytes(impairment, frame_bytes) <= size <= MOST_QUEUED_BYTES


def longest_delay_ns(delay_ns: int, jitter_ns: int, slot: Slot | None) -> int:
    """Returns the longest that netem holds a packet. No table entry exceeds four times the jitter."""
    return delay_ns + 4 * jitter_ns + (slot.max_delay_ns if slot else 0)


def in_flight(impairment: Impairment, frame_bytes: int) -> int:
    """Returns how many frames of this size the delay holds at the full rate."""
    longest_ns = longest_delay_ns(impairment.delay_ns, impairment.jitter_ns, impairment.slot)
    return ceil_div(longest_ns * bytes_per_second(impairment.rate_bps), SECOND * frame_bytes)


def default_limit(impairment: Impairment, frame_bytes: int) -> int:
    """Sizes netem's limit, which counts packets that are only delayed, and on some kernels those in its child."""
    if not impairment.rate_bps:
        return _LIMIT_WITHOUT_RATE
    queued = queue_size(impairment, frame_bytes)[1]
    if counts_bytes(impairment, frame_bytes):
        queued = queued * frame_bytes // _SMALLEST_FRAME_BYTES
    return min(max(in_flight(impairment, _SMALLEST_FRAME_BYTES) + queued, _LIMIT_WITH_RATE), MAX_PACKETS)
