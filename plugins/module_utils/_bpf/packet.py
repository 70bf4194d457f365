"""The start of a classifying program: it finds a packet's headers, and makes their fields easy to load.

Afterwards X is the offset of the IP header, and a whole one is there if ETHERTYPE says IPv4 or IPv6.
A load past the end of a packet would end the program, so lengths are checked first.
"""

from __future__ import annotations

from collections.abc import Collection

from . import classic as c
from .classic import Assembler, Label

# A field is the instruction that loads it.
Field = tuple[int, int]

ETHERTYPE: Field = (c.LD_MEM, 0)
VLAN: Field = (c.LD_MEM, 1)
PROTO: Field = (c.LD_MEM, 2)
# The first two 16-bit words of the transport header. For ICMP the first is its type and code.
SRC_PORT: Field = (c.LD_MEM, 3)
DST_PORT: Field = (c.LD_MEM, 4)
TRANSPORT = (PROTO, SRC_PORT, DST_PORT)
ADDRESSES: dict[tuple[int, str], tuple[Field, ...]] = {
    (4, "src"): ((c.LD_IND, 12),),
    (4, "dst"): ((c.LD_IND, 16),),
    (6, "src"): tuple((c.LD_IND, offset) for offset in range(8, 24, 4)),
    (6, "dst"): tuple((c.LD_IND, offset) for offset in range(24, 40, 4)),
}
# By IP version, the field that holds the DSCP, how far up in it that is, and the bits above it.
DSCP = {4: ((c.LDB_IND, 1), 2, 0), 6: ((c.LDH_IND, 0), 6, 0x6000)}
# The value of a field that the packet does not have.
ABSENT = 0x10000
IP_ETHERTYPES = {4: 0x0800, 6: 0x86DD}
MAX_EXTENSION_HEADERS = 6

_IP_OFFSET, _END, _LENGTH = 5, 6, 7
_TAG_TYPES = (0x8100, 0x88A8)
_MAX_TAGS_IN_DATA = 2
_FRAGMENT, _AUTHENTICATION = 44, 51
_OPTION_HEADERS = (0, 43, 60)


def _one_of(code: Assembler, values: Collection[int], yes: Label, no: Label) -> Label:
    for value in values:
        no = code.branch(c.JEQ, value, yes, no)
    return no


def _if_room(code: Assembler, size: int, yes: Label, no: Label) -> Label:
    """Whether `size` bytes follow X."""
    unless_wrapped = code.branch(c.JSET, 1 << 31, no, yes)
    return code.run((c.LD_MEM, _END), (c.SUB_X, 0), then=code.branch(c.JGE, size, unless_wrapped, no))


def _if_length(code: Assembler, size: int, yes: Label, no: Label) -> Label:
    return code.run((c.LD_LEN, 0), then=code.branch(c.JGE, size, yes, no))


def _extension_header(code: Assembler, following: Label, ports: Label, done: Label) -> Label:
    """Steps X over one IPv6 extension header, whose type is in A, or goes on to the ports."""
    advance = code.run(
        (c.ADD_X, 0), (c.ST, _LENGTH), (c.LDB_IND, 0), (c.ST, PROTO[1]), (c.LDX_MEM, _LENGTH), then=following
    )
    options = code.run((c.LDB_IND, 1), (c.ADD, 1), (c.LSH, 3), then=advance)
    authentication = code.run((c.LDB_IND, 1), (c.ADD, 2), (c.LSH, 2), then=advance)
    later_fragment = code.run((c.LDB_IND, 0), (c.ST, PROTO[1]), then=done)
    first_fragment = code.run((c.LD_IMM, 8), then=advance)
    fragment = code.run((c.LDH_IND, 2), then=code.branch(c.JSET, 0xFFF8, later_fragment, first_fragment))
    by_type = code.branch(c.JEQ, _FRAGMENT, fragment, code.branch(c.JEQ, _AUTHENTICATION, authentication, options))
    whole = _if_room(code, 8, code.run(PROTO, then=by_type), done)
    return _one_of(code, (*_OPTION_HEADERS, _FRAGMENT, _AUTHENTICATION), whole, ports)


