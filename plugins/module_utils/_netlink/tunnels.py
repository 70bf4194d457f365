"""The far ends of tunnels. Mirrors linux/if_tunnel.h, linux/if_link.h and linux/wireguard.h."""

from __future__ import annotations

import contextlib
import socket
import sys

from .._model.errors import KernelError
from . import messages
from .connection import GENERIC_FAMILY, Netlink
from .library import Layout
from .links import Link
from .messages import Request

# By kind, the attributes that hold the remote address. A device that a program drives has none. pyroute2 knows only
# some of these kinds, and not the same ones in every version.
_REMOTE = {
    **dict.fromkeys(("ipip", "sit", "ip6tnl"), (3,)),
    **dict.fromkeys(("gre", "gretap", "erspan", "ip6gre", "ip6gretap", "ip6erspan"), (7,)),
    **dict.fromkeys(("vti", "vti6"), (5,)),
    **dict.fromkeys(("tun", "wireguard", "xfrm", "ppp", "ovpn", "ovpn-dco"), ()),
    "vxlan": (2, 16),
    "geneve": (2, 7),
}
_NUMBERED = Layout(attributes=tuple((number, f"NO_{number}", "cdata") for number in range(17)))
_TUN_VIRTIO_HEADER = 5

_CONTROL, _CONTROL_FAMILY, _GET_FAMILY = Layout("ctrlmsg"), 16, 3
# pyroute2's own class for WireGuard comes with its sockets, and takes 100 ms to import.
_PEER = Layout(attributes=((4, "ENDPOINT", "cdata"),))
_PEERS = Layout(attributes=((0, "PEER", _PEER),))
_WIREGUARD = Layout("genlmsg", ((1, "INDEX", "uint32"), (8, "PEERS", _PEERS)))


def _detail(link: Link, number: int) -> bytes:
    return bytes(messages.unpack(_NUMBERED, link.details).get(f"NO_{number}", b""))


def is_tunnel(link: Link) -> bool:
    """Whether packets leave it inside others. A tap with virtio headers leads to a virtual machine on this host."""
    if link.kind == "tun" and link.ethernet:
        return not any(_detail(link, _TUN_VIRTIO_HEADER))
    return link.kind in _REMOTE


def _wireguard_endpoints(link: Link) -> list[bytes]:
    with contextlib.closing(Netlink(GENERIC_FAMILY)) as netlink:
        asking = Request(_CONTROL, _CONTROL_FAMILY, {"cmd": _GET_FAMILY, "CTRL_ATTR_FAMILY_NAME": "wireguard"})
        family = netlink.get(asking).get("CTRL_ATTR_FAMILY_ID")
        replies = netlink.dump(Request(_WIREGUARD, family, {"version": 1, "INDEX": link.index}))
    peers = (peer for reply in replies for peer in reply.get("PEERS", {}).get("repeated", ()))
    ends = (peer["ENDPOINT"] for peer in peers if "ENDPOINT" in peer)
    return [end[4:8] if int.from_bytes(end[:2], sys.byteorder) == socket.AF_INET else end[8:24] for end in ends]


def remotes(link: Link) -> list[bytes]:
    """Finds the far ends, or none where they cannot be known. WireGuard tells only those with CAP_NET_ADMIN."""
    if link.kind == "wireguard":
        with contextlib.suppress(KernelError):
            return _wireguard_endpoints(link)
    return list(filter(any, (_detail(link, number) for number in _REMOTE[link.kind])))
