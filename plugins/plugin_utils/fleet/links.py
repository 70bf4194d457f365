"""Reading `chaos_links`, and choosing among them."""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils._model import values
from ...module_utils._model.errors import about
from ...module_utils._model.values import Json, read
from . import variables
from .job import InventoryContext, some

ALL = "all"
CONTROLLER_NAMES = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class LinkEnd:
    host: str
    interface: str | None = None
    address: str | None = None

    def __str__(self) -> str:
        return f"{self.host}@{self.interface}" if self.interface else self.host


@dataclass(frozen=True)
class DeclaredLink:
    """An entry of `chaos_links`. `facing` has the middlebox's interface towards each endpoint, where that was given."""

    name: str
    ends: tuple[LinkEnd, LinkEnd]
    via: str | None = None
    facing: Mapping[str, str] = field(default_factory=dict)

    @property
    def ways(self) -> tuple[tuple[LinkEnd, LinkEnd], ...]:
        """Each direction, as its sender and its receiver."""
        return self.ends, (self.ends[1], self.ends[0])

    def interfaces(self) -> Iterator[tuple[str, str | None]]:
        """Every host, with each interface of its that the link names."""
        yield from ((end.host, end.interface) for end in self.ends)
        if self.via:
            yield from ((self.via, name) for name in (None, *self.facing.values()))

    def obstacle(self, inventory: Collection[str]) -> str | None:
        """Why it can never be impaired, as far as its definition tells."""
        if self.via and self.via not in inventory:
            return f"Its middlebox {self.via} is not in the inventory. Add it, or correct the name."
        for end in self.ends:
            if end.host in CONTROLLER_NAMES:
                return controller_at(end.host)
            if self.via and (end.address or end.host in self.facing):
                continue
            if end.host not in inventory:
                return f"{end.host} is not in the inventory. Add it, or correct the name."
            if not end.interface:
                return f"Its endpoint {end.host} names no interface. Give it one."
        return None


def controller_at(host: str) -> str:
    return f"{host} is the controller, whose links are Ansible's own path. Use a link between two other hosts."


def _name(value: object) -> str:
    name = values.text(value)
    if len(name) > 255 or not name.isprintable() or "," in name:
        raise ValueError("is no valid name. Use at most 255 printable characters, and no comma.")
    return name


def _interface(value: object) -> str:
    if set(_name(value)) & set("*?["):
        raise ValueError("is a glob. Name the one interface that the link is on.")
    return _name(value)


def _address(value: object) -> str:
    try:
        return str(ipaddress.ip_interface(values.text(value)).ip)
    except ValueError:
        raise ValueError("is not an IP address. Host names are not looked up: give the address.") from None


def _required(path: str, written: Json, key: str) -> str:
    if key not in written:
        raise about(f"{path}.{key}", " is missing. Add it.")
    return read(f"{path}.{key}", written[key], _name)


def _endpoint(path: str, value: object) -> LinkEnd:
    readers = {"interface": _interface, "address": _address}
    written = values.present(path, {"host": value} if isinstance(value, str) else value, ("host", *readers))
    given = {key: read(f"{path}.{key}", written[key], reader) for key, reader in readers.items() if key in written}
    return LinkEnd(_required(path, written, "host"), **given)


def _via(path: str, value: object, hosts: Sequence[str]) -> tuple[str, dict[str, str]]:
    written = values.present(path, value if isinstance(value, Mapping) else {"host": value}, ("host", "interfaces"))
    host = _required(path, written, "host")
    if host in hosts:
        raise values.invalid(path, host, "is an endpoint. Name a host between the two, or leave `via` out.")
    facing = values.present(f"{path}.interfaces", written.get("interfaces", {}), hosts)
    return host, {end: read(f"{path}.interfaces.{end}", name, _interface) for end, name in facing.items()}


def _link(path: str, value: object) -> DeclaredLink:
    written = values.present(path, value, ("name", "endpoints", "via"))
    name = _required(path, written, "name")
    if name.lower() == ALL:
        raise values.invalid(f"{path}.name", name, "stands for every link. Choose another.")
    ends, listed = f"{path}.endpoints", written.get("endpoints")
    if not isinstance(listed, list) or len(listed) != 2:
        raise about(ends, " is not a list of two. Write each like `{host: web1, interface: eth1}`.", listed)
    first, second = (_endpoint(f"{ends}[{at}]", end) for at, end in enumerate(listed))
    if first.host == second.host:
        raise about(ends, f": both are on {first.host}. Name two hosts.", listed)
    if "via" not in written:
        return DeclaredLink(name, (first, second))
    return DeclaredLink(name, (first, second), *_via(f"{path}.via", written["via"], (first.host, second.host)))


def declared(context: InventoryContext) -> dict[str, DeclaredLink]:
    """Reads every link of `chaos_links`, keyed by its name in lower case."""
    links: dict[str, DeclaredLink] = {}
    for path, row in variables.rows(context, "links"):
        link = _link(path, row)
        if links.setdefault(link.name.lower(), link) != link:
            raise about(f"{path}.name", f": two different links are called {link.name!r}. Rename one.", link.name)
    return links


def chosen(context: InventoryContext, default: str | None = None) -> tuple[list[DeclaredLink], bool]:
    """The links that `chaos_link` names, and whether it said `all`."""
    links = declared(context)
    known = f"Use one of {some(link.name for link in links.values())}." if links else "Define it in chaos_links."
    written = context.variable("link")
    names = read("chaos_link", (default or []) if written is None else written, values.items)
    if not names:
        raise about("chaos_link", f" is missing. Name a link, as in `-e chaos_link=edge`. {known}", written)
    if [name.lower() for name in names] == [ALL]:
        return list(links.values()), True
    for name in names:
        if name.lower() not in links:
            raise values.invalid("chaos_link", name, f"is no link. {known}")
    return [links[name] for name in dict.fromkeys(map(str.lower, names))], False


def queries(context: InventoryContext, links: Sequence[DeclaredLink]) -> dict[str, Json]:
    inventory = set(context.groups["all"])
    asked: dict[str, Json] = {}
    for link in links:
        for host, interface in () if link.obstacle(inventory) else link.interfaces():
            if host in context.playing:
                query = asked.setdefault(host, {"detail": True, "interface": []})
                query["interface"] += [interface] if interface else []
    return asked
