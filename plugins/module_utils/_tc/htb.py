"""htb, the root that keeps rules apart. Its classes also hold the rates of scenarios. Mirrors net/sched/sch_htb.c."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from .._netlink import messages
from .._netlink.library import Layout
from .._netlink.messages import nest
from .objects import HTB, UNLIMITED, Rate, Settings
from .sizing import ETHERNET, U32_MAX

_STOCK = "rtnl.tcmsg.sched_htb.options"
_OPTIONS = Layout(
    _STOCK,
    (
        (1, "TCA_HTB_PARMS", Layout(f"{_STOCK}.htb_parms")),
        (5, "TCA_HTB_DIRECT_QLEN", "uint32"),
        (6, "TCA_HTB_RATE64", "uint64"),
        (7, "TCA_HTB_CEIL64", "uint64"),
    ),
)
_BUFFER_TICKS = 2**24
_QUANTUM_BYTES = 65536


@dataclass(frozen=True)
class Htb(Settings):
    kind = HTB

    def payloads(self, changing: bool) -> tuple[bytes, ...]:
        """Class 0 does not exist, so packets that no filter claims go straight out. An ifb's txqueuelen is tiny."""
        return (messages.pack(_OPTIONS, TCA_HTB_INIT=nest(version=3, rate2quantum=10), TCA_HTB_DIRECT_QLEN=1000),)


def encode_class(rate: Rate) -> bytes:
    """A class below the root has no one to borrow from, so its ceiling has no effect."""
    parameters = nest(
        rate___reserved=ETHERNET,
        rate=min(rate.bytes_per_second, U32_MAX),
        ceil___reserved=ETHERNET,
        ceil=U32_MAX,
        buffer=_BUFFER_TICKS if rate.bytes_per_second == UNLIMITED else rate.burst_ticks,
        cbuffer=_BUFFER_TICKS,
        quantum=_QUANTUM_BYTES,
    )
    wide = {"TCA_HTB_RATE64": rate.bytes_per_second, "TCA_HTB_CEIL64": UNLIMITED}
    return messages.pack(_OPTIONS, TCA_HTB_PARMS=parameters, **wide)


def class_fields(data: bytes) -> dict[str, Any]:
    """Returns the parameters of a class, with its rate and its ceiling in full."""
    found = messages.unpack(_OPTIONS, data)
    fields = {"rate": 0, "ceil": 0, "buffer": 0, "cbuffer": 0, **found.get("TCA_HTB_PARMS", {})}
    return {**fields, **{name: found.get(f"TCA_HTB_{name.upper()}64", fields[name]) for name in ("rate", "ceil")}}


@functools.lru_cache(maxsize=1024)
def decode_class(data: bytes) -> Rate:
    """tc gives a class its rate as its ceiling, which tells it from ours."""
    fields = class_fields(data)
    return Rate(fields["rate"], 0 if fields["rate"] == UNLIMITED else fields["buffer"], fields["ceil"] >= UNLIMITED)
