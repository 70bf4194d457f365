"""Fitting libpcap's programs to a tc filter. They are compiled for a capture file, which differs in three ways.

A match must return a class, which `classic.returning` puts in. The outer VLAN tag is in the packet's metadata, not
in the frame. And on a link without Ethernet, only an offset from the network header is sure to find the IP header.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from . import classic as c

# From an expression, and whether to optimise it, to libpcap's code.
Compiler = Callable[[str, bool], bytes]

# A program must fit in one buffer of a dump, or the kernel leaves it out without a word.
_MOST_INSTRUCTIONS = 2400
# The time that libpcap's optimiser takes grows much faster than a program's length.
_MOST_TO_OPTIMISE = 6000

_VLAN = re.compile(r"(?<![\w.\\-])vlan(?![\w.-])(?:\s*([0-9]\w*|\(\s*[0-9]\w*\s*\)))?")
_LOADS_FROM_PACKET = (c.LD_ABS, c.LDH_ABS, c.LDB_ABS, c.LD_IND, c.LDH_IND, c.LDB_IND, c.LDX_MSH)
_IS_TAGGED = c.INSTRUCTION.pack(c.LD_ABS, 0, 0, c.VLAN_TAG_PRESENT)


def _in_metadata(vlan: re.Match[str]) -> str:
    """libpcap's optimiser folds these into loads at the offsets by which the kernel gives its metadata."""
    tagged = f"link[{c.VLAN_TAG_PRESENT}:4] != 0"
    return f" ({tagged} and link[{c.VLAN_TAG}:4] & 4095 = {vlan[1]}) " if vlan[1] else f" ({tagged}) "


def _with_metadata(expression: str, in_frame: bytes, compiler: Compiler) -> bytes:
    """As in a live capture, the first `vlan` is the tag in the metadata if there is one, and others are in the frame.

    `in_frame` is not optimised: libpcap would refuse `udp and vlan`, which no frame matches.
    """
    in_metadata = compiler(_VLAN.sub(_in_metadata, expression, count=1), True)
    if (c.LD_IMM, 0, 0, c.VLAN_TAG_PRESENT) in c.INSTRUCTION.iter_unpack(in_metadata):
        raise ValueError("has a term that turns libpcap's optimiser off, which vlan needs. Use `match: {vlan: ...}`.")
    skip = c.INSTRUCTION.pack(c.JA, 0, 0, len(in_metadata) // c.INSTRUCTION.size)
    return _IS_TAGGED + c.INSTRUCTION.pack(c.JEQ, 0, 1, 0) + skip + in_metadata + in_frame


def _fitted(code: bytes, ethernet: bool) -> Iterator[tuple[int, int, int, int]]:
    for opcode, if_true, if_false, k in c.INSTRUCTION.iter_unpack(code):
        is_moved = opcode in _LOADS_FROM_PACKET and not ethernet and k <= 0xFFFF
        yield opcode, if_true, if_false, k + c.NETWORK_HEADER * is_moved


def _at_most(instructions: int, code: bytes) -> bytes:
    if len(code) > instructions * c.INSTRUCTION.size:
        raise ValueError(
            f"needs more than {instructions} instructions. Split it into several expressions, or put long lists of "
            "addresses and ports in `match`."
        )
    return code


def program(expression: str, compiler: Compiler, ethernet: bool) -> bytes:
    """Compiles an expression. libpcap knows its keywords only in lower case, and nothing else has a case."""
    lowered = expression.lower()
    plain = _at_most(_MOST_TO_OPTIMISE, compiler(lowered, False))
    code = _with_metadata(lowered, plain, compiler) if _VLAN.search(lowered) else compiler(lowered, True)
    return b"".join(c.INSTRUCTION.pack(*fields) for fields in _fitted(_at_most(_MOST_INSTRUCTIONS, code), ethernet))
