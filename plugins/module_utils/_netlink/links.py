"""Network devices: finding them, and making an ifb."""

from __future__ import annotations

import errno
import os
from collections.abc import Collection
from typing import Any, NamedTuple

from .._model.errors import KernelError
from .._model.ports import BINDINGS
from .connection import CREATE, Netlink
from .library import Layout
from .messages import Reply, Request, nest

NEW, DELETE, GET, SET = 16, 17, 18, 19
UP = 0x1

# Few callers want the many attributes of a device's kind, so they stay as bytes.
_INFO = Layout("rtnl.ifinfmsg.ifinfmsg.ifinfo", ((2, "IFLA_INFO_DATA", "cdata"), (5, "IFLA_INFO_SLAVE_DATA", "cdata")))
_LINK = Layout("rtnl.ifinfmsg.ifinfmsg", ((18, "IFLA_LINKINFO", _INFO),))
_LOOPBACK = 0x8
_ETHERNET_TYPES = (1, 772)
_WITHOUT_STATS = {"IFLA_EXT_MASK": 8}
_LONGEST_NAME = 15
# Above this many, one listing is cheaper than asking for each, unless the host has very many more.
_FEW = 16


class Link(NamedTuple):
    """A network device. `lower` is the one that it sends through, and `details` are the attributes of its kind."""

    index: int  # type: ignore[assignment]
    name: str
    altnames: tuple[str, ...] = ()
    mtu: int = 1500
    txqueuelen: int = 1000
    kind: str = ""
    ethernet: bool = True
    loopback: bool = False
    up: bool = True
    master: int = 0
    lower: int = 0
    details: bytes = b""

    @property
    def frame_bytes(self) -> int:
        return self.mtu + 14

    @property
    def port(self) -> str | None:
        """`port1` or `port2` where an appliance has bound this device."""
        return next((port for port, altname in BINDINGS.items() if altname in self.altnames), None)


def _link(reply: Reply) -> Link:
    info = reply.get("IFLA_LINKINFO", {})
    return Link(
        index=reply["index"],
        name=os.fsdecode(reply.get("IFLA_IFNAME")),
        altnames=tuple(map(os.fsdecode, reply.get("IFLA_PROP_LIST", {}).get("repeated", ()))),
        mtu=reply.get("IFLA_MTU"),
        txqueuelen=reply.get("IFLA_TXQLEN"),
        kind=info.get("IFLA_INFO_KIND", ""),
        ethernet=reply["ifi_type"] in _ETHERNET_TYPES,
        loopback=bool(reply["flags"] & _LOOPBACK),
        up=bool(reply["flags"] & UP),
        master=reply.get("IFLA_MASTER", 0),
        lower=reply.get("IFLA_LINK", 0) if reply.get("IFLA_LINK_NETNSID") is None else 0,
        details=info.get("IFLA_INFO_DATA", b""),
    )


def _named(name: str) -> dict[str, Any]:
    encoded = os.fsencode(name)
    return {"IFLA_IFNAME" if len(encoded) <= _LONGEST_NAME else "IFLA_ALT_IFNAME": encoded}


def list_links(netlink: Netlink) -> list[Link]:
    return sorted(map(_link, netlink.dump(Request(_LINK, GET, _WITHOUT_STATS))))


def find_link(netlink: Netlink, key: int | str) -> Link | None:
    """Finds a device by ifindex, name or altname."""
    selector = {"index": key} if isinstance(key, int) else _named(key)
    try:
        return _link(netlink.get(Request(_LINK, GET, {**selector, **_WITHOUT_STATS})))
    except KernelError as error:
        # A kernel without altnames, or a name too long to be one, gives the last two.
        if error.code in (errno.ENODEV, errno.EINVAL, errno.ERANGE):
            return None
        raise


def find_links(netlink: Netlink, keys: Collection[int | str]) -> list[Link]:
    """Finds at least those of `keys` that exist."""
    if len(keys) > _FEW:
        return list_links(netlink)
    return [link for link in (find_link(netlink, key) for key in keys) if link]


def add_ifb(name: str, mtu: int) -> Request:
    """Makes an ifb, or brings one that exists back up."""
    values = {"IFLA_MTU": mtu, "IFLA_TXQLEN": 1000, "IFLA_LINKINFO": nest(IFLA_INFO_KIND="ifb")}
    return Request(_LINK, NEW, {"flags": UP, "change": UP, **_named(name), **values}, CREATE)


def delete_link(index: int) -> Request:
    return Request(_LINK, DELETE, {"index": index})


def set_txqueuelen(index: int, packets: int) -> Request:
    return Request(_LINK, SET, {"index": index, "IFLA_TXQLEN": packets})
