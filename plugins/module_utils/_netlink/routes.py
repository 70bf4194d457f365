"""Where the kernel sends a packet: routes, addresses, neighbours and bridge ports."""

from __future__ import annotations

import errno
import socket
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._host.logins import formatted, packed
from .._model.errors import KernelError
from .connection import Netlink
from .library import Layout
from .messages import Reply, Request

_GET_ADDRESS, _GET_ROUTE, _GET_NEIGHBOUR = 22, 26, 30
_ROUTE, _ADDRESS = Layout("rtnl.rtmsg.rtmsg"), Layout("rtnl.ifaddrmsg.ifaddrmsg")
# pyroute2 logs a warning for a hardware address of a length that it does not know.
_NEIGHBOUR = Layout("rtnl.ndmsg.ndmsg", ((2, "NDA_LLADDR", "cdata"),))
_FIB_MATCH = 0x2000
_UNICAST, _LOCAL = 1, 2
_AF_BRIDGE = 7
_FAMILIES = (socket.AF_INET, socket.AF_INET6)
LINK_SCOPE, HOST_SCOPE = 253, 254
# What a look-up answers where there is no entry, no such address family, or a route that forbids.
_NO_ANSWER = (
    errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EINVAL, errno.EACCES, errno.ENOENT, errno.EOPNOTSUPP, errno.ENODEV,
)  # fmt: skip


class Hop(NamedTuple):
    """A device, and the address of the next machine on it if that is known."""

    index: int  # type: ignore[assignment]
    neighbour: bytes | None = None


class Address(NamedTuple):
    index: int  # type: ignore[assignment]
    address: bytes
    prefix: int
    scope: int


def _family(address: bytes) -> int:
    return socket.AF_INET if len(address) == 4 else socket.AF_INET6


def _look_up(netlink: Netlink, layout: Layout, kind: int, values: Mapping[str, Any]) -> Reply | None:
    try:
        return netlink.get(Request(layout, kind, values))
    except KernelError as error:
        if error.code in _NO_ANSWER:
            return None
        raise


def _route_to(netlink: Netlink, destination: bytes, **more: Any) -> Reply | None:
    values = {"family": _family(destination), "dst_len": 8 * len(destination), "RTA_DST": formatted(destination)}
    return _look_up(netlink, _ROUTE, _GET_ROUTE, {**values, **more})


def _hops(route: Reply, destination: bytes | None) -> Iterator[Hop]:
    paths = [(path["oif"], path.get("RTA_GATEWAY")) for path in route.get("RTA_MULTIPATH", ())]
    for index, gateway in (route.get("RTA_OIF"), route.get("RTA_GATEWAY")), *paths:
        if index:
            yield Hop(index, packed(gateway) if gateway else destination)


def hops_to(netlink: Netlink, destination: bytes, source: bytes | None = None, through: int = 0) -> set[Hop]:
    """Finds the next hops: every path of a multipath route, since each new connection may take another."""
    more = {
        "RTA_OIF": through or None,
        **({"src_len": 8 * len(source), "RTA_SRC": formatted(source)} if source else {}),
    }
    chosen = _route_to(netlink, destination, **more)
    whole = chosen and chosen["type"] == _UNICAST and _route_to(netlink, destination, **more, flags=_FIB_MATCH)
    return {hop for route in (chosen, whole) if isinstance(route, Reply) for hop in _hops(route, destination)}


def default_hops(netlink: Netlink) -> set[Hop]:
    """Finds the default routes of every table."""
    routes = (route for route in netlink.dump(Request(_ROUTE, _GET_ROUTE, {})) if route["family"] in _FAMILIES)
    return {hop for route in routes if (route["dst_len"], route["type"]) == (0, _UNICAST) for hop in _hops(route, None)}


def addresses(netlink: Netlink, only: bytes = b"") -> Iterator[Address]:
    """Lists the addresses of all devices, or `only` where they have that one."""
    for reply in netlink.dump(
        Request(_ADDRESS, _GET_ADDRESS, {"family": _family(only) if only else 0}), containing=only
    ):
        address = reply["family"] in _FAMILIES and packed(reply.get("IFA_LOCAL") or reply.get("IFA_ADDRESS"))
        if address and only in (b"", address):
            yield Address(reply["index"], address, reply["prefixlen"], reply["scope"])


def is_local(netlink: Netlink, address: bytes) -> bool:
    route = _route_to(netlink, address)
    return bool(route and route["type"] == _LOCAL)


def hardware_address(netlink: Netlink, hop: Hop) -> bytes | None:
    if not hop.neighbour:
        return None
    values = {"family": _family(hop.neighbour), "ifindex": hop.index, "NDA_DST": formatted(hop.neighbour)}
    neighbour = _look_up(netlink, _NEIGHBOUR, _GET_NEIGHBOUR, values)
    return neighbour.get("NDA_LLADDR") if neighbour else None


def bridge_ports_of(netlink: Netlink, bridge: int, hardware: bytes) -> set[int]:
    """Finds the ports on which the bridge has seen this hardware address, in any VLAN."""
    replies = netlink.dump(Request(_NEIGHBOUR, _GET_NEIGHBOUR, {"family": _AF_BRIDGE}), containing=hardware)
    return {one["ifindex"] for one in replies if (one.get("NDA_MASTER"), one.get("NDA_LLADDR")) == (bridge, hardware)}
