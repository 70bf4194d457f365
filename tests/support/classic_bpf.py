"""Linux's checker and interpreter of classic BPF, decoded from the bit fields in linux/bpf_common.h."""

import functools
import operator
import struct
from dataclasses import dataclass

_LD, _LDX, _ST, _STX, _ALU, _JMP, _RET, _MISC = range(8)
_IMM, _ABS, _IND, _MEM, _LEN = 0x00, 0x20, 0x40, 0x60, 0x80
_SIZES = {0x00: 4, 0x08: 2, 0x10: 1}
_ARITHMETIC = {0x00: operator.add, 0x10: operator.sub, 0x50: operator.and_, 0x60: operator.lshift}
_TESTS = {0x10: operator.eq, 0x20: operator.gt, 0x30: operator.ge, 0x40: operator.and_}
_WORD = 2**32
_ANCILLARY, _NETWORK = _WORD - 0x1000, _WORD - 0x100000


@dataclass(frozen=True)
class Skb:
    """`vlan_tag` is the tag that the kernel has taken out of the frame."""

    data: bytes
    protocol: int = 0
    network_offset: int = 0
    vlan_tag: int | None = None


@functools.lru_cache(maxsize=1024)
def checked(code):
    """The instructions, if bpf_check_classic would take them."""
    program = list(struct.iter_unpack("=HBBI", code))
    assert 0 < len(program) <= 4096
    assert program[-1][0] == _RET
    stored_at, stored = [0xFFFF] * len(program), 0
    for at, (opcode, if_true, if_false, k) in enumerate(program):
        stored &= stored_at[at]
        if opcode in (_ST, _STX):
            stored |= 1 << k
        elif opcode in (_LD | _MEM, _LDX | _MEM):
            assert stored >> k & 1, f"instruction {at} may read scratch word {k} before it is written"
        elif opcode & 7 == _JMP:
            for skip in (k,) if opcode == _JMP else (if_true, if_false):
                stored_at[at + 1 + skip] &= stored
            stored = 0xFFFF
    return program


def _from_packet(skb, offset, size):
    start = offset - _NETWORK + skb.network_offset if offset >= _NETWORK else offset
    return int.from_bytes(skb.data[start : start + size], "big") if start + size <= len(skb.data) else None


def _load(opcode, k, x, scratch, skb):
    mode = opcode & 0xE0
    if mode == _ABS and k >= _ANCILLARY:
        return {0: skb.protocol, 44: skb.vlan_tag or 0, 48: int(skb.vlan_tag is not None)}[k - _ANCILLARY]
    if mode in (_ABS, _IND):
        return _from_packet(skb, (k + (x if mode == _IND else 0)) % _WORD, _SIZES[opcode & 0x18])
    return scratch[k] if mode == _MEM else {_IMM: k, _LEN: len(skb.data)}[mode]


def run(code, skb):
    """The verdict. A load outside the packet ends the program with zero."""
    program = checked(code)
    a = x = at = 0
    scratch = {}
    while True:
        opcode, if_true, if_false, k = program[at]
        at += 1
        kind, operand = opcode & 7, x if opcode & 8 else k
        if kind == _JMP:
            at += k if opcode == _JMP else if_true if _TESTS[opcode & 0xF0](a, operand) else if_false
        elif kind in (_LD, _LDX):
            value = _load(opcode, k, x, scratch, skb)
            if value is None:
                return 0
            a, x = (value, x) if kind == _LD else (a, value)
        elif kind in (_ST, _STX):
            scratch[k] = a if kind == _ST else x
        elif kind == _ALU:
            a = _ARITHMETIC[opcode & 0xF0](a, operand) % _WORD
        elif kind == _MISC:
            a = x = x if opcode & 0x80 else a
        else:
            return k


def classify(programs, skb):
    """As cls_bpf filters do: the first verdict that is not zero."""
    return next(filter(None, (run(program.code, skb) for program in programs)), 0)
