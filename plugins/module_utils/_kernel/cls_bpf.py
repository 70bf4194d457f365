"""The options of a BPF filter, and its redirect action. Mirrors linux/pkt_cls.h and tc_act/tc_mirred.h."""

from __future__ import annotations

import struct

from .attributes import U16, U32, numbers, pack_attributes, unpack_attributes

_ACT, _OPS_LEN, _OPS, _FD, _NAME, _TAG = 1, 4, 5, 6, 7, 10
_ACT_KIND, _ACT_OPTIONS, _MIRRED_PARMS = 1, 2, 2
_MIRRED = struct.Struct("=IIiiiiI")  # index, capab, verdict, refcnt, bindcnt, action, ifindex
_STOLEN, _EGRESS_REDIRECT = 4, 1
_INSTRUCTION = struct.Struct("=HBBI")
_LOAD, _RETURN = 0x00, 0x06


def encode(code: bytes, redirect_to: int = 0) -> bytes:
    mirred = pack_attributes({_MIRRED_PARMS: _MIRRED.pack(0, 0, _STOLEN, 0, 0, _EGRESS_REDIRECT, redirect_to)})
    actions = pack_attributes({1: pack_attributes({_ACT_KIND: b"mirred\0", _ACT_OPTIONS: mirred})})
    length = U16.pack(len(code) // _INSTRUCTION.size)
    return pack_attributes({_OPS_LEN: length, _OPS: code, _ACT: actions if redirect_to else None})


def decode(data: bytes) -> tuple[bytes, int | None]:
    """The code, and the ifindex that it redirects to: None without an action, and 0 if the device is gone."""
    found = unpack_attributes(data)
    action = next(iter(unpack_attributes(found.get(_ACT, b"")).values()), None)
    if action is None:
        return found.get(_OPS, b""), None
    mirred = unpack_attributes(unpack_attributes(action).get(_ACT_OPTIONS, b""))
    return found.get(_OPS, b""), numbers(_MIRRED, mirred.get(_MIRRED_PARMS))[-1]


def encode_extended(descriptor: int, name: bytes) -> bytes:
    return pack_attributes({_FD: U32.pack(descriptor), _NAME: name + b"\0"})


def decode_extended(data: bytes) -> tuple[bytes, bytes]:
    """The name and the tag of an eBPF filter."""
    found = unpack_attributes(data)
    return found.get(_NAME, b""), found.get(_TAG, b"")


def hook_code(traces: int, claims: bool) -> bytes:
    """Claims every packet or none. Its first instruction only stores the traces."""
    return _INSTRUCTION.pack(_LOAD, 0, 0, traces) + _INSTRUCTION.pack(_RETURN, 0, 0, 0xFFFFFFFF if claims else 0)


def hook_traces(code: bytes) -> int:
    return numbers(_INSTRUCTION, code)[-1]
