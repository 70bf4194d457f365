"""The record of a tree: what each class is for, stored in the kernel as filters that never run.

It is compressed JSON, four bytes to each `ld #k` instruction of classic BPF programs in an unused chain.
"""

from __future__ import annotations

import itertools
import json
import struct
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._model.impairment import NO_IMPAIRMENT
from .._model.rule import Match, Place, Rule, SshPeer
from .objects import Program
from .operations import bank_of

_FORMAT = 1
_BYTES_PER_PROGRAM = 1600
_LOAD = struct.Struct("4x4s")
_RETURN = struct.pack("=HBBI", 0x06, 0, 0, 0)


@dataclass(frozen=True)
class Record:
    """`rules` are by slot and have no impairment: their stacks hold that."""

    rules: Mapping[int, Rule]
    spared: tuple[SshPeer, ...]
    classifier_crc: int


def checksum(programs: Sequence[Program]) -> int:
    return zlib.crc32(b"".join(program.code for program in programs))


def _stored_match(match: Match) -> dict[str, Any]:
    return {key: found for key, found in vars(match).items() if found}


def _match(stored: Mapping[str, Any]) -> Match:
    found: dict[str, Any] = {
        key: tuple(items if key == "proto" else map(tuple, items)) for key, items in stored.items()
    }
    return Match(**found)


def encode(record: Record) -> tuple[Program, ...]:
    rules = [
        {
            "slot": slot,
            "match": _stored_match(rule.place.match),
            "layer": rule.place.layer,
            "exclude": [_stored_match(match) for match in rule.exclude],
            "priority": rule.priority,
            "management": rule.management,
            "deadline_ns": rule.deadline_ns,
        }
        for slot, rule in sorted(record.rules.items())
    ]
    spared = [vars(peer) for peer in record.spared]
    stored = {"format": _FORMAT, "rules": rules, "spared": spared, "classifier_crc": record.classifier_crc}
    data = zlib.compress(json.dumps(stored).encode())
    pieces = (data[start : start + _BYTES_PER_PROGRAM] for start in range(0, len(data), _BYTES_PER_PROGRAM))
    return tuple(
        Program(b"".join(_LOAD.pack(piece[at : at + 4]) for at in range(0, len(piece), 4)) + _RETURN)
        for piece in pieces
    )


def _record(stored: Mapping[str, Any], direction: str) -> Record:
    rules = {
        item["slot"]: Rule(
            Place(direction, _match(item["match"]), item["layer"]),
            NO_IMPAIRMENT,
            tuple(map(_match, item["exclude"])),
            item["priority"],
            item["management"],
            item["deadline_ns"],
        )
        for item in stored["rules"]
    }
    return Record(rules, tuple(SshPeer(**peer) for peer in stored["spared"]), stored["classifier_crc"])


def decode(programs: Sequence[Program], direction: str) -> tuple[Record, tuple[Program, ...]] | None:
    """The first whole record, with the programs that hold it. A killed writer can leave two, or part of one."""
    for _bank, group in itertools.groupby(programs, bank_of):
        bank = tuple(group)
        data = b"".join(word for program in bank for (word,) in _LOAD.iter_unpack(program.code[: -len(_RETURN)]))
        try:
            stored = json.loads(zlib.decompress(data))
        except (zlib.error, ValueError):
            continue
        if stored["format"] == _FORMAT:
            return _record(stored, direction), bank
    return None
