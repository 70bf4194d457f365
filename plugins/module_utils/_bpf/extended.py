"""An assembler for eBPF listings, in the notation of the kernel's verifier. Mirrors linux/bpf.h.

A line is one instruction or a `label:`, and `;` starts a comment. `rN` is a register and `wN` its low 32 bits.
`rN = state` loads the address of the program's own memory, which starts as zeros.
"""

from __future__ import annotations

import functools
import re
import struct
import sys
from collections.abc import Callable
from typing import NamedTuple

_LAYOUT = struct.Struct("=BBhI")
_WORD = 0xFFFFFFFF

_LDX, _STX, _ALU32, _JMP, _JMP32, _ALU64 = 1, 3, 4, 5, 6, 7
_FROM_REGISTER, _IND, _MEM = 0x08, 0x40, 0x60
_WIDE, _CALL, _EXIT, _TO_BIG_ENDIAN = 0x18, 0x85, 0x95, 0xDC
_MAP_VALUE = 2
_SIZES = {"32": 0x00, "16": 0x08, "8": 0x10, "64": 0x18}
_ARITHMETIC = {"+": 0, "-": 1, "*": 2, "/": 3, "|": 4, "&": 5, "<<": 6, ">>": 7, "%": 9, "^": 10, "": 11}
_TESTS = {"==": 1, ">": 2, ">=": 3, "&": 4, "!=": 5, "<": 10, "<=": 11}
_HELPERS = {"get_prandom_u32": 7, "ktime_get_boot_ns": 125}


class _Instruction(NamedTuple):
    opcode: int
    dst: int = 0
    src: int = 0
    offset: int = 0
    immediate: int = 0
    target: str = ""


def _with_operand(opcode: int, width: str, dst: str, operand: str, target: str = "") -> list[_Instruction]:
    if operand[0] == width:
        return [_Instruction(opcode | _FROM_REGISTER, int(dst), int(operand[1:]), target=target)]
    number = int(operand, 0)
    # The kernel extends the sign of an immediate to 64 bits.
    if not 0 <= number <= (_WORD if width == "w" else _WORD >> 1):
        raise ValueError(f"{operand} does not fit in an instruction")
    return [_Instruction(opcode, int(dst), immediate=number, target=target)]


def _arithmetic(width: str, dst: str, operator: str, operand: str) -> list[_Instruction]:
    return _with_operand(_ARITHMETIC[operator] << 4 | (_ALU32 if width == "w" else _ALU64), width, dst, operand)


def _branch(width: str, dst: str, test: str, operand: str, target: str) -> list[_Instruction]:
    return _with_operand(_TESTS[test] << 4 | (_JMP32 if width == "w" else _JMP), width, dst, operand, target)


def _wide(dst: str, number: int, kind: int = 0) -> list[_Instruction]:
    return [_Instruction(_WIDE, int(dst), kind, immediate=number & _WORD), _Instruction(0, immediate=number >> 32)]


def _memory(opcode: int, bits: str, dst: str, src: str, offset: str) -> list[_Instruction]:
    return [_Instruction(opcode | _MEM | _SIZES[bits], int(dst), int(src), int(offset.replace(" ", "")))]


def _from_packet(bits: str, index: str, offset: str) -> list[_Instruction]:
    return [_Instruction(_IND | _SIZES[bits], src=int(index), immediate=int(offset))]


def _forms(state_fd: int) -> dict[str, Callable[..., list[_Instruction]]]:
    memory = r"\*\(u(\d+) \*\)\(r(\d+) ([+-] \d+)\)"
    return {
        r"r(\d) = state": lambda dst: _wide(dst, state_fd, _MAP_VALUE),
        r"r(\d) = (\w+) ll": lambda dst, number: _wide(dst, int(number, 0)),
        r"r(\d) = be(\d+) r\1": lambda dst, bits: [_Instruction(_TO_BIG_ENDIAN, int(dst), immediate=int(bits))],
        r"([rw])(\d) (\S*)= (\w+)": _arithmetic,
        r"if ([rw])(\d) (\S+) (\w+) goto (\w+)": _branch,
        rf"r(\d) = {memory}": lambda dst, bits, base, offset: _memory(_LDX, bits, dst, base, offset),
        rf"{memory} = r(\d)": lambda bits, base, offset, src: _memory(_STX, bits, base, src, offset),
        r"r0 = \*\(u(\d+) \*\)skb\[r(\d) \+ (\d+)\]": _from_packet,
        r"goto (\w+)": lambda target: [_Instruction(_JMP, target=target)],
        r"call (\w+)": lambda helper: [_Instruction(_CALL, immediate=_HELPERS[helper])],
        r"exit": lambda: [_Instruction(_EXIT)],
    }


@functools.lru_cache(maxsize=4096)
def _parse(line: str, state_fd: int) -> list[_Instruction]:
    for pattern, build in _forms(state_fd).items():
        found = re.fullmatch(pattern, line)
        if found:
            return build(*found.groups())
    raise ValueError(f"{line!r} is no instruction")


def _encode(item: _Instruction, offset: int) -> bytes:
    registers = item.dst | item.src << 4 if sys.byteorder == "little" else item.dst << 4 | item.src
    return _LAYOUT.pack(item.opcode, registers, offset, item.immediate)


def assemble(listing: str, state_fd: int = 0) -> bytes:
    """`state_fd` is the array map that holds the program's memory."""
    program: list[_Instruction] = []
    labels = {}
    for line in filter(None, (written.partition(";")[0].strip() for written in listing.splitlines())):
        if line.endswith(":"):
            labels[line[:-1]] = len(program)
        else:
            program += _parse(line, state_fd)
    return b"".join(
        _encode(item, labels[item.target] - at - 1 if item.target else item.offset) for at, item in enumerate(program)
    )
