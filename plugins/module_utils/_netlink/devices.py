"""The settings of a bridge and its ports, as one flat mapping.

The keys are `up`, `arp`, `mtu`, `master`, and `GROUP.NAME` for the groups altname, offload, ipv4, ipv6, bridge and
port. The appliance's configuration stores them.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._host import ethtool
from .._model.errors import KernelError
from . import links
from .connection import CREATE, EXCLUSIVE, Netlink
from .library import Layout
from .links import UP, Link
from .messages import Request, nest

Settings = dict[str, Any]

_ADD_PROPERTY, _DELETE_PROPERTY = 108, 109
_LINK = Layout("rtnl.ifinfmsg.ifinfmsg")
_NO_ARP = 0x80
# For each group, the prefixes of the attributes of its kind and of its options, and those options.
_OPTIONS = {
    "bridge": ("IFLA_INFO", "IFLA_BR", ("stp_state", "vlan_filtering", "mcast_snooping")),
    "port": ("IFLA_INFO_SLAVE", "IFLA_BRPORT", ("learning", "group_fwd_mask")),
}
_SYSCTLS = ("ipv4.rp_filter", "ipv6.addr_gen_mode", "ipv6.disable_ipv6")


def _sysctl(key: str, name: str) -> Path:
    family, _dot, setting = key.partition(".")
    return Path("/proc/sys/net", family, "conf", name, setting)


def _group(settings: Mapping[str, Any], group: str) -> Settings:
    return {key.partition(".")[2]: value for key, value in settings.items() if key.startswith(f"{group}.")}


def add_bridge(netlink: Netlink, name: str) -> None:
    values = {"IFLA_IFNAME": name, "IFLA_LINKINFO": nest(IFLA_INFO_KIND="bridge")}
    netlink.write(Request(_LINK, links.NEW, values, CREATE | EXCLUSIVE))


def read(netlink: Netlink, index: int) -> Settings:
    """Reads the settings, without altnames that it lacks, offloads that are off and what this kernel does not have."""
    link = links.find_link(netlink, index)
    reply = netlink.get(Request(_LINK, links.GET, {"index": index}))
    master = links.find_link(netlink, link.master) if link and link.master else None
    name = link.name if link else ""
    settings: Settings = {
        "up": bool(reply["flags"] & UP),
        "arp": not reply["flags"] & _NO_ARP,
        "mtu": reply.get("IFLA_MTU"),
        "master": master.name if master else "",
        **{f"altname.{altname}": True for altname in (link.altnames if link else ())},
        **{f"offload.{feature}": True for feature, changeable in ethtool.offloads(name).items() if changeable},
        **{key: int(_sysctl(key, name).read_bytes()) for key in _SYSCTLS if _sysctl(key, name).exists()},
    }
    info = reply.get("IFLA_LINKINFO", {})
    for group, (kind, prefix, options) in _OPTIONS.items():
        held = info.get(f"{kind}_DATA", {}) if info.get(f"{kind}_KIND") == "bridge" else {}
        found = ((option, held.get(f"{prefix}_{option.upper()}")) for option in options)
        settings.update({f"{group}.{option}": value for option, value in found if value is not None})
    return settings


def _write_sysctls(name: str, settings: Mapping[str, Any]) -> None:
    for key in _SYSCTLS:
        if key in settings and _sysctl(key, name).exists():
            try:
                _sysctl(key, name).write_text(str(settings[key]), encoding="ascii")
            except OSError as error:
                raise KernelError(error.errno or 0, f"{error.strerror} ({_sysctl(key, name)})") from None


def _write_options(netlink: Netlink, index: int, settings: Mapping[str, Any]) -> None:
    for group, (kind, prefix, _options) in _OPTIONS.items():
        given = {f"{prefix}_{option.upper()}": value for option, value in _group(settings, group).items()}
        if given:
            info = nest(**{f"{kind}_KIND": "bridge", f"{kind}_DATA": nest(**given)})
            netlink.write(Request(_LINK, links.NEW, {"index": index, "IFLA_LINKINFO": info}))


def write(netlink: Netlink, link: Link, settings: Mapping[str, Any]) -> None:
    """Changes settings. The device comes up last, so that it sends nothing with its earlier settings."""

    def change(kind: int = links.SET, **values: Any) -> None:
        netlink.write(Request(_LINK, kind, {"index": link.index, **values}))

    if "mtu" in settings:
        change(IFLA_MTU=settings["mtu"])
    if settings.get("up") is False:
        change(flags=0, change=UP)
    _write_sysctls(link.name, settings)
    if "arp" in settings:
        change(flags=0 if settings["arp"] else _NO_ARP, change=_NO_ARP)
    if _group(settings, "offload"):
        ethtool.set_offloads(link.name, _group(settings, "offload"))
    if "master" in settings:
        master = links.find_link(netlink, settings["master"]) if settings["master"] else None
        change(IFLA_MASTER=master.index if master else 0)
    _write_options(netlink, link.index, settings)
    for altname, wanted in _group(settings, "altname").items():
        properties = nest(IFLA_ALT_IFNAME=os.fsencode(altname))
        change(_ADD_PROPERTY if wanted else _DELETE_PROPERTY, IFLA_PROP_LIST=properties)
    if settings.get("up"):
        change(flags=UP, change=UP)
