"""Which half of a profile each direction of an interface gets. On an appliance, `port1` faces the client."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._engine.sessions import Session
from .._engine.views import InterfaceId, look
from .._model import profiles
from .._model.errors import about
from .._model.ports import BINDINGS, PORT1, PORT2
from .._model.request import Edit
from .._model.rule import EGRESS, INGRESS, Match
from .._netlink import links
from .._netlink.links import Link

# Some packets, as they cross the appliance: whether they go from port1 to port2, and their match.
_Crossing = tuple[bool, Match]


def is_upload(edit: Edit, link: Link) -> bool:
    return not edit.profile or edit.profile.is_upload(edit.key.direction, INGRESS if link.port == PORT1 else EGRESS)


def _goes_to_port2(port: str | None, direction: str) -> bool:
    return (port == PORT1) == (direction == INGRESS)


def _held_on(session: Session, port: str, named: Sequence[profiles.Profile]) -> set[_Crossing]:
    """Finds the packets that already meet a profile on a port. It is known by its delay and rate."""
    link = links.find_link(session.netlink, BINDINGS[port])
    known = (*named, *(profiles.find("", name) for name in profiles.BUILT_IN))
    figures = {(half["delay"], half["rate"]) for profile in known for half in (profile.upload, profile.download)}
    return {
        (_goes_to_port2(port, key.direction), key.match)
        for view in look([(session, link.index)] if link else [])
        for key, rule in view.unexpired.items()
        if (rule.impairment.delay_ns, rule.impairment.rate_bps) in figures - {(0, 0)}
    }


def _check_once(session: Session, by_port: Mapping[str, Sequence[Edit]]) -> None:
    named = [edit.profile for edits in by_port.values() for edit in edits if edit.profile]

    def crossings(port: str) -> set[_Crossing]:
        if port not in by_port:
            return _held_on(session, port, named)
        return {(_goes_to_port2(port, edit.key.direction), edit.key.match) for edit in by_port[port] if edit.profile}

    if named and crossings(PORT1) & crossings(PORT2):
        raise about(
            "profile",
            ": port1 and port2 would both have one, so every packet would meet it twice. "
            "A profile on one port covers both directions: use only port1, or clear the other port first.",
        )


def resolve(
    edits: Mapping[InterfaceId, Sequence[Edit]], found: Mapping[InterfaceId, Link]
) -> dict[InterfaceId, list[Edit]]:
    ports: dict[Session, dict[str, Sequence[Edit]]] = {}
    for key, listed in edits.items():
        if port := found[key].port:
            ports.setdefault(key[0], {})[port] = listed
    for session, by_port in ports.items():
        _check_once(session, by_port)

    def resolved(edit: Edit, link: Link) -> Edit:
        return edit._replace(given=edit.profile.under(edit.given, is_upload(edit, link))) if edit.profile else edit

    return {key: [resolved(edit, found[key]) for edit in listed] for key, listed in edits.items()}
