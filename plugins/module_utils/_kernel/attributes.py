"""Attributes inside an option blob, which pyroute2's stock classes encode wrongly or not at all."""

from __future__ import annotations

import struct
from collections.abc import Container, Iterator, Mapping

U16, U32, U64, S64 = (struct.Struct(code) for code in ("=H", "=I", "=Q", "=q"))
NESTED = 0x8000

_HEADER = struct.Struct("=HH")
_NUMBER_BITS = 0x3FFF


def pack_attributes(attributes: Mapping[int, bytes | None]) -> bytes:
    """An attribute that is None is left out."""
    return b"".join(
        _HEADER.pack(_HEADER.size + len(value), number) + value + bytes(-len(value) % 4)
        for number, value in attributes.items()
        if value is not None
    )


def iter_attributes(data: bytes, offset: int = 0) -> Iterator[tuple[int, bytes]]:
    while offset + _HEADER.size <= len(data):
        length, number = _HEADER.unpack_from(data, offset)
        if length < _HEADER.size:
            return
        yield number & _NUMBER_BITS, data[offset + _HEADER.size : offset + length]
        offset += length + 3 & ~3


def unpack_attributes(data: bytes, offset: int = 0) -> dict[int, bytes]:
    return dict(iter_attributes(data, offset))


def only_attributes(data: bytes, offset: int, wanted: Container[int]) -> bytes:
    """It has a loop of its own, which is three times as quick: this runs for every attribute of every link."""
    kept, last, unpack = b"", len(data) - _HEADER.size, _HEADER.unpack_from
    while offset <= last:
        length, number = unpack(data, offset)
        following = offset + (length + 3 & ~3)
        if length < 4 or offset + length > len(data):
            break
        if number & _NUMBER_BITS in wanted:
            kept += data[offset:following]
        offset = following
    return kept


def numbers(layout: struct.Struct, data: bytes | None) -> tuple[int, ...]:
    """Missing fields read as zero and extra ones are ignored, since the kernel's structs grow."""
    return layout.unpack_from((data or b"").ljust(layout.size, b"\0"))
