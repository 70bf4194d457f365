"""The settings of a bridge and its ports, as one flat mapping. Mirrors linux/if_link.h.

The keys are `up`, `arp`, `mtu`, `master`, and `GROUP.NAME` for the groups altname, offload, ipv4, ipv6, bridge and
port. The appliance's configuration stores them.
"""

from __future__ import annotations

import os
import socket
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._model.errors import KernelError
from .._plan.objects import Link
from . import ethtool, links
from .attributes import NESTED, pack_attributes, unpack_attributes
from .netlink import CREATE, EXCLUSIVE, Layout, Netlink, Request

Settings = dict[str, Any]

_NEW, _GET, _SET, _GET_ADDRESS, _ADD_PROPERTY, _DELETE_PROPERTY = 16, 18, 19, 22, 108, 109
_LINK = Layout(
    (("family", "H"), ("type", "H"), ("index", "i"), ("flags", "I"), ("change", "I")),
    (
        (3, "NAME", "cdata"),
        (4, "MTU", "uint32"),
        (10, "MASTER", "uint32"),
        (18, "INFO", "cdata"),
        (52 | NESTED, "PROPERTIES", "cdata"),
    ),
)
_ADDRESS = Layout(
    (("family", "B"), ("prefix", "B"), ("flags", "B"), ("scope", "B"), ("index", "I")), ((1, "ADDRESS", "cdata"),)
)
_UP, _NO_ARP = 0x1, 0x80
_ALTNAME = 53
_SCOPE_LINK = 253
# For each group, the attributes of its kind and of its data, and the number and size of each option.
_OPTIONS = {
    "bridge": (1, 2, {"stp_state": (5, 4), "vlan_filtering": (7, 1), "mcast_snooping": (23, 1)}),
    "port": (4, 5, {"learning": (8, 1), "group_fwd_mask": (31, 2)}),
}
_SYSCTLS = ("ipv4.rp_filter", "ipv6.addr_gen_mode", "ipv6.disable_ipv6")


def _sysctl(key: str, name: str) -> Path:
    family, _dot, setting = key.partition(".")
    return Path("/proc/sys/net", family, "conf", name, setting)


def _group(settings: Mapping[str, Any], group: str) -> Settings:
    return {key.partition(".")[2]: value for key, value in settings.items() if key.startswith(f"{group}.")}


def add_bridge(netlink: Netlink, name: str) -> None:
    values = {"NAME": os.fsencode(name) + b"\0", "INFO": pack_attributes({1: b"bridge\0"})}
    netlink.write(Request(_LINK, _NEW, values, CREATE | EXCLUSIVE))


def addresses(netlink: Netlink, index: int) -> list[str]:
    """Those that reach beyond the link."""
    return [
        socket.inet_ntop(reply["family"], reply["ADDRESS"])
        for reply in netlink.dump(Request(_ADDRESS, _GET_ADDRESS, {}))
        if reply["index"] == index
        and reply["scope"] != _SCOPE_LINK
        and reply["family"] in (socket.AF_INET, socket.AF_INET6)
    ]


def read(netlink: Netlink, index: int) -> Settings:
    """An altname that it lacks and an offload that is off are left out, and so is what this kernel does not have."""
    link = links.find_link(netlink, index)
    reply = netlink.get(Request(_LINK, _GET, {"index": index}))
    master = links.find_link(netlink, reply["MASTER"]) if reply.get("MASTER") else None
    name = link.name if link else ""
    settings: Settings = {
        "up": bool(reply["flags"] & _UP),
        "arp": not reply["flags"] & _NO_ARP,
        "mtu": reply["MTU"],
        "master": master.name if master else "",
        **{f"altname.{altname}": True for altname in (link.altnames if link else ())},
        **{f"offload.{feature}": True for feature, changeable in ethtool.offloads(name).items() if changeable},
        **{key: int(_sysctl(key, name).read_bytes()) for key in _SYSCTLS if _sysctl(key, name).exists()},
    }
    info = unpack_attributes(reply.get("INFO", b""))
    for group, (kind, data, options) in _OPTIONS.items():
        held = unpack_attributes(info.get(data, b"")) if info.get(kind) == b"bridge\0" else {}
        for option, (number, _size) in options.items():
            if number in held:
                settings[f"{group}.{option}"] = int.from_bytes(held[number], sys.byteorder)
    return settings


def _write_sysctls(name: str, settings: Mapping[str, Any]) -> None:
    for key in _SYSCTLS:
        if key in settings and _sysctl(key, name).exists():
            try:
                _sysctl(key, name).write_text(str(settings[key]), encoding="ascii")
            except OSError as error:
                raise KernelError(error.errno or 0, f"{error.strerror} ({_sysctl(key, name)})") from None


def _write_options(netlink: Netlink, index: int, settings: Mapping[str, Any]) -> None:
    for group, (kind, data, options) in _OPTIONS.items():
        given = {
            options[option][0]: value.to_bytes(options[option][1], sys.byteorder)
            for option, value in _group(settings, group).items()
        }
        if given:
            info = pack_attributes({kind: b"bridge\0", data | NESTED: pack_attributes(given)})
            netlink.write(Request(_LINK, _NEW, {"index": index, "INFO": info}))


def write(netlink: Netlink, link: Link, settings: Mapping[str, Any]) -> None:
    """The device comes up last, so that it sends nothing with its earlier settings."""

    def change(kind: int = _SET, **values: Any) -> None:
        netlink.write(Request(_LINK, kind, {"index": link.index, **values}))

    if "mtu" in settings:
        change(MTU=settings["mtu"])
    if settings.get("up") is False:
        change(flags=0, change=_UP)
    _write_sysctls(link.name, settings)
    if "arp" in settings:
        change(flags=0 if settings["arp"] else _NO_ARP, change=_NO_ARP)
    if _group(settings, "offload"):
        ethtool.set_offloads(link.name, _group(settings, "offload"))
    if "master" in settings:
        master = links.find_link(netlink, settings["master"]) if settings["master"] else None
        change(MASTER=master.index if master else 0)
    _write_options(netlink, link.index, settings)
    for altname, wanted in _group(settings, "altname").items():
        properties = pack_attributes({_ALTNAME: os.fsencode(altname) + b"\0"})
        change(_ADD_PROPERTY if wanted else _DELETE_PROPERTY, PROPERTIES=properties)
    if settings.get("up"):
        change(flags=_UP, change=_UP)
