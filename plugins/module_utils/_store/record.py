"""The record of a tree: its rules and the class of each, stored in the kernel as filters that never run.

It is compressed JSON, four bytes to each `ld #k` instruction of classic BPF programs in an unused chain.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import socket
import struct
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from .._bpf import classic
from .._model import options, values
from .._model.errors import InputError, UnknownKeyError
from .._model.rule import EVERYTHING, Rule, SshPeer
from .._model.values import Json
from .._netlink.links import Link
from .._tc.objects import HTB, Program, Tree
from . import format1, handles, rule_records, versions
from .versions import NewerFormatError

FORMAT = 2
# Grows with all that a record or a job can say. Options and keys count by themselves. Add one to the last number for
# anything else, such as a new value of an option, a kind of qdisc or a kind of job.
REVISION = len(rule_records.KEYS) + len(vars(EVERYTHING)) + len(dict(options.leaves())) + 0
# The class of a rule that has none, because it does nothing to packets.
NO_CLASS = -1

_BYTES_PER_PROGRAM = 1600
_MOST_TEXT_BYTES = 32 << 20
_LOAD = struct.Struct("4x4s")
_RETURN = classic.verdict(0)
_DAMAGE = (InputError, ValueError, TypeError, LookupError, AttributeError, OSError, RecursionError)


class Record(NamedTuple):
    """Each rule with the minor number of the class that its packets enter, and the peers that the rules spare."""

    entries: tuple[tuple[int, Rule], ...] = ()
    spared: tuple[SshPeer, ...] = ()
    classifier_crc: int = 0


class Stored(NamedTuple):
    """A record with the programs that hold it. One that `is_outdated` was migrated as it was read."""

    record: Record
    programs: tuple[Program, ...]
    is_outdated: bool


def checksum(programs: Sequence[Program]) -> int:
    return zlib.crc32(b"".join(program.code + program.label.encode() for program in programs))


def to_document(record: Record) -> Json:
    rules = (one for _minor, rule in record.entries for one in rule.history())
    tables = {table.id: table for rule in rules for table in rule.resources.tables}
    return {
        "format": FORMAT,
        "revision": REVISION,
        "rules": [{"class": minor, **rule_records.encode(rule)} for minor, rule in record.entries],
        "tables": list(map(rule_records.encode_table, tables.values())),
        "spared": [peer._asdict() for peer in record.spared],
        "classifier_crc": record.classifier_crc,
    }


def _peer(stored: object) -> SshPeer:
    given = values.read_mapping("spared", stored, SshPeer._fields)
    socket.inet_pton(socket.AF_INET6 if ":" in given["address"] else socket.AF_INET, given["address"])
    return SshPeer(given["address"], values.integer(0, 65535)(given["port"]), bool(given["inbound"]))


def from_document(document: Any, direction: str, what: str, migrate: Callable[[Json], Json] = dict) -> Record | None:
    """Reads a record, or returns None for one that is damaged."""
    number = values.integer(NO_CLASS, 2**32)
    try:
        given = values.read_mapping("", versions.current(document, what, [migrate]), to_document(Record()))
        tables = {table.id: table for table in map(rule_records.decode_table, given["tables"])}
        rules = ({**item} for item in given["rules"])
        entries = tuple((number(item.pop("class")), rule_records.decode(item, direction, tables)) for item in rules)
        return Record(entries, tuple(map(_peer, given["spared"])), number(given["classifier_crc"]))
    except UnknownKeyError as error:
        raise NewerFormatError(what, f"the key {str(error.option)[:80]!r}") from None
    except _DAMAGE:
        revision = document.get("revision") if isinstance(document, dict) else None
        if isinstance(revision, int) and revision > REVISION:
            raise NewerFormatError(what, f"revision {revision}") from None
        return None


@functools.lru_cache(maxsize=16)
def encode(record: Record) -> tuple[Program, ...]:
    """The first release deletes a tree whose `format` it does not know, and leaves one alone that it cannot find."""
    data = zlib.compress(json.dumps({"record": to_document(record)}, separators=(",", ":")).encode())
    pieces = (data[start : start + _BYTES_PER_PROGRAM] for start in range(0, len(data), _BYTES_PER_PROGRAM))
    return tuple(
        Program(b"".join(_LOAD.pack(piece[at : at + 4]) for at in range(0, len(piece), 4)) + _RETURN)
        for piece in pieces
    )


def _document(programs: Iterable[Program]) -> Any:
    data = b"".join(word for program in programs for (word,) in _LOAD.iter_unpack(program.code[: -len(_RETURN)]))
    try:
        inflater = zlib.decompressobj()
        text = inflater.decompress(data, _MOST_TEXT_BYTES)
        return json.loads(text) if inflater.eof else None
    except (zlib.error, ValueError, RecursionError):
        return None


@functools.lru_cache(maxsize=16)
def _decode(programs: tuple[Program, ...], direction: str) -> Record | None:
    """Reads a record of the present format, which is the same on every interface that has the same rules."""
    with contextlib.suppress(NewerFormatError, TypeError, KeyError):
        return from_document(_document(programs)["record"], direction, "")
    return None


def read(tree: Tree, direction: str, link: Link, now_ns: int) -> Stored | None:
    """Finds the first whole record. A killed writer can leave two, or part of one."""
    what = f"The record of {link.name} {direction}"

    def migrated(old: Json) -> Json:
        entries = format1.of_htb(old, tree, link) if tree.record else format1.of_root(tree, link, now_ns)
        return {**to_document(Record(entries)), **{key: old[key] for key in old.keys() & {"spared", "classifier_crc"}}}

    if tree.root and tree.root.kind != HTB:
        found = from_document({"format": 1}, direction, what, migrated)
        return found and Stored(found, (), is_outdated=True)
    for _range, group in itertools.groupby(tree.record, handles.range_of):
        programs = tuple(group)
        if found := _decode(programs, direction):
            return Stored(found, programs, is_outdated=False)
        document = _document(programs)
        document = document.get("record", document) if isinstance(document, dict) else None
        if found := from_document(document, direction, what, migrated):
            return Stored(found, programs, is_outdated=True)
    return None
