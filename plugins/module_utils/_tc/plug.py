"""plug, a fifo in bytes that can hold its packets back, and so stalls a link. Mirrors net/sched/sch_plug.c."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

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
        limit = (_command(_LIMIT, self.limit),) if self.limit else ()
        return *(() if changing else (None,)), *limit, _command(_HOLD if self.stalled else _RELEASE, 0)

    def satisfies(self, wanted: object) -> bool:
        return self == wanted or (self.limit is None and isinstance(wanted, Plug))

    def with_room_of(self, earlier: Plug) -> Plug:
        return replace(self, limit=self.limit and max(self.limit, earlier.limit or 0))


@functools.lru_cache(maxsize=64)
def _command(action: int, limit_bytes: int) -> bytes:
    return messages.pack(_OPTIONS, action=action, limit=limit_bytes)
