"""tbf, the token bucket that carries out `rate`. Mirrors net/sched/sch_tbf.c."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any

from .._model.impairment import MAX_PACKETS, Impairment, Queue
from .._model.options import MAX_BURST_BYTES
from .._model.units import SECOND, simplest
from .._netlink import messages
from .._netlink.library import Layout
from . import sizing
from .objects import TBF, Settings
from .sizing import ETHERNET, U32_MAX

_STOCK = "rtnl.tcmsg.sched_tbf.options"
_OPTIONS = Layout(
    _STOCK,
    (
        (1, "TCA_TBF_PARMS", Layout(f"{_STOCK}.tbf_parms")),
        (4, "TCA_TBF_RATE64", "uint64"),
        (6, "TCA_TBF_BURST", "uint32"),
    ),
)


@dataclass(frozen=True)
class Tbf(Settings):
    """The kernel dumps the burst only as `burst_ticks`, so `burst_bytes` is an estimate once read.

    `limit` is in bytes. `mtu` has no effect without a peak rate. Only format 1 used it.
    """

    bytes_per_second: int
    burst_ticks: int
    limit: int
    burst_bytes: int = field(compare=False)
    mtu: int = field(default=0, compare=False)

    kind = TBF

    def payloads(self, changing: bool) -> tuple[bytes, ...]:
        return (encode(self),)

    def residence_ns(self, backlog_bytes: int) -> int:
        return max(self.limit, backlog_bytes) * SECOND // self.bytes_per_second


def encode(tbf: Tbf) -> bytes:
    rate = tbf.bytes_per_second
    fields = messages.nest(rate___reserved=ETHERNET, rate=min(rate, U32_MAX), limit=tbf.limit, buffer=tbf.burst_ticks)
    wide = rate if rate > U32_MAX else None
    return messages.pack(_OPTIONS, TCA_TBF_PARMS=fields, TCA_TBF_RATE64=wide, TCA_TBF_BURST=tbf.burst_bytes)


def decode(data: bytes) -> Tbf:
    found = messages.unpack(_OPTIONS, data)
    rate, ticks, limit, mtu = (found.get("TCA_TBF_PARMS", {}).get(key, 0) for key in ("rate", "buffer", "limit", "mtu"))
    rate = max(1, rate, found.get("TCA_TBF_RATE64", 0))
    return Tbf(rate, ticks, limit, sizing.burst_estimate(ticks, rate), mtu)


def for_impairment(impairment: Impairment, frame_bytes: int) -> Tbf:
    rate, burst = sizing.bytes_per_second(impairment.rate_bps), sizing.burst_bytes(impairment, frame_bytes)
    return Tbf(rate, sizing.burst_ticks(burst, rate), sizing.queue_size(impairment, frame_bytes)[0], burst)


@functools.lru_cache(maxsize=1024)
def likeliest_burst(rate: int, ticks: int, frame_bytes: int) -> int:
    """Picks, among the bursts that dump as these ticks, the one that someone would have typed."""

    def fits(burst: float) -> bool:
        return sizing.burst_ticks(round(burst), rate) == ticks

    # The least and the most that may be asked for are tried too, since an estimate could fall outside them.
    for usual in (sizing.default_burst_bytes(rate, frame_bytes), frame_bytes, MAX_BURST_BYTES):
        if fits(usual):
            return usual
    estimate = sizing.burst_estimate(ticks, rate)
    decimal, binary = round(simplest(estimate, fits)), round(estimate / 1024) * 1024
    return binary if fits(binary) and binary // 1024 < int(str(decimal).rstrip("0") or 0) else decimal


def _queue_time(tbf: Tbf, packets: int, frame_bytes: int) -> Queue:
    rate, held = tbf.bytes_per_second, (tbf.limit, packets)
    longest_ns = sizing.ceil_div(MAX_PACKETS * frame_bytes * SECOND, rate)
    if sizing.queue_for_time(longest_ns, rate, frame_bytes) == held:
        return Queue(duration_ns=longest_ns)
    # The bytes stay true when the MTU changes, so the frames count only where the bytes are saturated.
    which, unit_bytes = (0, 1) if tbf.limit < U32_MAX else (1, frame_bytes)
    ns = simplest(
        (held[which] - 0.5) * unit_bytes * SECOND / rate,
        lambda ns: sizing.queue_for_time(round(ns), rate, frame_bytes)[: which + 1] == held[: which + 1],
    )
    return Queue(duration_ns=max(1, round(ns)))


def options_of(tbf: Tbf, packets: int, frame_bytes: int, asked: Impairment) -> dict[str, Any]:
    """Says what it does over a queue of so many packets. The burst and the queue count only if they were `asked`."""
    found: dict[str, Any] = {"rate": 8 * tbf.bytes_per_second}
    if asked.burst_bytes:
        found["burst"] = likeliest_burst(tbf.bytes_per_second, tbf.burst_ticks, frame_bytes)
    if asked.queue and (asked.queue.duration_ns or packets):
        found["queue"] = _queue_time(tbf, packets, frame_bytes) if asked.queue.duration_ns else Queue(packets)
    return found
