"""Network devices: finding them, and making our helper. Mirrors linux/if_link.h."""

from __future__ import annotations

import errno
import os
from collections.abc import Collection
from typing import Any

from .._model.errors import KernelError
from .._plan.objects import Link
from .attributes import iter_attributes, pack_attributes, unpack_attributes
from .netlink import CREATE, Layout, Netlink, Reply, Request

_NEW, _DELETE, _GET, _SET = 16, 17, 18, 19
_MESSAGE = Layout(
    (("family", "H"), ("type", "H"), ("index", "i"), ("flags", "I"), ("change", "I")),
    (
        (3, "NAME", "cdata"),
        (4, "MTU", "uint32"),
        (5, "LINK", "uint32"),
        (10, "MASTER", "uint32"),
        (13, "TXQLEN", "uint32"),
        (18, "INFO", "cdata"),
        (29, "EXT_MASK", "uint32"),
        (37, "LINK_NETNSID", "uint32"),
        (52, "ALTNAMES", "cdata"),
        (53, "ALTNAME", "cdata"),
    ),
    steady=True,
)
_INFO_KIND, _INFO_DATA = 1, 2
_UP, _LOOPBACK = 0x1, 0x8
_ETHERNET_TYPES = (1, 772)
_SKIP_STATS = 8
_LONGEST_NAME = 15
# Above this many, one listing is cheaper than asking for each, unless the host has very many more.
FEW = 16


def _text(data: bytes) -> str:
    return os.fsdecode(data.partition(b"\0")[0])


def _link(reply: Reply) -> Link:
    info = unpack_attributes(reply.get("INFO", b""))
    return Link(
        index=reply["index"],
        name=_text(reply["NAME"]),
        altnames=tuple(_text(name) for _number, name in iter_attributes(reply.get("ALTNAMES", b""))),
        mtu=reply["MTU"],
        txqueuelen=reply["TXQLEN"],
        kind=_text(info.get(_INFO_KIND, b"")),
        ethernet=reply["type"] in _ETHERNET_TYPES,
        loopback=bool(reply["flags"] & _LOOPBACK),
        up=bool(reply["flags"] & _UP),
        master=reply.get("MASTER", 0),
        lower=0 if "LINK_NETNSID" in reply else reply.get("LINK", 0),
        details=info.get(_INFO_DATA, b""),
    )


def _named(name: str) -> dict[str, Any]:
    encoded = os.fsencode(name)
    return {"NAME" if len(encoded) <= _LONGEST_NAME else "ALTNAME": encoded + b"\0"}


def list_links(netlink: Netlink) -> list[Link]:
    replies = netlink.dump(Request(_MESSAGE, _GET, {"EXT_MASK": _SKIP_STATS}))
    return sorted(map(_link, replies), key=lambda link: link.index)


def find_link(netlink: Netlink, key: int | str) -> Link | None:
    """By ifindex, name or altname."""
    selector = {"index": key} if isinstance(key, int) else _named(key)
    try:
        return _link(netlink.get(Request(_MESSAGE, _GET, {**selector, "EXT_MASK": _SKIP_STATS})))
    except KernelError as error:
        # A kernel without altnames, or a name too long to be one, gives the last two.
        if error.code in (errno.ENODEV, errno.EINVAL, errno.ERANGE):
            return None
        raise


def find_links(netlink: Netlink, keys: Collection[int | str]) -> list[Link]:
    """At least those of `keys` that exist."""
    if len(keys) > FEW:
        return list_links(netlink)
    return [link for link in (find_link(netlink, key) for key in keys) if link]


def add_helper(name: str, mtu: int) -> Request:
    """Also brings one that exists back up."""
    values = {"MTU": mtu, "TXQLEN": 1000, "INFO": pack_attributes({_INFO_KIND: b"ifb\0"})}
    return Request(_MESSAGE, _NEW, {"flags": _UP, "change": _UP, **_named(name), **values}, CREATE)


def delete_link(index: int) -> Request:
    return Request(_MESSAGE, _DELETE, {"index": index})


def set_txqueuelen(index: int, packets: int) -> Request:
    return Request(_MESSAGE, _SET, {"index": index, "TXQLEN": packets})
