"""The management path: every device that the way back to the controller, or on to other hosts, runs over."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator

from .._host import logins, resolver
from .._model.controller import Controller
from .._model.rule import SshPeer
from .._netlink import links, routes, tunnels
from .._netlink.links import Link
from .._netlink.routes import Hop
from .sessions import Session

_AGGREGATES = ("bond", "team", "openvswitch", "hsr")


class ManagementPath:
    """The devices that Ansible's connections run over. Only our own namespace has any.

    `carries` says, by ifindex, what a device carries. `tunnels` names the tunnel that hides it there, if one does.
    """

    def __init__(self, session: Session, controller: Controller) -> None:
        self.carries: dict[int, str] = {}
        self.tunnels: dict[int, str] = {}
        self.peers: set[SshPeer] = set()
        self._netlink = session.netlink
        self._link = functools.cache(functools.partial(links.find_link, session.netlink))
        self._seen: set[tuple[Hop, bytes | None, str]] = set()
        if session.is_own:
            for login in logins.current(controller.ssh_port):
                self._add_login(login)
            self._add_downstream(controller)

    def _add_login(self, login: logins.Login) -> None:
        """Adds the way back of a login. A container can inherit one to its host, whose address it does not have."""
        owners = {one.index for one in routes.addresses(self._netlink, login.local)}
        if not owners and not routes.is_local(self._netlink, login.local):
            return
        peer = logins.formatted(login.peer)
        self.peers.add(SshPeer(peer, login.port, inbound=True))
        owners = (owners & self._zone(login.zone)) or owners
        hops = {hop for index in owners or {0} for hop in self._way_back(login, index)}
        if routes.is_local(self._netlink, login.peer):
            # It comes from a proxy or a reverse tunnel on this host, whose own way out is not known.
            hops |= routes.default_hops(self._netlink)
        # Packets may come in by the device that has the address, even if the answers leave by another.
        hops |= {Hop(index) for index in owners - {hop.index for hop in hops}}
        self._follow(hops, f"this Ansible connection ({peer} port {login.port})")

    def _zone(self, zone: str) -> set[int]:
        link = self._link(int(zone) if zone.isdecimal() else zone) if zone else None
        return {link.index} if link else set()

    def _way_back(self, login: logins.Login, owner: int) -> set[Hop]:
        """Finds the next hops to a peer. `owner` has our address, so it decides the link and the table of a VRF."""
        link = self._link(owner) if owner else None
        vrf = self._link(link.master) if link and link.master else link
        through = vrf.index if vrf and vrf.kind == "vrf" else 0
        if link and logins.is_link_local(login.peer):
            hops = {Hop(owner, login.peer)}
        else:
            look_up = functools.partial(routes.hops_to, self._netlink, login.peer, login.local)
            hops = (through and look_up(through)) or look_up()
        return {*hops, Hop(through)} if through else hops

    def _add_downstream(self, controller: Controller) -> None:
        addresses = _addresses(controller.onward)
        for host, ports in controller.onward.items():
            for address in addresses.get(host, ()):
                self.peers.update(SshPeer(logins.formatted(address), port, inbound=False) for port in ports)
                on_link = {Hop(index, address) for index in self._zone(logins.zone_of(host))}
                self._follow(on_link or routes.hops_to(self._netlink, address), f"Ansible's connection to {host}")
        unknown = [host for host in controller.onward if host not in addresses]
        if controller.is_here or unknown:
            what = "the controller's default route" if controller.is_here else f"the default route to {unknown[0]}"
            self._follow(routes.default_hops(self._netlink), what)

    def _follow(self, hops: Iterable[Hop], what: str, hardware: bytes | None = None, tunnel: str = "") -> None:
        """Adds devices and all below them. `hardware` is the next machine's, by which a bridge picks its port."""
        for hop in hops:
            link = self._link(hop.index)
            if not link or (hop, hardware, tunnel) in self._seen:
                continue
            self._seen.add((hop, hardware, tunnel))
            self.carries.setdefault(link.index, what)
            if tunnel:
                self.tunnels.setdefault(link.index, tunnel)
            if link.kind or link.lower:
                next_machine = hardware or routes.hardware_address(self._netlink, hop)
                self._follow(map(Hop, self._below(link, next_machine)), what, next_machine, tunnel)
                self._follow(self._underlay(link), what, tunnel=link.name)

    def _below(self, link: Link, hardware: bytes | None) -> Iterator[int]:
        if link.lower:
            yield link.lower
        if link.kind == "veth" and link.master:
            yield link.master
        ports = (
            routes.bridge_ports_of(self._netlink, link.index, hardware) if link.kind == "bridge" and hardware else ()
        )
        yield from ports
        if link.kind in _AGGREGATES or (link.kind == "bridge" and not ports):
            yield from (other.index for other in self._all_links if other.master == link.index)

    def _underlay(self, link: Link) -> set[Hop]:
        if link.kind in ("veth", "bridge", "vlan", *_AGGREGATES):
            return set()
        if not tunnels.is_tunnel(link):
            return set()
        hops = {hop for remote in tunnels.remotes(link) for hop in routes.hops_to(self._netlink, remote)}
        outside = {hop for hop in hops if hop.index != link.index}
        return outside or {hop for hop in routes.default_hops(self._netlink) if hop.index != link.index}

    @functools.cached_property
    def _all_links(self) -> list[Link]:
        return links.list_links(self._netlink)


def _addresses(hosts: Iterable[str]) -> dict[str, list[bytes]]:
    found, names = {}, []
    for host in hosts:
        try:
            found[host] = [logins.packed(host)]
        except OSError:
            names.append(host)
    if names:
        found.update({name: list(map(logins.packed, listed)) for name, listed in resolver.resolve(names).items()})
    return found
