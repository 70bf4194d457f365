"""Reading `match` and `exclude` into their canonical form, and writing them back."""

from __future__ import annotations

import re
import socket
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from . import values
from .errors import InputError
from .rule import EVERYTHING, MAX_MATCH_ITEMS, PORT_PROTOCOLS, Match
from .values import read, read_mapping

ADDRESS_BITS = {4: 32, 6: 128}
ADDRESS_KEYS = ("host", "src", "dst")
_FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}
_PROTOCOL = values.choice("tcp", "udp", "sctp", "icmp")
_RANGE = re.compile(r"([0-9]{1,9})(?:\s*[-\u2013:]\s*([0-9]{1,9}))?")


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


def _canonical(key: str, found: list[Any]) -> tuple[Any, ...]:
    return tuple(_fewest_networks(found)) if key in ADDRESS_KEYS else merged(found)


def coalesced(matches: Iterable[Match]) -> list[Match]:
    """The same packets in fewer matches: those that differ in one list alone are joined."""
    result = list(matches)
    for key in (*ADDRESS_KEYS, "port", "src_port", "dst_port", "vlan"):
        lists: dict[Match, list[Any]] = {}
        emptied: dict[str, Any] = {key: ()}
        for match in result:
            if getattr(match, key):
                lists.setdefault(replace(match, **emptied), []).extend(getattr(match, key))
        joined = (replace(rest, **{key: _canonical(key, found)}) for rest, found in lists.items())
        result = [*(match for match in result if not getattr(match, key)), *joined]
    return result


def _range(written: str, highest: int) -> tuple[int, int]:
    found = _RANGE.fullmatch(written)
    if not found or not int(found[1]) <= int(found[2] or found[1]) <= highest:
        raise ValueError(f"is not a number from 0 to {highest}, or a rising range of them. Write it like 80 or 80-90.")
    return int(found[1]), int(found[2] or found[1])


def _network(written: str) -> tuple[int, int, int]:
    """With inet_pton, which reads thousands of addresses several times faster than ipaddress does."""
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
        network = _spell_network((version, first - stray, length))
        raise ValueError(f"is ambiguous. Write {address} for the host or {network} for its network.")
    return version, first, length


def _read_key(path: str, key: str, value: object) -> tuple[Any, ...]:
    listed = read(path, value, values.items)
    if len(listed) > MAX_MATCH_ITEMS:
        raise InputError(f"{path}: {len(listed)} items are too many. Give at most {MAX_MATCH_ITEMS}.")
    if key == "proto":
        return tuple(sorted({read(path, item, _PROTOCOL) for item in listed}))
    reader = _network if key in ADDRESS_KEYS else partial(_range, highest=4095 if key == "vlan" else 65535)
    return _canonical(key, [read(path, item, reader) for item in listed])


def read_match(path: str, value: object, warnings: list[str]) -> Match | None:
    """None, with a warning, where an empty list leaves nothing to match."""
    written = read_mapping(path, value, vars(EVERYTHING))
    given = {key: _read_key(f"{path}.{key}", key, item) for key, item in written.items()}
    empty = [key for key, found in given.items() if not found]
    if empty:
        warnings.append(f"{path}.{empty[0]} is an empty list, so it matches nothing.")
        return None
    match = Match(**given)
    if not match.has_ports:
        return match
    if match.proto == ("icmp",):
        raise InputError(f"{path}: icmp has no ports. Remove the port, or use tcp, udp or sctp.")
    return replace(match, proto=tuple(name for name in match.proto or PORT_PROTOCOLS if name != "icmp"))


def read_exclude(path: str, value: object, warnings: list[str]) -> tuple[Match, ...]:
    listed = value if isinstance(value, (list, tuple)) else [value]
    if len(listed) > MAX_MATCH_ITEMS:
        raise InputError(f"{path}: {len(listed)} matches are too many. Give at most {MAX_MATCH_ITEMS}.")
    matches = {read_match(f"{path}[{position}]", item, warnings) for position, item in enumerate(listed)}
    if EVERYTHING in matches:
        raise InputError(f"{path}: an empty match would exclude every packet. Give it a key, or remove it.")
    return tuple(sorted(match for match in matches if match))


def _spell_network(network: tuple[int, int, int]) -> str:
    version, first, length = network
    bits = ADDRESS_BITS[version]
    address = socket.inet_ntop(_FAMILIES[version], first.to_bytes(bits // 8, "big"))
    return address if length == bits else f"{address}/{length}"


def _spell_item(key: str, item: Any) -> Any:
    if key == "proto":
        return item
    if key in ADDRESS_KEYS:
        return _spell_network(item)
    first, last = item
    return first if first == last else f"{first}-{last}"


def spell_match(match: Match) -> dict[str, Any]:
    spelt = {key: [_spell_item(key, item) for item in found] for key, found in vars(match).items() if found}
    if not match.names_proto:
        spelt.pop("proto", None)
    return {key: found if len(found) > 1 else found[0] for key, found in spelt.items()}
