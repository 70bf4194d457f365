"""Putting a rule for some destinations on the interfaces by which those are reached."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from .._kernel import logins, routes
from .._plan.objects import Link
from .._run.management import ManagementPath
from .._run.sessions import Session


def _by_device(session: Session, destinations: Iterable[str], links: Mapping[int, Link]) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for network in destinations:
        hops = routes.hops_to(session.netlink, logins.packed(network.partition("/")[0]))
        for index in {hop.index for hop in hops}:
            if index in links and not links[index].loopback:
                found.setdefault(index, []).append(network)
    return found


def _is_met_again(link: Link, found: Mapping[int, list[str]], links: Mapping[int, Link]) -> bool:
    """A tunnel's outer packets meet the rule on the device below, if they go to one of the same destinations."""
    if not link.kind or link.kind == "veth":
        return False
    from .._kernel import tunnels

    if not tunnels.is_tunnel(link):
        return False
    below = {network for index in found if not tunnels.is_tunnel(links[index]) for network in found[index]}
    remotes = set(map(logins.spelt, tunnels.remotes(link)))
    # A VXLAN without one remote address is a mesh, whose far ends are the hosts themselves.
    return bool(remotes & below or (below and not remotes and link.kind in ("vxlan", "geneve")))


def route(
    session: Session, destinations: Iterable[str], links: Mapping[int, Link], path: ManagementPath
) -> dict[str, list[str]]:
    """The destinations behind each interface, chosen so that no packet meets the rule twice.

    An interface that carries Ansible's connection inside a tunnel cannot spare it, so the tunnel takes its place.
    """
    found = _by_device(session, destinations, links)
    found = {index: behind for index, behind in found.items() if index not in path.tunnels} or found
    return {
        links[index].name: behind for index, behind in found.items() if not _is_met_again(links[index], found, links)
    }
