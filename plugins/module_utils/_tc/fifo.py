"""pfifo and bfifo, which queue packets for a rate. Mirrors net/sched/sch_fifo.c."""

from __future__ import annotations

from dataclasses import dataclass

from .._model.impairment import Impairment
from .._netlink import messages
from .._netlink.library import Layout
from . import sizing
from .objects import BFIFO, PFIFO, Settings

# pyroute2 has the limit as signed, and a bfifo's can be 2 GiB.
_OPTIONS = Layout("rtnl.tcmsg.sched_pfifo.options", fields=(("limit", "I"),))


@dataclass(frozen=True)
class Fifo(Settings):
    limit: int
    in_bytes: bool = False

    @property
    def kind(self) -> str:  # type: ignore[override]
        return BFIFO if self.in_bytes else PFIFO

    def payloads(self, changing: bool) -> tuple[bytes, ...]:
        return (messages.pack(_OPTIONS, limit=self.limit),)

    def room(self, frame_bytes: int) -> int:
        return self.limit // frame_bytes if self.in_bytes else self.limit


def decode(data: bytes, in_bytes: bool) -> Fifo:
    return Fifo(messages.unpack(_OPTIONS, data)["limit"], in_bytes)


def for_impairment(impairment: Impairment, frame_bytes: int) -> Fifo:
    packets, in_bytes = sizing.queue_size(impairment, frame_bytes)[1], sizing.counts_bytes(impairment, frame_bytes)
    return Fifo(packets * frame_bytes if in_bytes else packets, in_bytes)
