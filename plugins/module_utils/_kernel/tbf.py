"""The options of tbf. Mirrors linux/pkt_sched.h and net/sched/sch_tbf.c."""

from __future__ import annotations

import struct

from .._plan.objects import Tbf
from .._plan.sizing import U32_MAX, burst_estimate
from .attributes import U32, U64, numbers, pack_attributes, unpack_attributes

_PARMS, _RATE64, _BURST = 1, 4, 6
# Link layer and rate of the first ratespec; an empty peak rate; limit, buffer, mtu.
# Only a peak rate uses the mtu, so it carries the mark.
_QOPT = struct.Struct("=xB6xI12xIII")
# With a link layer and a burst in bytes, the kernel needs no rate table.
ETHERNET = 1


def encode(tbf: Tbf) -> bytes:
    rate = tbf.bytes_per_second
    return pack_attributes(
        {
            _PARMS: _QOPT.pack(ETHERNET, min(rate, U32_MAX), tbf.limit_bytes, tbf.burst_ticks, tbf.mark),
            _RATE64: U64.pack(rate) if rate > U32_MAX else None,
            _BURST: U32.pack(tbf.burst_bytes),
        }
    )


def decode(data: bytes) -> Tbf:
    found = unpack_attributes(data)
    _link_layer, low_rate, limit, ticks, mark = numbers(_QOPT, found.get(_PARMS))
    rate = max(1, low_rate, *numbers(U64, found.get(_RATE64)))
    return Tbf(rate, ticks, limit, mark, burst_estimate(ticks, rate))
