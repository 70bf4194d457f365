"""The note in which a stage says what it does. It is a stored format, and readers need no privilege for it.

An eBPF filter has it as its name. A classic one has it after its code, in instructions that never run. A checksum
ties it to the gate and to the instructions, so a program that was swapped has no valid note.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable
from dataclasses import astuple, is_dataclass, replace
from typing import Any

from .._bpf.classic import INSTRUCTION, LD_IMM, RET
from .._model.drop import FILTER, FLOW, NTH, QUOTA, WINDOW, Flow, Quota, Window
from .gates import EXIT, Stage

_FORMAT = 1
_WORD_BYTES = 4
_SETTINGS: dict[str, Callable[[Any], Any]] = {
    NTH: int,
    QUOTA: lambda stored: Quota(*stored),
    WINDOW: lambda stored: Window(*stored),
    FLOW: lambda stored: Flow(stored[0], tuple(stored[1])),
    FILTER: str,
    EXIT: tuple,
}


def _seal(text: bytes, classid: int, identity: bytes) -> bytes:
    return b"chaos-%d-%08x" % (_FORMAT, zlib.crc32(b"%d %b %b" % (classid, text, identity)))


def encode(stage: Stage, classid: int, identity: bytes) -> bytes:
    """`identity` is the tag of an eBPF program, or the code of a classic one."""
    held: Any = stage.settings
    settings = astuple(held) if is_dataclass(type(held)) else held
    text = json.dumps([stage.kind, settings, stage.seed, stage.origin_ns], separators=(",", ":")).encode()
    return b"%b %b" % (_seal(text, classid, identity), text)


def decode(note: bytes, classid: int, identity: bytes) -> Stage:
    seal, _space, text = note.rstrip(b"\0").partition(b" ")
    if seal != _seal(text, classid, identity):
        return Stage()
    kind, stored, seed, origin_ns = json.loads(text)
    return Stage(kind=kind, settings=_SETTINGS[kind](stored), seed=seed, origin_ns=origin_ns)


def append_to(code: bytes, stage: Stage, classid: int) -> bytes:
    """The last instruction counts those that hold the note."""
    note = encode(stage, classid, code)
    words = [note[at : at + _WORD_BYTES].ljust(_WORD_BYTES, b"\0") for at in range(0, len(note), _WORD_BYTES)]
    loads = b"".join(INSTRUCTION.pack(LD_IMM, 0, 0, int.from_bytes(word, "big")) for word in words)
    return code + loads + INSTRUCTION.pack(RET, 0, 0, len(words))


def read_from(code: bytes, classid: int) -> Stage:
    *constants, words = (k for _opcode, _if_true, _if_false, k in INSTRUCTION.iter_unpack(code))
    start = max(len(constants) - words, 0)
    note = b"".join(k.to_bytes(_WORD_BYTES, "big") for k in constants[start:])
    return replace(decode(note, classid, code[: start * INSTRUCTION.size]), code=code)
