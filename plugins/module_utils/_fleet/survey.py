"""What the controller must know of a host before it can plan. It needs no privilege."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from .._kernel import clock, logins, namespaces, routes
from .._kernel.privilege import NET_ADMIN, has_capability
from .._model import values
from .._model.controller import Controller
from .._model.errors import ChaosError
from .._model.request import Target
from .._model.values import read
from .._run.sessions import Session, Sessions
from .._run.views import look
from .._schedule import home

Json = dict[str, Any]


def _address(value: object) -> bytes:
    try:
        return logins.packed(values.text(value))
    except OSError:
        raise ValueError("is not an IP address. Host names are not looked up: give the address.") from None


def _next_hops(session: Session, toward: object) -> dict[str, list[str]]:
    found = {}
    for address in read("toward", toward, values.items):
        hops = routes.hops_to(session.netlink, read("toward", address, _address))
        found[address] = sorted({logins.spelt(hop.neighbour) for hop in hops if hop.neighbour})
    return found


def _unconfirmed(names: Mapping[int, str]) -> list[Json]:
    if not home.directory().exists():
        return []
    from .._run import unconfirmed

    with contextlib.suppress(ChaosError):
        return [
            {"interface": names[index], "layer": pending.layer, "left_ns": max(pending.deadline_ns - clock.now_ns(), 0)}
            for pending in unconfirmed.read_all().values()
            for index in pending.indexes
            if index in names
        ]
    return []


def survey(given: Mapping[str, Any], controller: Controller) -> Json:
    with Sessions() as sessions:
        session = sessions.open(None)
        names = {link.index: link.name for link in session.interfaces()}
        addresses: dict[str, list[str]] = {}
        for index, address, prefix in routes.addresses(session.netlink):
            if index in names:
                addresses.setdefault(names[index], []).append(f"{logins.spelt(address)}/{prefix}")
        named = session.find(read("interface", given.get("interface", []), values.items))
        found = {
            "machine": namespaces.identity(),
            "privileged": has_capability(NET_ADMIN),
            "addresses": addresses,
            "names": {name: matched[0].name for name, matched in named.items() if len(matched) == 1},
            "unconfirmed": _unconfirmed(names),
            "next_hops": _next_hops(session, given.get("toward", [])),
        }
        if read("detail", given.get("detail", False), values.flag):
            from .._run import facts

            return {**found, "interfaces": facts.read(Target(), False, controller)}
        return {**found, "layers": sorted({place.layer for view in look(session, names) for place in view.held})}
