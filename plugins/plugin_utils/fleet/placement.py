"""Where each direction of a link is impaired, from what its hosts hold now."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from ipaddress import IPv4Interface, IPv6Interface, ip_address, ip_interface

from ...module_utils._model.values import Json
from .job import Surveys, some
from .links import DeclaredLink, LinkEnd, controller_at

UNREACHABLE, MISSING, OFF_PATH = "unreachable", "missing", "off-path"

# A middlebox's addresses are looked through for each of its links.
_address, _interface = functools.cache(ip_address), functools.cache(ip_interface)


@dataclass(frozen=True)
class Spot:
    """The interface that one direction's packets leave by. `toward` is the receiver's address, if that led to it."""

    host: str
    interface: str
    toward: str | None = None


@dataclass(frozen=True)
class Problem:
    kind: str
    message: str


@dataclass(frozen=True)
class Placement:
    """Where a link's rules go, with a spot for each way. One with an `obstacle` can never be impaired, and has none."""

    link: DeclaredLink
    spots: tuple[Spot | Problem, ...] = ()
    obstacle: str | None = None


def _addresses(answer: Json, interface: str) -> list[IPv4Interface | IPv6Interface]:
    found = map(_interface, answer["addresses"].get(interface, ()))
    return [address for address in found if not (address.version == 6 and address.is_link_local)]


def _named(host: str, interface: str, surveys: Surveys) -> Spot | Problem:
    answer = surveys.answers.get(host)
    if answer is None:
        return Problem(UNREACHABLE, surveys.error(host))
    if interface not in answer["names"]:
        return Problem(MISSING, f"{host} has no interface {interface}. Use one of {some(answer['interfaces'])}.")
    return Spot(host, answer["names"][interface])


def _nearest(middlebox: Json, addresses: Iterable[str]) -> dict[str, str]:
    """The interfaces with the smallest subnet around each address, and that address."""
    subnets = [(own.network, name) for name in middlebox["addresses"] for own in _addresses(middlebox, name)]
    found: dict[str, str] = {}
    for address in addresses:
        around = [(network.prefixlen, name) for network, name in subnets if _address(address) in network]
        for name in (name for length, name in around if length == max(around)[0]):
            found.setdefault(name, address)
    return found


def _facing(link: DeclaredLink, via: str, receiver: LinkEnd, surveys: Surveys) -> Spot | Problem:
    if receiver.host in link.facing:
        return _named(via, link.facing[receiver.host], surveys)
    if via not in surveys.answers:
        return Problem(UNREACHABLE, surveys.error(via))
    addresses = [receiver.address] if receiver.address else []
    if not addresses:
        end = _named(receiver.host, receiver.interface or "", surveys)
        if isinstance(end, Problem):
            return Problem(OFF_PATH, end.message) if end.kind == MISSING else end
        addresses = [str(own.ip) for own in _addresses(surveys.answers[end.host], end.interface)]
    found = _nearest(surveys.answers[via], addresses)
    if len(found) == 1:
        return Spot(via, *found.popitem())
    where = f"the subnet of {receiver} ({some(addresses) or 'it has no address'})"
    cause = f"{via} has {some(found)} on {where}" if found else f"{via} is not in the path: it is not on {where}"
    return Problem(OFF_PATH, f"{cause}. Correct `via`, or name the interface that faces it in `via.interfaces`.")


def _spots(link: DeclaredLink, surveys: Surveys) -> tuple[Spot | Problem, ...]:
    if not link.via:
        return tuple(_named(sender.host, sender.interface or "", surveys) for sender, _receiver in link.ways)
    there, back = (_facing(link, link.via, receiver, surveys) for _sender, receiver in link.ways)
    if isinstance(there, Spot) and isinstance(back, Spot) and there.interface == back.interface:
        problem = Problem(
            OFF_PATH,
            f"{link.via} is not in the path: both endpoints are behind its {there.interface}. "
            "If that is a bridge, name the port that faces each in `via.interfaces`.",
        )
        return problem, problem
    return there, back


def _own_interfaces(end: LinkEnd, answer: Json) -> Iterator[str]:
    if end.interface in answer["names"]:
        yield answer["names"][end.interface]
    for name in answer["addresses"] if end.address else ():
        if any(str(own.ip) == end.address for own in _addresses(answer, name)):
            yield name


def _on_management_path(link: DeclaredLink, spots: Iterable[Spot], surveys: Surveys) -> Iterator[str]:
    """Says how a link carries Ansible's connections. Those that a middlebox forwards are found from both sides."""
    answers = surveys.answers
    used = [(spot.host, spot.interface) for spot in spots]
    ends = [
        (end.host, name) for end in link.ends if end.host in answers for name in _own_interfaces(end, answers[end.host])
    ]
    for host, name in (*used, *ends):
        if answers[host]["interfaces"].get(name, {}).get("management"):
            yield f"{host}@{name} carries Ansible's own connections"
    for host, name in used if link.via else ():
        for own in _addresses(answers[host], name):
            behind = [address for address in surveys.routed() if _address(address) in own.network]
            if set(behind) - {str(own.ip)}:
                yield f"{host}@{name} leads to {some(behind)}, where Ansible manages another host"


def locate(link: DeclaredLink, surveys: Surveys, inventory: Collection[str]) -> Placement:
    obstacle = link.obstacle(inventory)
    for end in link.ends:
        if surveys.answers.get(end.host, {}).get("is_controller"):
            obstacle = controller_at(end.host)
    if obstacle:
        return Placement(link, obstacle=obstacle)
    spots = _spots(link, surveys)
    cause = next(_on_management_path(link, [spot for spot in spots if isinstance(spot, Spot)], surveys), None)
    if cause:
        return Placement(link, obstacle=f"{cause}. Use chaos_impair there, with `management: spare`.")
    return Placement(link, spots)


def route_check(located: Placement, way: int, surveys: Surveys) -> Json | None:
    """Asks the sender to check that the middlebox is its next hop. Being on both subnets does not prove that."""
    sender, receiver = located.link.ways[way]
    there, back = located.spots[way], located.spots[1 - way]
    answer = surveys.answers.get(sender.host)
    if not (isinstance(there, Spot) and isinstance(back, Spot) and there.toward and back.toward):
        return None
    if not answer or answer.get("impairer"):
        return None
    return {
        "toward": there.toward,
        "gateways": [own.partition("/")[0] for own in surveys.answers[back.host]["addresses"][back.interface]],
        "otherwise": f"{back.host} is not in the path of {located.link.name}: {sender.host} does not send to "
        f"{receiver.host} ({there.toward}) through it. Correct the route or `via`, or give `via.interfaces`.",
    }


def is_foreign(spot: Spot, surveys: Surveys) -> bool:
    facts = surveys.answers[spot.host]["interfaces"][spot.interface]
    return facts["status"] == "foreign" or any(item["field"] == "qdisc-root" for item in facts.get("divergences", ()))
