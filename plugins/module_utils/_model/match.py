"""Reading `match` and `exclude` into their canonical form, and writing them back."""

from __future__ import annotations

import re
import socket
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from . import values
from .errors import about
from .rule import EVERYTHING, MAX_MATCH_ITEMS, PORT_PROTOCOLS, Match
from .values import read, read_mapping

ADDRESS_BITS = {4: 32, 6: 128}
ADDRESS_KEYS = ("host", "src", "dst")
_FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}
_RANGE = re.compile(r"([0-9]{1,9})(?:\s*[-\u2013:]\s*([0-9]{1,9}))?")
# The code points of RFC 2474, 2597, 3246, 5865 and 8622.
_DSCP_NAMES = {
    **{f"cs{level}": 8 * level for level in range(8)},
    **{f"af{level}{drop}": 8 * level + 2 * drop for level in range(1, 5) for drop in range(1, 4)},
    "ef": 46,
    "va": 44,
    "voice-admit": 44,
    "le": 1,
    "be": 0,
    "df": 0,
    "default": 0,
}


def merged(ranges: Iterable[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    result: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if result and first <= result[-1][1] + 1:
            result[-1] = (result[-1][0], max(last, result[-1][1]))
        else:
            result.append((first, last))
    return tuple(result)


def address_ranges(networks: Iterable[tuple[int, int, int]], version: int) -> tuple[tuple[int, int], ...]:
    bits = ADDRESS_BITS[version]
    return merged((first, first | (1 << bits - length) - 1) for family, first, length in networks if family == version)


def _fewest_networks(networks: list[tuple[int, int, int]]) -> Iterator[tuple[int, int, int]]:
    for version, bits in ADDRESS_BITS.items():
        for start, last in address_ranges(networks, version):
            first = start
            while first <= last:
                aligned = (first & -first).bit_length() - 1 if first else bits
                free = min(aligned, (last - first + 1).bit_length() - 1)
                yield version, first, bits - free
                first += 1 << free


def _range(written: str, highest: int) -> tuple[int, int]:
    found = _RANGE.fullmatch(written)
    if not found or not int(found[1]) <= int(found[2] or found[1]) <= highest:
        raise ValueError(f"is not a number from 0 to {highest}, or a rising range of them. Write it like 80 or 80-90.")
    return int(found[1]), int(found[2] or found[1])


def _dscp(written: str) -> tuple[int, int]:
    word = written.lower()
    number = int(word, 16) if re.fullmatch("0x[0-9a-f]{1,2}", word) else _DSCP_NAMES.get(word)
    try:
        return _range(word if number is None else str(number), 63)
    except ValueError:
        raise ValueError(
            "is no DSCP. Give a name such as ef, af41 or cs1, or a number from 0 to 63: a TOS byte divided by 4."
        ) from None


def _network(written: str) -> tuple[int, int, int]:
    """Reads an address or a network. inet_pton is several times faster than ipaddress."""
    address, slash, prefix = (part.strip() for part in written.partition("/"))
    version = 6 if ":" in address else 4
    bits = ADDRESS_BITS[version]
    try:
        first = int.from_bytes(socket.inet_pton(_FAMILIES[version], address.strip("[]")), "big")
    except (OSError, ValueError):
        raise ValueError("is not an IP address or network. Host names are not looked up: give the address.") from None
    if slash and not (re.fullmatch("[0-9]{1,3}", prefix) and int(prefix) <= bits):
        raise ValueError(f"has no valid prefix length. After the slash, give a number from 0 to {bits}.")
    length = int(prefix) if slash else bits
    stray = first & (1 << bits - length) - 1
    if stray:
        network = _format_network((version, first - stray, length))
        raise ValueError(f"is ambiguous. Write {address} for the host or {network} for its network.")
    return version, first, length


def _format_network(network: tuple[int, int, int]) -> str:
    version, first, length = network
    bits = ADDRESS_BITS[version]
    address = socket.inet_ntop(_FAMILIES[version], first.to_bytes(bits // 8, "big"))
    return address if length == bits else f"{address}/{length}"


def _format_range(found: tuple[int, int]) -> int | str:
    first, last = found
    return first if first == last else f"{first}-{last}"


class MatchKey(NamedTuple):
    """How one item of a key is read and written back, and how its items are brought into one order."""

    read: Callable[[str], Any]
    format: Callable[[Any], Any] = _format_range
    canonical: Callable[[list[Any]], Iterable[Any]] = merged


KEYS = {
    "proto": MatchKey(values.choice("tcp", "udp", "sctp", "icmp"), str, lambda names: sorted(set(names))),
    **dict.fromkeys(ADDRESS_KEYS, MatchKey(_network, _format_network, _fewest_networks)),
    **dict.fromkeys(("port", "src_port", "dst_port"), MatchKey(partial(_range, highest=65535))),
    "vlan": MatchKey(partial(_range, highest=4095)),
    "dscp": MatchKey(_dscp),
}


def coalesced(matches: Iterable[Match]) -> list[Match]:
    """Returns the same packets in fewer matches: those that differ in one list alone are joined."""
    result = list(matches)
    for key in (key for key in KEYS if key != "proto"):
        lists: dict[Match, list[Any]] = {}
        emptied: dict[str, Any] = {key: ()}
        for match in result:
            if getattr(match, key):
                lists.setdefault(replace(match, **emptied), []).extend(getattr(match, key))
        joined = (replace(rest, **{key: tuple(KEYS[key].canonical(found))}) for rest, found in lists.items())
        result = [*(match for match in result if not getattr(match, key)), *joined]
    return result


def _read_key(row: MatchKey, value: object) -> tuple[Any, ...]:
    items = values.items(value)
    if len(items) > MAX_MATCH_ITEMS:
        raise ValueError(f"has {len(items)} items, which are too many. Give at most {MAX_MATCH_ITEMS}.")
    return tuple(row.canonical(values.each(items, row.read)))


def read_match(path: str, value: object, warnings: list[str]) -> Match | None:
    """Reads a match. It is None, with a warning, where an empty list leaves nothing to match."""
    written = read_mapping(path, value, vars(EVERYTHING))
    given = {key: read(f"{path}.{key}", item, partial(_read_key, KEYS[key])) for key, item in written.items()}
    empty = [key for key, found in given.items() if not found]
    if empty:
        warnings.append(f"{path}.{empty[0]} is an empty list, so it matches nothing.")
        return None
    match = Match(**given)
    if not match.has_ports:
        return match
    if match.proto == ("icmp",):
        raise about(path, ": icmp has no ports. Remove the port, or use tcp, udp or sctp.", value)
    return replace(match, proto=tuple(name for name in match.proto or PORT_PROTOCOLS if name != "icmp"))


def read_exclude(path: str, value: object, warnings: list[str]) -> tuple[Match, ...]:
    listed = values.listed(value)
    if len(listed) > MAX_MATCH_ITEMS:
        raise about(path, f": {len(listed)} matches are too many. Give at most {MAX_MATCH_ITEMS}.", value)
    matches = {read_match(f"{path}[{position}]", item, warnings) for position, item in enumerate(listed)}
    if EVERYTHING in matches:
        raise about(path, ": an empty match would exclude every packet. Give it a key, or remove it.", {})
    return tuple(sorted(match for match in matches if match))


def format_match(match: Match) -> dict[str, Any]:
    written = {key: list(map(KEYS[key].format, found)) for key, found in vars(match).items() if found}
    if not match.names_proto:
        written.pop("proto", None)
    return {key: found if len(found) > 1 else found[0] for key, found in written.items()}
