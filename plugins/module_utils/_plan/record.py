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

from .._model import options
from .._model.impairment import NO_IMPAIRMENT
from .._model.rule import Match, Place, Rule, Scenario, SshPeer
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


def _stored_settings(rule: Rule) -> dict[str, Any]:
    exclude = [_stored_match(match) for match in rule.exclude]
    stored = {
        "exclude": exclude,
        "priority": rule.priority,
        "management": rule.management,
        "deadline_ns": rule.deadline_ns,
    }
    return {**stored, "scenario": _stored_scenario(rule.scenario)} if rule.scenario else stored


def _stored_scenario(scenario: Scenario) -> dict[str, Any]:
    """No stack holds the impairment of the earlier rule, so it is spelt out. The scenario's class knows of a stall."""
    stored, earlier = {key: value for key, value in vars(scenario).items() if key != "stalled"}, scenario.earlier
    return {
        **stored,
        "earlier": earlier and {**_stored_settings(earlier), "options": options.spell(earlier.impairment)},
    }


def _rule(stored: Mapping[str, Any], place: Place) -> Rule:
    impairment, scenario = NO_IMPAIRMENT, stored.get("scenario")
    if "options" in stored:
        impairment = options.build("", options.read_options("", stored["options"], merging=True), stated=())
    if scenario:
        earlier = scenario["earlier"] and _rule(scenario["earlier"], place)
        scenario = Scenario(**{**scenario, "shape": tuple(scenario["shape"]), "earlier": earlier})
    exclude = tuple(map(_match, stored["exclude"]))
    return Rule(place, impairment, exclude, stored["priority"], stored["management"], stored["deadline_ns"], scenario)


def encode(record: Record) -> tuple[Program, ...]:
    rules = [
        {"slot": slot, "match": _stored_match(rule.place.match), "layer": rule.place.layer, **_stored_settings(rule)}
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
        item["slot"]: _rule(item, Place(direction, _match(item["match"]), item["layer"])) for item in stored["rules"]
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
