"""Classic BPF as an eBPF listing, so that both kinds of program find a packet's headers with the same code.

A is r0, X is r7 and the scratch words are on the stack. The packet must be in r6, and loads from it destroy r1 to r5.
"""

from __future__ import annotations

from collections.abc import Iterator

from . import classic as c

_STRAIGHT = {
    c.LD_IMM: "w0 = {k}",
    c.LD_MEM: "r0 = {scratch}",
    c.LD_LEN: "r0 = *(u32 *)(r6 + 0)",
    c.LDH_ABS: "r0 = 0\nr0 = *(u16 *)skb[r0 + {k}]",
    c.LD_IND: "r0 = *(u32 *)skb[r7 + {k}]",
    c.LDH_IND: "r0 = *(u16 *)skb[r7 + {k}]",
    c.LDB_IND: "r0 = *(u8 *)skb[r7 + {k}]",
    c.LDX_IMM: "w7 = {k}",
    c.LDX_MEM: "r7 = {scratch}",
    c.ST: "{scratch} = r0",
    c.STX: "{scratch} = r7",
    c.ADD: "w0 += {k}",
    c.AND: "w0 &= {k}",
    c.LSH: "w0 <<= {k}",
    c.ADD_X: "w0 += w7",
    c.SUB_X: "w0 -= w7",
    c.TAX: "w7 = w0",
    c.TXA: "w0 = w7",
    c.RET: "w0 = {k}\nexit",
}
_PROTOCOL = "r0 = *(u32 *)(r6 + 16)\nr0 = be16 r0"
_TESTS = {c.JEQ: "==", c.JGT: ">", c.JGE: ">=", c.JSET: "&"}


def instruction(opcode: int, k: int) -> str:
    """Translates any instruction but a jump. A scratch word takes the 8 bytes that the verifier tracks as one."""
    if (opcode, k) == (c.LD_ABS, c.PROTOCOL):
        return _PROTOCOL
    return _STRAIGHT[opcode].format(k=k, scratch=f"*(u64 *)(r10 - {8 * (k + 1)})")


def _lines(code: bytes) -> Iterator[str]:
    for following, (opcode, if_true, if_false, k) in enumerate(c.INSTRUCTION.iter_unpack(code), 1):
        if opcode in _TESTS:
            yield f"if w0 {_TESTS[opcode]} {k} goto classic{following + if_true}"
            if if_false:
                yield f"goto classic{following + if_false}"
        else:
            yield f"goto classic{following + k}" if opcode == c.JA else instruction(opcode, k)
        yield f"classic{following}:"


def translate(code: bytes) -> str:
    """Returns the listing. A jump to just past the end of `code` goes on with whatever follows it."""
    return "\n".join(_lines(code))
