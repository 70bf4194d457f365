"""Which interfaces are bound as an appliance's ports."""

from __future__ import annotations

from typing import Any

from .._engine.sessions import Sessions
from .._host import ethtool
from .._model.ports import BINDINGS
from .._netlink import links
from .._netlink.links import Link


def describe(link: Link) -> dict[str, Any]:
    return {"interface": link.name, "bdf": ethtool.pci_address(link.name), "ifindex": link.index}


def bound(netns: str | None) -> dict[str, dict[str, Any]]:
    with Sessions() as sessions:
        session = sessions.open(netns)
        found = {port: links.find_link(session.netlink, altname) for port, altname in BINDINGS.items()}
        with session.entered():
            return {port: describe(link) for port, link in found.items() if link}
