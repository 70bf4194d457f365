"""plug, a fifo in bytes that can hold its packets back, and so stalls a link. Mirrors net/sched/sch_plug.c."""

from __future__ import annotations

from dataclasses import dataclass

from .._netlink import messages
from .._netlink.library import Layout
from .objects import PLUG, Settings

_OPTIONS = Layout("rtnl.tcmsg.sched_plug.options")
_HOLD, _RELEASE, _LIMIT = 0, 2, 3


@dataclass(frozen=True)
class Plug(Settings):
    """The kernel dumps none of its settings, so one that was read has no `limit`."""

    limit: int | None = None
    stalled: bool = False

    kind = PLUG

    def payloads(self, changing: bool) -> tuple[bytes | None, ...]:
        """Each message is one command, and the one that makes the qdisc takes none."""
        limit = (messages.pack(_OPTIONS, action=_LIMIT, limit=self.limit),) if self.limit else ()
        state = messages.pack(_OPTIONS, action=_HOLD if self.stalled else _RELEASE, limit=0)
        return *(() if changing else (None,)), *limit, state

    def satisfies(self, wanted: object) -> bool:
        return self == wanted or (self.limit is None and isinstance(wanted, Plug))
