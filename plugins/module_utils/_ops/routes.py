"""Putting a rule for some destinations on the interfaces by which those are reached."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from .._engine.management import ManagementPath
from .._engine.sessions import Session
from .._engine.transaction import Transaction
from .._host import logins
from .._model import request, values
from .._model.values import Json
from .._netlink import routes, tunnels
from .._netlink.links import Link


def _by_device(session: Session, destinations: Iterable[str], links: Mapping[int, Link]) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for network in destinations:
        hops = routes.hops_to(session.netlink, logins.packed(network.partition("/")[0]))
        for index in {hop.index for hop in hops}:
            if index in links and not links[index].loopback:
                found.setdefault(index, []).append(network)
    return found


def _is_met_again(link: Link, found: Mapping[int, list[str]], links: Mapping[int, Link]) -> bool:
    """Whether a tunnel's outer packets meet the rule on the device below, by going to one of its destinations."""
    if link.kind in ("", "veth") or not tunnels.is_tunnel(link):
        return False
    below = {network for index in found if not tunnels.is_tunnel(links[index]) for network in found[index]}
    remotes = set(map(logins.formatted, tunnels.remotes(link)))
    # A VXLAN without one remote address is a mesh, whose far ends are the hosts themselves.
    return bool(remotes & below or (below and not remotes and link.kind in ("vxlan", "geneve")))


def _route(
    session: Session, destinations: Iterable[str], links: Mapping[int, Link], path: ManagementPath
) -> dict[str, list[str]]:
    """Finds the destinations behind each interface, chosen so that no packet meets the rule twice.

    An interface that carries Ansible's connection inside a tunnel cannot spare it, so the tunnel takes its place.
    """
    found = _by_device(session, destinations, links)
    found = {index: behind for index, behind in found.items() if index not in path.tunnels} or found
    return {
        links[index].name: behind for index, behind in found.items() if not _is_met_again(links[index], found, links)
    }


def routed(transaction: Transaction, rules: Iterable[Json], profiles: object) -> Iterator[Json]:
    """Gives each rule that has a `dst` and no interface those that lead there. One with no route is still checked."""
    session = transaction.open(None)
    links = {link.index: link for link in session.interfaces()}
    for rule in rules:
        if "interface" in rule or not isinstance(rule.get("match"), dict) or "dst" not in rule["match"]:
            yield rule
            continue
        request.read_impair({**rule, "interface": "any", "profiles": profiles})
        destinations = values.items(rule["match"]["dst"])
        found = _route(session, destinations, links, transaction.management_path(session))
        if destinations and not found:
            warning = f"There is no route to {destinations[0]} or the rest of its group, so they get no rule."
            transaction.warnings.append(warning)
        yield from ({**rule, "interface": name, "match": {**rule["match"], "dst": dst}} for name, dst in found.items())
