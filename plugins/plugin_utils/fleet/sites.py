"""Groups of hosts as destinations: the table between sites, the sides of a partition, and their addresses."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from ipaddress import ip_address

from ...module_utils._model import options, profiles, values
from ...module_utils._model.errors import InputError, about
from ...module_utils._model.match import read_match
from ...module_utils._model.rule import MAX_MATCH_ITEMS, MAX_RULES
from ...module_utils._model.values import Json, read
from . import variables
from .job import InventoryContext, some

WAN, PARTITION = "wan", "partition"
PATHS, SIDES, _ADDRESSES = "chaos_wan_paths", "chaos_partition_sides", "chaos_host_addresses"

Pair = tuple[str, str]
Members = Mapping[str, Sequence[str]]


def _sites(path: str, value: object, context: InventoryContext) -> list[str]:
    names = read(path, value, values.items)
    for name in names:
        if name not in context.groups:
            remedy = values.suggestion(name, context.groups) or f"Use one of {some(context.groups)}."
            raise values.invalid(path, name, f"is no inventory group. {remedy}")
    if not 0 < len(names) <= MAX_RULES:
        raise about(path, f" names {len(names)} sites. Give from 1 to {MAX_RULES}.", value)
    return names


def _figures(path: str, written: Json, own_profiles: object) -> tuple[Json, Json]:
    """The clean options of the way out and of the way back."""
    variables.require_units(f"{path}.", written)
    given = profiles.read_figures(path, written)
    if "profile" in written:
        profile = profiles.find(f"{path}.profile", written["profile"], own_profiles)
        return profile.under(given, upload=True), profile.under(given, upload=False)
    if not given:
        raise about(path, " has no impairment. Give it one, such as `rtt: 80ms`.", written)
    return given, given


def _ways(path: str, written: Json, context: InventoryContext) -> Iterator[tuple[Pair, int]]:
    """Each sender and receiver, with 1 for a way back."""
    if written.keys() & {"between", "from", "to"} == {"from", "to"}:
        ends = (_sites(f"{path}.{key}", written[key], context) for key in ("from", "to"))
        yield from (((sender, receiver), 0) for sender, receiver in itertools.product(*ends))
        return
    if "between" not in written or written.keys() & {"from", "to"}:
        raise about(path, " needs either `between: [eu, us]`, or both `from` and `to`. Give one of the two.", written)
    path = f"{path}.between"
    names = _sites(path, written["between"], context)
    if len(names) < 2:
        raise about(path, f" names one site. Give two, or `[{names[0]}, {names[0]}]` for within it.", names)
    for first, second in itertools.combinations(names, 2):
        yield (first, second), 0
        if first != second:
            yield (second, first), 1


def read_table(context: InventoryContext) -> dict[Pair, Json]:
    """The options from each site to each other. A one-way entry overlays a two-way one."""
    own_profiles = context.variable("profiles")
    found: dict[Pair, dict[bool, tuple[str, Json]]] = {}
    for path, row in variables.rows(context, "wan_paths"):
        written = values.present(path, row, ("between", "from", "to", "rtt", "profile", *options.OPTIONS))
        figures = _figures(path, written, own_profiles)
        for pair, way in _ways(path, written, context):
            first, earlier = found.setdefault(pair, {}).setdefault("from" in written, (path, figures[way]))
            if earlier != figures[way]:
                message = f"{first} and {path} differ about the way from {pair[0]} to {pair[1]}. Keep one."
                raise InputError(message, path, row)
    table = {}
    for pair, entries in found.items():
        path, top = entries[max(entries)]
        given = options.combine(entries[min(entries)][1], top)
        table[pair] = options.formatted(options.build(f"{path}.", given, top))
    for site, count in Counter(sender for sender, _receiver in table).most_common(1):
        if count > MAX_RULES:
            raise about(PATHS, f": {site} has paths to {count} sites. The limit is {MAX_RULES}.", site)
    return table


def read_sides(context: InventoryContext) -> dict[str, list[str]]:
    """Finds each side's hosts. A list's items are host patterns. In one piece of text, commas part the sides."""
    path, written = SIDES, context.variable("partition_sides")
    if isinstance(written, list):
        sides = [",".join(read(f"{path}[{at}]", side, values.items)) for at, side in enumerate(written)]
    else:
        sides = [] if written is None else read(path, written, values.items)
    if len(set(sides)) < 2:
        raise about(path, ' needs two sides or more. Write it like [eu, us], or [db1, "all:!db1"].', written)
    members = {side: context.matching(side) if side else [] for side in sides}
    for side, hosts in members.items():
        if not hosts:
            raise values.invalid(path, side, "matches no host. Give a host, a group or a pattern of them.")
    return members


def site_of_each(path: str, members: Members) -> dict[str, str]:
    found: dict[str, str] = {}
    for site, hosts in members.items():
        for host in hosts:
            if found.setdefault(host, site) != site:
                raise about(path, f": {host} is in both {found[host]!r} and {site!r}. Put it in only one.", host)
    return found


def _is_usable(address: str) -> bool:
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    return not (parsed.is_loopback or parsed.is_unspecified or (parsed.version == 6 and parsed.is_link_local))


def _own(host: str, answer: Json) -> list[str]:
    """Lists a host's addresses, with the one that Ansible connects to: behind NAT that is on no interface."""
    if answer.get("given_addresses") is not None:
        with variables.named_with("", _ADDRESSES):
            listed = read(f"{_ADDRESSES} of {host}", answer["given_addresses"], values.items)
        with variables.named_with(f"{_ADDRESSES} of {host}: ", _ADDRESSES):
            read_match("match", {"dst": listed}, [])
        return listed
    interface = answer.get("given_interface")
    held = [answer["addresses"].get(answer["names"].get(interface), [])] if interface else answer["addresses"].values()
    found = [address.partition("/")[0] for listed in held for address in listed]
    return list(filter(_is_usable, found if interface else [*found, answer.get("ssh_host", "")]))


def addresses(members: Members, answers: Mapping[str, Json]) -> dict[str, str]:
    """Each site's addresses, with commas between: one piece of text costs Ansible far less than a list.

    An address that several sites have, such as that of a container bridge, stands for none of them.
    """
    own = {host: _own(host, answers[host]) for hosts in members.values() for host in hosts}
    claimed = {site: {address for host in hosts for address in own[host]} for site, hosts in members.items()}
    claims = Counter(address for found in claimed.values() for address in found)
    lost = [host for host, found in own.items() if not any(claims[address] == 1 for address in found)]
    if lost:
        message = f"No address tells {some(lost)} from the other groups. Set chaos_host_addresses there."
        raise InputError(message, _ADDRESSES)
    formatted = {}
    for site, found in claimed.items():
        if len(found) > MAX_MATCH_ITEMS:
            message = f"{site} has over {MAX_MATCH_ITEMS} addresses. Give networks in chaos_host_addresses."
            raise InputError(message, _ADDRESSES)
        # They are not joined into networks here, because neighbours may have different routes.
        formatted[site] = ",".join(sorted(address for address in found if claims[address] == 1))
    return {site: listed for site, listed in formatted.items() if listed}
