"""The options of htb, which keeps rules apart and holds the rates of scenarios. Mirrors linux/pkt_sched.h."""

from __future__ import annotations

import struct

from .._plan.sizing import U32_MAX
from .attributes import U32, U64, numbers, pack_attributes, unpack_attributes
from .tbf import ETHERNET

_PARMS, _INIT, _DIRECT_QLEN, _RATE64, _CEIL64 = 1, 2, 5, 6, 7
_GLOBAL = struct.Struct("=5I")  # version, rate to quantum, default class, debug, direct packets
_CLASS = struct.Struct("=xB6xIxB6xI5I")  # two ratespecs, buffer, cbuffer, quantum, level, prio

# Class 0 does not exist, so packets that no filter claims go straight out. A helper's own txqueuelen is tiny.
QDISC_OPTIONS = pack_attributes({_INIT: _GLOBAL.pack(3, 10, 0, 0, 0), _DIRECT_QLEN: U32.pack(1000)})

_UNLIMITED = 2**42
_BUFFER_TICKS = 2**24
_QUANTUM_BYTES = 65536


def encode_class(rate: int, burst_ticks: int, ceiling: int, ceiling_ticks: int) -> bytes:
    """Rates are in bytes a second."""
    rates = (ETHERNET, min(rate, U32_MAX), ETHERNET, min(ceiling, U32_MAX))
    fixed = _CLASS.pack(*rates, burst_ticks, ceiling_ticks, _QUANTUM_BYTES, 0, 0)
    return pack_attributes({_PARMS: fixed, _RATE64: U64.pack(rate), _CEIL64: U64.pack(ceiling)})


def decode_class(data: bytes) -> tuple[int, int, int, int]:
    found = unpack_attributes(data)
    _layer, rate, _layer, ceiling, burst_ticks, ceiling_ticks = numbers(_CLASS, found.get(_PARMS))[:6]
    (rate64,), (ceiling64,) = numbers(U64, found.get(_RATE64)), numbers(U64, found.get(_CEIL64))
    return max(rate, rate64), burst_ticks, max(ceiling, ceiling64), ceiling_ticks


CLASS_OPTIONS = encode_class(_UNLIMITED, _BUFFER_TICKS, _UNLIMITED, _BUFFER_TICKS)
# What the dump of a class with no rate has in it.
NO_RATE = pack_attributes({_RATE64: U64.pack(_UNLIMITED)})
