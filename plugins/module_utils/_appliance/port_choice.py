"""Which two interfaces become the ports, and whether they may."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .._engine.management import ManagementPath
from .._engine.sessions import Session
from .._host import ethtool, logins
from .._model import values
from .._model.controller import Controller
from .._model.errors import RefusedError
from .._model.ports import PORTS, check_order
from .._netlink import routes
from .._netlink.links import Link
from .._ops.ports import describe

BRIDGE = "chaos-bridge"

_PLAIN_NAME = re.compile(r"[\w.+@-]+", re.ASCII)

Chosen = dict[str, Link]


def by_name(session: Session, written: object) -> Chosen:
    names = [word for item in values.read("ports", written, values.items) for word in item.split()]
    if len(names) != len(PORTS):
        raise values.invalid("ports", written, "is not two interfaces. Write `chaos_bridge_ports: [eth1, eth2]`.")
    found = session.require(names)
    chosen = [link for name in names for link in found[name]]
    if len(chosen) != len(PORTS) or chosen[0].index == chosen[1].index:
        raise values.invalid("ports", written, "is not two different interfaces. Name each by itself.")
    return dict(zip(PORTS, chosen))


def recognise(session: Session, entries: Mapping[str, Mapping[str, Any]]) -> Chosen:
    """Finds the stored ports that are there. The PCI address counts first: a name can pass to another card at boot."""
    present = [(link, ethtool.pci_address(link.name)) for link in session.interfaces()]
    addresses = [entry["bdf"] for entry in entries.values()]
    chosen = {}
    for port, entry in entries.items():
        found = [link for link, bdf in present if bdf == entry["bdf"]]
        if len(found) > 1 or not entry["bdf"] or addresses.count(entry["bdf"]) > 1:
            found = [link for link in found if link.name == entry["interface"]]
        if found:
            chosen[port] = found[0]
    return chosen


def _check_spare(session: Session, link: Link, others: list[Link]) -> None:
    master = next((other for other in others if other.index == link.master), None)
    if master and master.name != BRIDGE:
        raise RefusedError(f"{link.name} is a port of {master.name}. Take it out, or choose a spare interface.")
    upper = next((other for other in others if other.lower == link.index and other.kind != "veth"), None)
    if upper:
        raise RefusedError(f"{link.name} carries {upper.name}. Remove that, or choose a spare interface.")
    own = (one for one in routes.addresses(session.netlink) if one.index == link.index)
    addresses = [logins.formatted(one.address) for one in own if one.scope != routes.LINK_SCOPE]
    if addresses:
        raise RefusedError(
            f"{link.name} has the address {addresses[0]}, so something uses it. Remove the address and whatever "
            "configures it, or choose a spare interface."
        )


def check(session: Session, chosen: Chosen, controller: Controller) -> None:
    carries = ManagementPath(session, controller).carries
    others = session.interfaces()
    for link in chosen.values():
        if link.loopback or not link.ethernet or link.kind == "bridge":
            raise values.invalid("ports", link.name, "is not an Ethernet port. Choose a spare interface that is.")
        if not _PLAIN_NAME.fullmatch(link.name):
            raise values.invalid("ports", link.name, "cannot be named in a network manager's file. Rename it.")
        if link.index in carries:
            raise RefusedError(f"{link.name} carries {carries[link.index]}. Choose two spare interfaces.")
        _check_spare(session, link, others)
    for link in others:
        names = {link.name} if link.port else {link.name, *link.altnames}
        taken = [port for port in PORTS if port in names and chosen[port].index != link.index]
        if taken or (link.name == BRIDGE and link.kind != "bridge"):
            raise RefusedError(f"Another interface is called {(*taken, BRIDGE)[0]}, a name that we need. Rename it.")
    check_order({port: describe(link) for port, link in chosen.items()})
