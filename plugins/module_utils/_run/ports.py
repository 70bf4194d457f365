"""Which interfaces are bound as an appliance's ports."""

from __future__ import annotations

from typing import Any

from .._kernel import links
from .._model.ports import MARKS
from .._plan.objects import Link
from .sessions import Sessions


def describe(link: Link) -> dict[str, Any]:
    from .._kernel import ethtool

    return {"interface": link.name, "bdf": ethtool.pci_address(link.name), "ifindex": link.index}


def bound(netns: str | None) -> dict[str, dict[str, Any]]:
    with Sessions() as sessions:
        session = sessions.open(netns)
        found = {port: links.find_link(session.netlink, mark) for port, mark in MARKS.items()}
        with session.entered():
            return {port: describe(link) for port, link in found.items() if link}
