"""Building the transparent bridge, and giving its ports back as they were."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .. import api
from .._engine import probe
from .._engine.sessions import Session, Sessions
from .._host import ethtool
from .._host.privilege import NET_ADMIN, has_capability, lacks_net_admin
from .._model import values
from .._model.controller import UNKNOWN, Controller
from .._model.errors import ChaosError, PartlyAppliedError
from .._model.ports import BINDINGS, PORTS
from .._model.values import Json
from .._netlink import devices, links
from .._netlink.devices import Settings
from .._netlink.links import Link
from .._ops.ports import describe
from .._tc.objects import NETEM
from . import port_choice, stored
from .port_choice import BRIDGE, Chosen

# IPv6 leaves a device whose MTU is any lower.
_MTU = values.integer(1280, 65535)
_NO_IPV6 = {"ipv6.addr_gen_mode": 1, "ipv6.disable_ipv6": 1}
# The host would answer ARP for its other addresses, and take broadcasts for its own. With no address on the bridge,
# any reverse path filter turns every IPv4 packet away.
_BRIDGE = {
    **_NO_IPV6,
    "ipv4.rp_filter": 2,
    "arp": False,
    "bridge.stp_state": 0,
    "bridge.vlan_filtering": 0,
    "bridge.mcast_snooping": 0,
    "up": True,
}
# With learning off every frame crosses, as on a cable. The mask has all link-local groups but pause frames, which
# Linux never forwards.
_PORT = {**_NO_IPV6, "master": BRIDGE, "port.learning": 0, "port.group_fwd_mask": 0xFFFD, "up": True}
_BUNDLING = re.compile(r"offload\.(rx-.*[gl]ro.*|tx-.*segmentation|tx-gso-(list|partial))")
_ALTNAMES = [f"altname.{name}" for name in (*PORTS, *BINDINGS.values())]
# What a kernel may be built without.
_OPTIONAL = (*_NO_IPV6, "bridge.vlan_filtering", "bridge.mcast_snooping")


def _differing(held: Settings, wanted: Mapping[str, Any]) -> Settings:
    return {
        key: value
        for key, value in wanted.items()
        if (key in held or key not in _OPTIONAL) and held.get(key, False if isinstance(value, bool) else None) != value
    }


class _Work:
    """Changes devices, or in check mode only notes what it would change."""

    def __init__(self, session: Session, check_mode: bool) -> None:
        self.session = session
        self.check_mode = check_mode
        self.done: list[str] = []

    def held(self, link: Link) -> Settings:
        return devices.read(self.session.netlink, link.index)

    def note(self, line: str) -> bool:
        """Records a change, and returns whether to make it."""
        if not has_capability(NET_ADMIN):
            raise lacks_net_admin()
        self.done.append(line)
        return not self.check_mode

    def make(self, link: Link, wanted: Mapping[str, Any]) -> None:
        changes = _differing(self.held(link), wanted)
        if changes and self.note(f"{link.name}: {', '.join(f'{key} {value}' for key, value in changes.items())}"):
            devices.write(self.session.netlink, link, changes)
            missed = _differing(self.held(link), wanted)
            if missed:
                raise ChaosError(f"{link.name} did not take {', '.join(missed)}. Stop whatever else manages it.")

    def release(self, link: Link, earlier: Mapping[str, Any]) -> None:
        if api.clear(interface=link.name, check_mode=self.check_mode)["changed"]:
            self.note(f"{link.name}: no rules")
        ours = {"master": ""} if self.held(link)["master"] == BRIDGE else {}
        self.make(link, {**earlier, **ours, **dict.fromkeys(_ALTNAMES, False)})


def _wanted(port: str, link: Link, held: Settings, mtu: int | None) -> Settings:
    return {
        **_PORT,
        **({"mtu": mtu} if mtu else {}),
        **dict.fromkeys(filter(_BUNDLING.fullmatch, held), False),
        **{f"altname.{name}": True for name in (port, BINDINGS[port]) if name != link.name},
    }


def _owned(session: Session) -> dict[int, tuple[Link, Settings]]:
    """The interfaces that are ours, each with the settings that it had before."""
    entries = (stored.read(stored.BRIDGE, "ports") or {}).get("ports", {})
    bound = {link.index: (link, entries.get(link.port, {})) for link in session.interfaces() if link.port}
    known = {link.index: (link, entries[port]) for port, link in port_choice.recognise(session, entries).items()}
    return {index: (link, entry.get("earlier", {})) for index, (link, entry) in {**bound, **known}.items()}


def _bundling(link: Link) -> list[str]:
    return [feature for feature in ethtool.offloads(link.name) if _BUNDLING.fullmatch(f"offload.{feature}")]


def _connect(work: _Work, chosen: Chosen, mtu: int | None) -> None:
    session = work.session
    if not links.find_link(session.netlink, BRIDGE) and work.note(f"{BRIDGE}: added"):
        devices.add_bridge(session.netlink, BRIDGE)
    bridge = links.find_link(session.netlink, BRIDGE)
    if bridge:
        work.make(bridge, _BRIDGE)
    for port, link in chosen.items():
        if link.port not in (None, port):
            work.make(link, dict.fromkeys(_ALTNAMES, False))
    for port, link in chosen.items():
        work.make(link, _wanted(port, link, work.held(link), mtu))
        # A driver may turn offloads on unasked as its device comes up.
        if not work.check_mode and _bundling(link):
            ethtool.set_offloads(link.name, dict.fromkeys(_bundling(link), False))


def _entry(port: str, link: Link, held: Settings, mtu: int | None, earlier: Settings) -> Json:
    changed = _differing(held, _wanted(port, link, held, mtu))
    kept = {key: held[key] for key in changed if key in held and not key.startswith(("port.", "altname.", "master"))}
    return {"interface": link.name, "bdf": ethtool.pci_address(link.name), "earlier": {**kept, **earlier}}


def _take(work: _Work, chosen: Chosen, mtu: int | None) -> None:
    """Makes the chosen interfaces the ports. The file is written first, since it holds their earlier settings."""
    owned = _owned(work.session)
    entries = {}
    for port, link in chosen.items():
        earlier = owned.pop(link.index, (link, {}))[1]
        if not mtu and "mtu" in earlier:
            work.make(link, {"mtu": earlier["mtu"]})
        entries[port] = _entry(port, link, work.held(link), mtu, earlier)
    for link, earlier in owned.values():
        work.release(link, earlier)
    content = {"ports": entries, "mtu": mtu}
    if stored.read(stored.BRIDGE, *content) != content and work.note(f"{stored.BRIDGE}: written"):
        stored.write(stored.BRIDGE, content)
    _connect(work, chosen, mtu)


def _give_back(work: _Work) -> None:
    for link, earlier in _owned(work.session).values():
        work.release(link, earlier)
    bridge = links.find_link(work.session.netlink, BRIDGE)
    if bridge and bridge.kind == "bridge" and work.note(f"{BRIDGE}: removed"):
        work.session.netlink.write(links.delete_link(bridge.index))
    if stored.BRIDGE.exists() and work.note(f"{stored.BRIDGE}: removed"):
        stored.remove(stored.BRIDGE)


@contextlib.contextmanager
def _undone_on_failure(work: _Work) -> Iterator[None]:
    earlier = stored.read(stored.BRIDGE, "ports", "mtu")
    try:
        yield
    except ChaosError as error:
        if work.check_mode or not work.done:
            raise
        try:
            ports = port_choice.recognise(work.session, earlier["ports"]) if earlier else {}
            if earlier and len(ports) == len(PORTS):
                _take(work, ports, earlier["mtu"])
            else:
                _give_back(work)
        except ChaosError:
            raise PartlyAppliedError(f"{error} The bridge is half built: `state: absent` removes it.") from None
        raise


def _warnings(chosen: Chosen) -> Iterator[str]:
    for link in chosen.values():
        for feature in _bundling(link):
            if feature.startswith("rx-") and not ethtool.offloads(link.name)[feature]:
                yield f"{link.name} cannot turn {feature} off, so one loss may remove several packets."
    netfilter = Path("/proc/sys/net/bridge/bridge-nf-call-iptables")
    if netfilter.exists() and int(netfilter.read_bytes()):
        yield "This host's firewall sees bridged packets. Set net.bridge.bridge-nf-call-iptables to 0 if it drops them."


def _result(work: _Work) -> Json:
    return {"changed": bool(work.done), "diff": {"prepared": "".join(f"{line}\n" for line in work.done)}}


def build(ports: object, written_mtu: object, check_mode: bool, controller: Controller) -> Json:
    mtu = None if written_mtu is None else values.read("mtu", written_mtu, _MTU)
    with Sessions() as sessions:
        work = _Work(sessions.open(None), check_mode)
        chosen = port_choice.by_name(work.session, ports)
        port_choice.check(work.session, chosen, controller)
        with _undone_on_failure(work):
            _take(work, chosen, mtu)
        return {
            **_result(work),
            "ports": {port: describe(link) for port, link in chosen.items()},
            "netem": not probe.refusals({NETEM}),
            "warnings": list(_warnings(chosen)),
        }


def rebuild(session: Session, chosen: Chosen, mtu: int | None) -> None:
    """Builds the bridge again at boot."""
    port_choice.check(session, chosen, UNKNOWN)
    _connect(_Work(session, check_mode=False), chosen, mtu)


def remove(check_mode: bool) -> Json:
    with Sessions() as sessions:
        work = _Work(sessions.open(None), check_mode)
        _give_back(work)
        return _result(work)
