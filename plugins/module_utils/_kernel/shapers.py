"""The options of a scenario's htb class and of plug. Mirrors linux/pkt_sched.h.

A class below the root has no one to borrow from, so its ceiling has no effect. That and the ceiling's bucket carry the
rest of a `Shaper`, which is a stored format.
"""

from __future__ import annotations

import struct

from .._plan import handles
from .._plan.rigs import UNLIMITED, PlugCommand, Shaper
from . import htb, tc
from .netlink import Netlink, Reply

_PLUG = struct.Struct("=iI")
_QUEUE_BITS = (1 << 20) - 1
_STALLED, _BURST_GIVEN, _QUEUE_GIVEN, _MARKED = 1 << 20, 1 << 21, 1 << 22, 1 << 24


def encode_command(command: PlugCommand) -> bytes:
    return _PLUG.pack(command.action, command.limit_bytes)


def encode(shaper: Shaper) -> bytes:
    flags = _STALLED * shaper.stalled | _BURST_GIVEN * shaper.burst_given | _QUEUE_GIVEN * shaper.queue_given
    mark = _MARKED | flags | shaper.queue_packets
    return htb.encode_class(shaper.bytes_per_second, shaper.burst_ticks, UNLIMITED + shaper.token, mark)


def decode(reply: Reply) -> Shaper | None:
    rate, ticks, ceiling, mark = htb.decode_class(reply.get("OPTIONS", b""))
    if ceiling <= UNLIMITED:
        return None
    stalled, burst_given, queue_given = (bool(mark & flag) for flag in (_STALLED, _BURST_GIVEN, _QUEUE_GIVEN))
    counters = tc.counters_of(reply)
    return Shaper(ceiling - UNLIMITED, rate, ticks, mark & _QUEUE_BITS, stalled, burst_given, queue_given, counters)


def list_shapers(netlink: Netlink, index: int, root: int, slots: range = handles.RIG_SLOTS) -> dict[int, Shaper]:
    found = {reply["handle"] & 0xFFFF: decode(reply) for reply in tc.list_classes(netlink, index, root, slots)}
    return {slot: shaper for slot, shaper in found.items() if shaper}
