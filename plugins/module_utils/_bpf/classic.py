"""An assembler for classic BPF that writes a program from its end to its start.

Classic BPF only jumps forward, so every target exists before the jump to it. Each method adds code in front of
what is there and returns its label; a label is the number of instructions from there to the end.
"""

from __future__ import annotations

import struct

INSTRUCTION = struct.Struct("=HBBI")

# linux/filter.h. A is the accumulator, X the index register, M the scratch words and P the packet.
LD_IMM, LD_MEM, LD_LEN = 0x00, 0x60, 0x80
LD_ABS, LDH_ABS, LDB_ABS = 0x20, 0x28, 0x30
LD_IND, LDH_IND, LDB_IND = 0x40, 0x48, 0x50
LDX_IMM, LDX_MEM, LDX_MSH = 0x01, 0x61, 0xB1
ST, STX = 0x02, 0x03
ADD, AND, LSH, ADD_X, SUB_X = 0x04, 0x54, 0x64, 0x0C, 0x1C
JA, JEQ, JGT, JGE, JSET = 0x05, 0x15, 0x25, 0x35, 0x45
RET, TAX, TXA = 0x06, 0x07, 0x87

# Offsets that load from the packet's metadata, and the one at which its network header starts.
_ANCILLARY = 0xFFFFF000
PROTOCOL, VLAN_TAG, VLAN_TAG_PRESENT = _ANCILLARY, _ANCILLARY + 44, _ANCILLARY + 48
NETWORK_HEADER = 0xFFF00000

_LONGEST_BRANCH = 255

Label = int


def verdict(value: int) -> bytes:
    """Returns a program that gives every packet this verdict."""
    return INSTRUCTION.pack(RET, 0, 0, value)


def returning(code: bytes, value: int) -> bytes:
    """Returns the program with this verdict wherever it matches."""
    instructions = INSTRUCTION.iter_unpack(code)
    return b"".join(INSTRUCTION.pack(op, yes, no, k and value if op == RET else k) for op, yes, no, k in instructions)


class Assembler:
    def __init__(self) -> None:
        self._code: list[bytes] = []
        self._relays: dict[Label, Label] = {}

    @property
    def here(self) -> Label:
        return len(self._code)

    def _emit(self, opcode: int, k: int, if_true: int = 0, if_false: int = 0) -> Label:
        self._code.append(INSTRUCTION.pack(opcode, if_true, if_false, k))
        return len(self._code)

    def ret(self, verdict: int) -> Label:
        return self._emit(RET, verdict)

    def run(self, *instructions: tuple[int, int], then: Label) -> Label:
        """Straight code, given in the order in which it runs."""
        if then != self.here:
            self._emit(JA, self.here - then)
        for opcode, k in reversed(instructions):
            self._emit(opcode, k)
        return self.here

    def _within_reach(self, target: Label) -> Label:
        """One short of the limit, because the other arm of the branch may need a relay too."""
        if self.here - target < _LONGEST_BRANCH:
            return target
        if self.here - self._relays.get(target, target) >= _LONGEST_BRANCH:
            self._relays[target] = self._emit(JA, self.here - target)
        return self._relays[target]

    def branch(self, opcode: int, k: int, yes: Label, no: Label) -> Label:
        here = len(self._code)
        if here - yes > _LONGEST_BRANCH or here - no > _LONGEST_BRANCH:
            yes, no = self._within_reach(yes), self._within_reach(no)
            here = len(self._code)
        return self._emit(opcode, k, here - yes, here - no)

    def finish(self, entry: Label) -> bytes:
        self.run(then=entry)
        return b"".join(reversed(self._code))
