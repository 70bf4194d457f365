"""Where the kernel sends a packet: routes, neighbours and bridge ports. Mirrors linux/rtnetlink.h."""

from __future__ import annotations

import errno
import socket
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .._model.errors import KernelError
from .attributes import unpack_attributes
from .netlink import Layout, Netlink, Reply, Request

_GET_ADDRESS, _GET_ROUTE, _GET_NEIGHBOUR = 22, 26, 30
_ROUTE = Layout(
    (
        *((name, "B") for name in ("family", "dst_len", "src_len", "tos", "table", "proto", "scope", "type")),
        ("flags", "I"),
    ),
    (
        (1, "DST", "cdata"),
        (2, "SRC", "cdata"),
        (4, "OIF", "uint32"),
        (5, "GATEWAY", "cdata"),
        (9, "MULTIPATH", "cdata"),
    ),
)
_ADDRESS = Layout(
    (("family", "B"), ("prefix", "B"), ("flags", "B"), ("scope", "B"), ("index", "I")),
    ((1, "ADDRESS", "cdata"), (2, "LOCAL", "cdata")),
)
_NEIGHBOUR = Layout(
    (("family", "B"), ("pad1", "B"), ("pad2", "H"), ("index", "i"), ("state", "H"), ("flags", "B"), ("type", "B")),
    ((1, "DST", "cdata"), (2, "LLADDR", "cdata"), (9, "MASTER", "uint32")),
)
_NEXT_HOP = struct.Struct("=HBBi")
_GATEWAY = 5
_FIB_MATCH = 0x2000
_UNICAST, _LOCAL = 1, 2
_AF_BRIDGE = 7
_HOST_SCOPE = 254
# What a look-up answers where there is no entry, no such address family, or a route that forbids.
_NO_ANSWER = (
    errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EINVAL, errno.EACCES, errno.ENOENT, errno.EOPNOTSUPP, errno.ENODEV,
)  # fmt: skip


@dataclass(frozen=True)
class Hop:
    """A device, and the address of the next machine on it if that is known."""

    index: int
    neighbour: bytes | None = None


def _family(address: bytes) -> int:
    return socket.AF_INET if len(address) == 4 else socket.AF_INET6


def _look_up(netlink: Netlink, layout: Layout, kind: int, values: Mapping[str, Any]) -> Reply:
    try:
        return netlink.get(Request(layout, kind, values))
    except KernelError as error:
        if error.code in _NO_ANSWER:
            return {}
        raise


def _hops(route: Reply, destination: bytes | None) -> Iterator[Hop]:
    if "OIF" in route:
        yield Hop(route["OIF"], route.get("GATEWAY", destination))
    data, offset = route.get("MULTIPATH", b""), 0
    while offset + _NEXT_HOP.size <= len(data):
        length, _flags, _weight, index = _NEXT_HOP.unpack_from(data, offset)
        yield Hop(index, unpack_attributes(data[offset : offset + length], _NEXT_HOP.size).get(_GATEWAY, destination))
        offset += max(length + 3 & ~3, _NEXT_HOP.size)


def hops_to(netlink: Netlink, destination: bytes, source: bytes | None = None, through: int = 0) -> set[Hop]:
    """Every path of a multipath route, since each new connection may take another."""
    bits = 8 * len(destination)
    values: dict[str, Any] = {"family": _family(destination), "dst_len": bits, "DST": destination}
    if source:
        values.update(src_len=bits, SRC=source)
    if through:
        values["OIF"] = through
    chosen = _look_up(netlink, _ROUTE, _GET_ROUTE, values)
    whole = (
        _look_up(netlink, _ROUTE, _GET_ROUTE, {**values, "flags": _FIB_MATCH}) if chosen.get("type") == _UNICAST else {}
    )
    return {*_hops(chosen, destination), *_hops(whole, destination)}


def default_hops(netlink: Netlink) -> set[Hop]:
    """The default routes of every table."""
    replies = netlink.dump(Request(_ROUTE, _GET_ROUTE, {}), lambda body: body[1] == 0 and body[7] == _UNICAST)
    return {hop for reply in replies for hop in _hops(reply, None)}


def owners_of(netlink: Netlink, address: bytes) -> set[int]:
    """The devices that have this address."""
    replies = netlink.dump(Request(_ADDRESS, _GET_ADDRESS, {"family": _family(address)}), lambda body: address in body)
    return {reply["index"] for reply in replies if reply.get("LOCAL", reply.get("ADDRESS")) == address}


def addresses(netlink: Netlink) -> Iterator[tuple[int, bytes, int]]:
    """The device, address and prefix length of each address that another machine could use."""
    for reply in netlink.dump(Request(_ADDRESS, _GET_ADDRESS, {})):
        if reply["family"] in (socket.AF_INET, socket.AF_INET6) and reply["scope"] < _HOST_SCOPE:
            yield reply["index"], reply.get("LOCAL") or reply["ADDRESS"], reply["prefix"]


def is_local(netlink: Netlink, address: bytes) -> bool:
    values = {"family": _family(address), "dst_len": 8 * len(address), "DST": address}
    return _look_up(netlink, _ROUTE, _GET_ROUTE, values).get("type") == _LOCAL


def hardware_address(netlink: Netlink, hop: Hop) -> bytes | None:
    if not hop.neighbour:
        return None
    values = {"family": _family(hop.neighbour), "index": hop.index, "DST": hop.neighbour}
    return _look_up(netlink, _NEIGHBOUR, _GET_NEIGHBOUR, values).get("LLADDR")


def bridge_ports_of(netlink: Netlink, bridge: int, hardware: bytes) -> set[int]:
    """The ports on which the bridge has seen this hardware address, in any VLAN."""
    request = Request(_NEIGHBOUR, _GET_NEIGHBOUR, {"family": _AF_BRIDGE})
    replies = netlink.dump(request, lambda body: hardware in body)
    return {reply["index"] for reply in replies if (reply.get("MASTER"), reply.get("LLADDR")) == (bridge, hardware)}
