"""An interpreter for the arithmetic of eBPF, decoded from the bit fields in linux/bpf.h. The test sets its clock."""

import functools
import operator
import struct

_ARITHMETIC = {
    0x00: operator.add,
    0x10: operator.sub,
    0x20: operator.mul,
    0x30: operator.floordiv,
    0x50: operator.and_,
    0x70: operator.rshift,
    0x90: operator.mod,
    0xA0: operator.xor,
    0xB0: lambda _old, new: new,
}
_TESTS = {0x00: lambda _one, _other: True, 0x30: operator.ge, 0xA0: operator.lt}
_ALU32, _JMP32, _ALU64 = 4, 6, 7
_WIDE, _CALL, _EXIT = 0x18, 0x85, 0x95
_BOOT_TIME = 125


@functools.cache
def _decoded(code):
    return list(struct.iter_unpack("<BBhi", code))


def run(code, now_ns):
    """The verdict of a program that uses the clock and no memory."""
    program, registers, at = _decoded(code), [0] * 11, 0
    while True:
        opcode, pair, offset, immediate = program[at]
        at += 1
        kind, dst = opcode & 7, pair & 15
        size = 2**32 if kind in (_ALU32, _JMP32) else 2**64
        operands = registers[dst] % size, (registers[pair >> 4] if opcode & 8 else immediate) % size
        if opcode == _EXIT:
            return registers[0]
        if opcode == _CALL:
            registers[0] = {_BOOT_TIME: now_ns}[immediate]
        elif opcode == _WIDE:
            registers[dst] = (immediate % 2**32 | program[at][3] << 32) % 2**64
            at += 1
        elif kind in (_ALU32, _ALU64):
            registers[dst] = _ARITHMETIC[opcode & 0xF0](*operands) % size
        elif _TESTS[opcode & 0xF0](*operands):
            at += offset