def _transport(code: Assembler, then: Label) -> tuple[Label, Label]:
    """The entries for IPv4 and IPv6. A fragment after the first has a protocol but no ports."""
    done = code.run((c.LDX_MEM, _IP_OFFSET), then=then)
    load = code.run((c.LDH_IND, 0), (c.ST, SRC_PORT[1]), (c.LDH_IND, 2), (c.ST, DST_PORT[1]), then=done)
    ports = _if_room(code, 4, load, done)
    past_options = code.run((c.LDB_IND, 0), (c.AND, 15), (c.LSH, 2), (c.ADD_X, 0), (c.TAX, 0), then=ports)
    ipv4 = code.run(
        (c.LDB_IND, 9), (c.ST, PROTO[1]), (c.LDH_IND, 6), then=code.branch(c.JSET, 0x1FFF, done, past_options)
    )
    headers = ports
    for _depth in range(MAX_EXTENSION_HEADERS):
        headers = _extension_header(code, headers, ports, done)
    ipv6 = code.run((c.LDB_IND, 6), (c.ST, PROTO[1]), (c.TXA, 0), (c.ADD, 40), (c.TAX, 0), PROTO, then=headers)
    return ipv4, ipv6


def _network(code: Assembler, transport: bool, then: Label) -> Label:
    """Entered with the EtherType in A."""
    ipv4, ipv6 = _transport(code, then) if transport else (then, then)
    truncated = code.run((c.LD_IMM, ABSENT), (c.ST, ETHERTYPE[1]), then=then)
    if_ipv6 = code.branch(c.JEQ, IP_ETHERTYPES[6], _if_room(code, 40, ipv6, truncated), then)
    if_ipv4 = code.branch(c.JEQ, IP_ETHERTYPES[4], _if_room(code, 20, ipv4, truncated), if_ipv6)
    return code.run((c.ST, ETHERTYPE[1]), (c.STX, _IP_OFFSET), then=if_ipv4)


def _ethernet(code: Assembler, network: Label) -> Label:
    """The kernel keeps the outer VLAN tag in metadata. An inner one, or any from a raw socket, is in the frame."""
    entry, cut_off = network, code.run((c.LD_IMM, ABSENT), then=network)
    for tags in range(_MAX_TAGS_IN_DATA, -1, -1):
        tagged = _one_of(code, _TAG_TYPES, entry, network) if entry != network else network
        entry = code.run((c.LDX_IMM, 14 + 4 * tags), (c.LDH_ABS, 12 + 4 * tags), then=tagged)
        entry = _if_length(code, 14 + 4 * tags, entry, cut_off) if tags else entry
    return entry


def _outer_vlan(code: Assembler, then: Label) -> Label:
    store = code.run((c.AND, 0xFFF), (c.ST, VLAN[1]), then=then)
    tag = _if_length(code, 16, code.run((c.LDH_ABS, 14), then=store), then)
    in_frame = code.run((c.LDH_ABS, 12), then=_one_of(code, _TAG_TYPES, tag, then))
    in_metadata = code.run((c.LD_ABS, c.VLAN_TAG), then=store)
    return code.run((c.LD_ABS, c.VLAN_TAG_PRESENT), then=code.branch(c.JEQ, 0, in_frame, in_metadata))


def prologue(code: Assembler, fields: Collection[Field], ethernet: bool, then: Label) -> Label:
    """Only as much as `fields` need."""
    if not fields:
        return then
    transport = any(field in fields for field in TRANSPORT)
    entry = _network(code, transport, then)
    if ethernet:
        entry = _ethernet(code, entry)
        entry = code.run((c.LD_LEN, 0), (c.ST, _END), then=_outer_vlan(code, entry) if VLAN in fields else entry)
    else:
        end = ((c.LD_LEN, 0), (c.ADD, c.NETWORK_HEADER), (c.ST, _END))
        entry = code.run(*end, (c.LDX_IMM, c.NETWORK_HEADER), (c.LD_ABS, c.PROTOCOL), then=entry)
    optional = [*(TRANSPORT if transport else ()), *((VLAN,) if VLAN in fields else ())]
    if not optional:
        return entry
    return code.run((c.LD_IMM, ABSENT), *((c.ST, word) for _load, word in optional), then=entry)
