"""The far ends of tunnels. Mirrors linux/if_tunnel.h, linux/if_link.h and linux/wireguard.h."""

from __future__ import annotations

import contextlib
import socket

from .._model.errors import KernelError
from .._plan.objects import Link
from .attributes import U16, iter_attributes, numbers, unpack_attributes
from .netlink import GENERIC_FAMILY, Layout, Netlink, Request

# By kind, the attributes that hold the remote address. A device that a program drives has none.
_REMOTE = {
    **dict.fromkeys(("ipip", "sit", "ip6tnl"), (3,)),
    **dict.fromkeys(("gre", "gretap", "erspan", "ip6gre", "ip6gretap", "ip6erspan"), (7,)),
    **dict.fromkeys(("vti", "vti6"), (5,)),
    **dict.fromkeys(("tun", "wireguard", "xfrm", "ppp", "ovpn", "ovpn-dco"), ()),
    "vxlan": (2, 16),
    "geneve": (2, 7),
}
_GENERIC_FIELDS = (("command", "B"), ("version", "B"), ("pad", "H"))
_CONTROL = Layout(_GENERIC_FIELDS, ((1, "ID", "uint16"), (2, "NAME", "asciiz")))
_WIREGUARD = Layout(_GENERIC_FIELDS, ((1, "INDEX", "uint32"), (8, "PEERS", "cdata")))
_CONTROL_FAMILY, _GET_FAMILY = 16, 3
_PEER_ENDPOINT = 4
_TUN_VIRTIO_HEADER = 5


def is_tunnel(link: Link) -> bool:
    """A tap with virtio headers leads to a virtual machine on this host."""
    if link.kind == "tun" and link.ethernet:
        return not any(unpack_attributes(link.details).get(_TUN_VIRTIO_HEADER, b""))
    return link.kind in _REMOTE


def _wireguard_endpoints(link: Link) -> list[bytes]:
    with contextlib.closing(Netlink(GENERIC_FAMILY)) as netlink:
        family = netlink.get(Request(_CONTROL, _CONTROL_FAMILY, {"command": _GET_FAMILY, "NAME": "wireguard"}))["ID"]
        replies = netlink.dump(Request(_WIREGUARD, family, {"version": 1, "INDEX": link.index}))
    peers = (unpack_attributes(peer) for reply in replies for _number, peer in iter_attributes(reply.get("PEERS", b"")))
    endpoints = (peer[_PEER_ENDPOINT] for peer in peers if _PEER_ENDPOINT in peer)
    return [end[4:8] if numbers(U16, end)[0] == socket.AF_INET else end[8:24] for end in endpoints]


def remotes(link: Link) -> list[bytes]:
    """Empty where they cannot be known. WireGuard tells only those who have CAP_NET_ADMIN."""
    if link.kind == "wireguard":
        with contextlib.suppress(KernelError):
            return _wireguard_endpoints(link)
    details = unpack_attributes(link.details)
    return [details[number] for number in _REMOTE[link.kind] if any(details.get(number, b""))]
