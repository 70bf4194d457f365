"""Encoding and decoding with pyroute2's classes.

Values are plain mappings, with fields in lower case and attributes in upper case. pyroute2 takes about 0.1 ms for a
message, and many interfaces have the same attributes. So each attribute is decoded only when it is asked for, and what
pyroute2 has made once is kept.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from . import library
from .library import Layout

HEADER = struct.Struct("=IHHI4x")  # length, type, flags, sequence number

_ATTRIBUTE = struct.Struct("=HH")
_NUMBER_BITS = 0x3FFF
# Fields that an older kernel's struct lacks read as zero.
_PADDING = bytes(64)


class Request(NamedTuple):
    """A message to send. `values` can be hashed one by one, so a nest in them is made with `nest`."""

    layout: Layout
    kind: int
    values: Mapping[str, Any]
    flags: int = 0


class _Nest(tuple[tuple[str, Any], ...]):
    __slots__ = ()


def nest(**values: Any) -> _Nest:
    return _Nest(values.items())


def _for_pyroute2(value: Any) -> Any:
    """Sorts values into fields and attributes. An attribute that is None is left out."""
    if not isinstance(value, _Nest):
        return value
    attributes = [(name, _for_pyroute2(item)) for name, item in value if name.isupper() and item is not None]
    return {**{name: item for name, item in value if not name.isupper()}, "attrs": attributes}


def _plain(value: Any) -> Any:
    """Turns what pyroute2 has decoded into mappings. `repeated` lists every attribute, for those that come again."""
    if isinstance(value, list):
        return list(map(_plain, value))
    if not isinstance(value, dict):
        return value
    known = (slot for slot in dict.get(value, "attrs", ()) if slot.name != "UNKNOWN" and slot.try_to_decode())
    attributes = [(slot.name, _plain(slot.value)) for slot in known]
    fields = {name: item for name, item in value.items() if name not in ("attrs", "header")}
    return {**fields, **dict(attributes), "repeated": [item for _name, item in attributes]}


def _encoded(layout: Layout, values: _Nest) -> bytes:
    message = library.message_class(layout)()
    message.update(_for_pyroute2(values))
    message.encode()
    return bytes(message.data)


@functools.lru_cache(maxsize=512)
def pack(layout: Layout, **values: Any) -> bytes:
    """Encodes the content of an attribute, such as the options of a qdisc."""
    return _encoded(layout, nest(**values))[_ATTRIBUTE.size :]


def unpack(layout: Layout, data: bytes) -> dict[str, Any]:
    """Decodes the content of an attribute."""
    attribute = library.message_class(layout)(_ATTRIBUTE.pack(_ATTRIBUTE.size + len(data), 0) + data + _PADDING)
    attribute.decode()
    return dict(_plain(attribute))


class _Shape:
    """What a class says of its fixed fields and the numbers of its attributes."""

    def __init__(self, layout: Layout) -> None:
        message_class = library.message_class(layout)
        self.fixed = struct.Struct("=" + "".join(code for _name, code in message_class.fields))
        self.names = [name for name, code in message_class.fields if not code.endswith("x")]
        self.numbers = {row[1]: number for number, row in library.attribute_table(message_class).items()}


_shape = functools.cache(_Shape)


@functools.lru_cache(maxsize=256)
def _attributes(layout: Layout, values: _Nest) -> bytes:
    return _encoded(layout, values)[HEADER.size + _shape(layout).fixed.size :]


def encode(request: Request, flags: int, sequence: int) -> bytes:
    """The fixed fields, such as the ifindex, are packed apart. Only the family bears on how attributes are encoded."""
    shape, values = _shape(request.layout), request.values
    shared = _Nest(item for item in values.items() if item[0].isupper() or item[0] == "family")
    body = shape.fixed.pack(*(values.get(name, 0) for name in shape.names)) + _attributes(request.layout, shared)
    return HEADER.pack(HEADER.size + len(body), request.kind, request.flags | flags, sequence) + body


@functools.lru_cache(maxsize=8192)
def _decoded(layout: Layout, family: int, attribute: bytes) -> Any:
    body = bytes([family]).ljust(_shape(layout).fixed.size, b"\0") + attribute
    message = library.message_class(layout)(HEADER.pack(HEADER.size + len(body), 0, 0, 0) + body + _PADDING)
    message.decode()
    return next(iter(_plain(message)["repeated"]), None)


class Reply:
    """A message from the kernel: `reply[field]`, and `reply.get(ATTRIBUTE)`."""

    def __init__(self, layout: Layout, body: bytes) -> None:
        self._layout, self._shape, self._body = layout, _shape(layout), body
        self._fields = dict(zip(self._shape.names, self._shape.fixed.unpack_from(body)))
        self._split: dict[int, bytes] | None = None

    def __getitem__(self, field: str) -> int:
        return self._fields[field]  # type: ignore[no-any-return]

    def _attributes(self) -> dict[int, bytes]:
        found, body, offset = {}, self._body, self._shape.fixed.size
        while offset + _ATTRIBUTE.size <= len(body):
            length, number = _ATTRIBUTE.unpack_from(body, offset)
            if length < _ATTRIBUTE.size:
                break
            found[number & _NUMBER_BITS] = body[offset : offset + length]
            offset += length + 3 & ~3
        return found

    def get(self, name: str, default: Any = None) -> Any:
        if self._split is None:
            self._split = self._attributes()
        attribute = self._split.get(self._shape.numbers[name])
        value = attribute and _decoded(self._layout, self._fields.get("family", 0), attribute)
        return default if value is None else value
