"""Groups of hosts as destinations: the table between sites, the sides of a partition, and their addresses."""

from __future__ import annotations

import difflib
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from ipaddress import ip_address

from ...module_utils._model import options, profiles, units, values
from ...module_utils._model.errors import InputError
from ...module_utils._model.match import read_match
from ...module_utils._model.rule import MAX_MATCH_ITEMS, MAX_RULES
from ...module_utils._model.values import read
from . import variables
from .job import InventoryContext, Json, some

WAN, PARTITION = "wan", "partition"
PATHS, SIDES, _ADDRESSES = "chaos_wan_paths", "chaos_partition_sides", "chaos_host_addresses"

Pair = tuple[str, str]
Members = Mapping[str, Sequence[str]]


def _sites(path: str, value: object, context: InventoryContext) -> list[str]:
    names = read(path, value, values.items)
    for name in names:
        if name not in context.groups:
            close = difflib.get_close_matches(name.lower(), context.groups, 1)
            remedy = f"Did you mean `{close[0]}`?" if close else f"Use one of {some(context.groups)}."
            raise InputError(f"{path}: {name!r} is no inventory group. {remedy}", path, name)
    if not 0 < len(names) <= MAX_RULES:
        raise InputError(f"{path} names {len(names)} sites. Give from 1 to {MAX_RULES}.", path, value)
    return names


def _figures(path: str, written: Json, own_profiles: object) -> tuple[Json, Json]:
    """The clean options of the way out and of the way back."""
    variables.require_units(f"{path}.", written)
    given = options.read_options(f"{path}.", written, merging=False)
    if "rtt" in written:
        if "delay" in written:
            raise InputError(f"{path}: rtt and delay are two ways to say the same. Give only one.", path, written)
        given["delay"] = read(f"{path}.rtt", written["rtt"], units.duration(units.DAY)) // 2
    if "profile" in written:
        profile = profiles.find(f"{path}.profile", written["profile"], own_profiles)
        return profile.under(given, upload=True), profile.under(given, upload=False)
    if not given:
        raise InputError(f"{path} has no impairment. Give it one, such as `rtt: 80ms`.", path, written)
    return given, given


def _ways(path: str, written: Json, context: InventoryContext) -> Iterator[tuple[Pair, int]]:
    """Each sender and receiver, with 1 for a way back."""
    if written.keys() & {"between", "from", "to"} == {"from", "to"}:
        ends = (_sites(f"{path}.{key}", written[key], context) for key in ("from", "to"))
        yield from (((sender, receiver), 0) for sender, receiver in itertools.product(*ends))
        return
    if "between" not in written or written.keys() & {"from", "to"}:
        raise InputError(
            f"{path} needs either `between: [eu, us]`, or both `from` and `to`. Give one of the two.", path, written
        )
    path = f"{path}.between"
    names = _sites(path, written["between"], context)
    if len(names) < 2:
        raise InputError(f"{path} names one site. Give two, or `[{names[0]}, {names[0]}]` for within it.", path, names)
    for first, second in itertools.combinations(names, 2):
        yield (first, second), 0
        if first != second:
            yield (second, first), 1


def read_table(context: InventoryContext) -> dict[Pair, Json]:
    """The options from each site to each other. A one-way entry overlays a two-way one."""
    own_profiles = context.variable("profiles")
    found: dict[Pair, dict[bool, tuple[str, Json]]] = {}
    for path, row in variables.rows(context, "wan_paths"):
        written = variables.present(path, row, ("between", "from", "to", "rtt", "profile", *options.OPTIONS))
        figures = _figures(path, written, own_profiles)
        for pair, way in _ways(path, written, context):
            first, earlier = found.setdefault(pair, {}).setdefault("from" in written, (path, figures[way]))
            if earlier != figures[way]:
                raise InputError(
                    f"{first} and {path} differ about the way from {pair[0]} to {pair[1]}. Keep one.", path, row
                )
    table = {}
    for pair, entries in found.items():
        path, top = entries[max(entries)]
        given = options.combine(entries[min(entries)][1], top)
        table[pair] = options.formatted(options.build(f"{path}.", given, top))
    for site, count in Counter(sender for sender, _receiver in table).most_common(1):
        if count > MAX_RULES:
            raise InputError(f"{PATHS}: {site} has paths to {count} sites. The limit is {MAX_RULES}.", PATHS, site)
    return table


def read_sides(context: InventoryContext) -> dict[str, list[str]]:
    """Finds each side's hosts. A list's items are host patterns. In one piece of text, commas part the sides."""
    path, written = SIDES, context.variable("partition_sides")
    if isinstance(written, list):
        sides = [",".join(read(f"{path}[{at}]", side, values.items)) for at, side in enumerate(written)]
    else:
        sides = [] if written is None else read(path, written, values.items)
    if len(set(sides)) < 2:
        raise InputError(
            f'{path} needs two sides or more. Write it like [eu, us], or [db1, "all:!db1"].', path, written
        )
    members = {side: context.matching(side) if side else [] for side in sides}
    for side, hosts in members.items():
        if not hosts:
            raise InputError(
                f"{path}: {side!r} matches no host. Give a host, a group or a pattern of them.", path, side
            )
    return members


def site_of_each(path: str, members: Members) -> dict[str, str]:
    found: dict[str, str] = {}
    for site, hosts in members.items():
        for host in hosts:
            if found.setdefault(host, site) != site:
                raise InputError(
                    f"{path}: {host} is in both {found[host]!r} and {site!r}. Put it in only one.", path, host
                )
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
        raise InputError(
            f"No address tells {some(lost)} from the other groups. Set chaos_host_addresses there.", _ADDRESSES
        )
    formatted = {}
    for site, found in claimed.items():
        if len(found) > MAX_MATCH_ITEMS:
            raise InputError(
                f"{site} has over {MAX_MATCH_ITEMS} addresses. Give networks in chaos_host_addresses.", _ADDRESSES
            )
        # They are not joined into networks here, because neighbours may have different routes.
        formatted[site] = ",".join(sorted(address for address in found if claims[address] == 1))
    return {site: listed for site, listed in formatted.items() if listed}
