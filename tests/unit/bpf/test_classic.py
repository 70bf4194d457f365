"""The assembler writes the kernel's opcodes, and its jumps arrive however far they go."""

import struct

import pytest

from ansible_collections.chaos.network.plugins.module_utils._bpf import classic as c
from tests.support.classic_bpf import Skb, run


def test_opcodes_are_the_sums_in_the_kernel_header():
    ld, ldx, st, stx, alu, jmp, ret, misc = range(8)
    half, byte, absolute, indirect, memory, length, index = 0x08, 0x10, 0x20, 0x40, 0x60, 0x80, 0x08
    expected = {
        "LD_IMM": ld,
        "LD_MEM": ld | memory,
        "LD_LEN": ld | length,
        "LD_ABS": ld | absolute,
        "LDH_ABS": ld | half | absolute,
        "LD_IND": ld | indirect,
        "LDH_IND": ld | half | indirect,
        "LDB_IND": ld | byte | indirect,
        "LDX_IMM": ldx,
        "LDX_MEM": ldx | memory,
        "ST": st,
        "STX": stx,
        "ADD": alu,
        "AND": alu | 0x50,
        "LSH": alu | 0x60,
        "ADD_X": alu | index,
        "SUB_X": alu | 0x10 | index,
        "JA": jmp,
        "JEQ": jmp | 0x10,
        "JGT": jmp | 0x20,
        "JGE": jmp | 0x30,
        "JSET": jmp | 0x40,
        "RET": ret,
        "TAX": misc,
        "TXA": misc | 0x80,
    }
    assert {name: getattr(c, name) for name in expected} == expected


def test_a_program_is_what_tcpdump_makes_of_ip():
    code = c.Assembler()
    no, yes = code.ret(0), code.ret(262144)
    program = code.finish(code.run((c.LDH_ABS, 12), then=code.branch(c.JEQ, 0x800, yes, no)))
    listing = [(0x28, 0, 0, 12), (0x15, 0, 1, 0x800), (0x06, 0, 0, 262144), (0x06, 0, 0, 0)]
    assert list(struct.iter_unpack("=HBBI", program)) == listing


@pytest.mark.parametrize("distance", [0, 252, 253, 254, 255, 256, 1000])
def test_far_branches_arrive(distance):
    code = c.Assembler()
    entry, yes = code.ret(1), code.ret(2)
    for _ in range(distance):
        code.ret(3)
    for length in range(0, 1200, 2):
        entry = code.branch(c.JEQ, length, yes, entry)
    program = code.finish(code.run((c.LD_LEN, 0), then=entry))
    lengths = [0, 1, 2, 506, 508, 510, 512, 1198, 1199]
    assert [run(program, Skb(bytes(length))) for length in lengths] == [2 - length % 2 for length in lengths]
