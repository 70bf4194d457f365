"""The options of htb, which we use only to keep rules apart. Mirrors linux/pkt_sched.h."""

from __future__ import annotations

import struct

from .._plan.sizing import U32_MAX
from .attributes import U32, U64, pack_attributes
from .tbf import ETHERNET

_PARMS, _INIT, _DIRECT_QLEN, _RATE64, _CEIL64 = 1, 2, 5, 6, 7
_GLOBAL = struct.Struct("=5I")  # version, rate to quantum, default class, debug, direct packets
_CLASS = struct.Struct("=xB6xIxB6xI5I")  # two ratespecs, buffer, cbuffer, quantum, level, prio

# Class 0 does not exist, so packets that no filter claims go straight out. A helper's own txqueuelen is tiny.
QDISC_OPTIONS = pack_attributes({_INIT: _GLOBAL.pack(3, 10, 0, 0, 0), _DIRECT_QLEN: U32.pack(1000)})

_UNLIMITED = U64.pack(2**42)
_BUFFER_TICKS = 2**24
_QUANTUM_BYTES = 65536
CLASS_OPTIONS = pack_attributes(
    {
        _PARMS: _CLASS.pack(ETHERNET, U32_MAX, ETHERNET, U32_MAX, _BUFFER_TICKS, _BUFFER_TICKS, _QUANTUM_BYTES, 0, 0),
        _RATE64: _UNLIMITED,
        _CEIL64: _UNLIMITED,
    }
)
