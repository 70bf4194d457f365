"""What the controller must know of a host before it can plan. It needs no privilege."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._engine.sessions import Session
from .._engine.transaction import Transaction
from .._engine.views import View, look_at_all
from .._host import logins, namespaces
from .._host.privilege import NET_ADMIN, has_capability
from .._model import values
from .._model.request import Target
from .._model.values import Json, read
from .._netlink import routes
from .._plan import goals
from . import facts


def _address(value: object) -> bytes:
    try:
        return logins.packed(values.text(value))
    except OSError:
        raise ValueError("is not an IP address. Host names are not looked up: give the address.") from None


def _next_hops(session: Session, toward: object) -> dict[str, list[str]]:
    found = {}
    for address in read("toward", toward, values.items):
        hops = routes.hops_to(session.netlink, read("toward", address, _address))
        found[address] = sorted({logins.formatted(hop.neighbour) for hop in hops if hop.neighbour})
    return found


def _unconfirmed(views: Sequence[View]) -> list[Json]:
    found = ((view, key, pending) for view in views for key, pending in goals.of_change(view.rules).items())
    left_ns = {(view.name, key.layer, one.name): max(one.deadline_ns - view.now_ns, 0) for view, key, one in found}
    return [{"interface": key[0], "layer": key[1], "left_ns": left} for key, left in left_ns.items()]


def survey(transaction: Transaction, given: Mapping[str, Any]) -> Json:
    session = transaction.open(None)
    views = look_at_all(session)
    names = {view.state.link.index: view.name for view in views}
    addresses: dict[str, list[str]] = {}
    for index, address, prefix, scope in routes.addresses(session.netlink):
        if index in names and scope < routes.HOST_SCOPE:
            addresses.setdefault(names[index], []).append(f"{logins.formatted(address)}/{prefix}")
    named = session.find(read("interface", given.get("interface", []), values.items))
    found = {
        "machine": namespaces.identity(),
        "privileged": has_capability(NET_ADMIN),
        "addresses": addresses,
        "names": {name: matched[0].name for name, matched in named.items() if len(matched) == 1},
        "unconfirmed": _unconfirmed(views),
        "next_hops": _next_hops(session, given.get("toward", [])),
    }
    if read("detail", given.get("detail", False), values.flag):
        return {**found, "interfaces": facts.read(transaction, Target(), stats=False)}
    return {**found, "layers": sorted({key.layer for view in views for key in view.held})}
