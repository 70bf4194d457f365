"""Requests to the kernel, as pyroute2 messages on a socket with a time limit.

pyroute2's own sockets are not used: those of 0.9 take no time limit, and those of 0.7 end a wait silently.
"""

from __future__ import annotations

import errno
import functools
import socket
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .._model.errors import KernelError
from . import library
from .attributes import U32, only_attributes, unpack_attributes

TIMEOUT_S = 10.0

# linux/netlink.h
ECHO, REPLACE, EXCLUSIVE, CREATE = 0x8, 0x100, 0x200, 0x400
ROUTE_FAMILY, GENERIC_FAMILY = 0, 16
_REQUEST, _ACK, _DUMP_INTERRUPTED, _DUMP = 0x1, 0x4, 0x10, 0x300
_ERROR, _DONE = 2, 3
_HAS_EXPLANATION = 0x200
_SOL_NETLINK, _CAP_ACK, _EXT_ACK = 270, 10, 11
_HEADER = struct.Struct("=IHHI4x")
_SEQUENCE_AT = 8

_BUFFER_BYTES = 1 << 17
_DUMP_ATTEMPTS = 20

Reply = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Layout:
    """A family of messages: its fixed fields (name, struct format) and attributes (number, NAME, pyroute2 type).

    pyroute2 takes about 0.1 ms for a message, so the decoded form of `steady` ones, which seldom change, is kept.
    """

    fields: tuple[tuple[str, str], ...]
    attributes: tuple[tuple[int, str, str], ...]
    steady: bool = False


@dataclass(frozen=True)
class Request:
    """`values` has fields in lower case and attributes in upper case."""

    layout: Layout
    kind: int
    values: Mapping[str, Any]
    flags: int = 0


@functools.cache
def _message_class(layout: Layout) -> Any:
    return type("Message", (library.load()[0].nlmsg,), {"fields": layout.fields, "nla_map": layout.attributes})


def _encode(layout: Layout, kind: int, flags: int, values: tuple[tuple[str, Any], ...]) -> bytes:
    message = _message_class(layout)()
    message.update(dict.fromkeys(dict(layout.fields), 0), **{name: value for name, value in values if name.islower()})
    message["attrs"] = [(name, value) for name, value in values if name.isupper()]
    message["header"].update(type=kind, flags=_REQUEST | flags)
    message.encode()
    return bytes(message.data)


def _decode(layout: Layout, body: bytes) -> Reply:
    message = _message_class(layout)(_HEADER.pack(_HEADER.size + len(body), 0, 0, 0) + body)
    message.decode()
    reply = dict(message.items())
    reply.update((slot.name, slot.value) for slot in reply.pop("attrs", ()))
    return reply


_encode_query = functools.lru_cache(maxsize=256)(_encode)
_decode_steady = functools.lru_cache(maxsize=8192)(_decode)


@functools.cache
def _outline(layout: Layout) -> tuple[int, frozenset[int]]:
    """The size of the fixed fields, and the numbers of the attributes."""
    size = struct.calcsize("=" + "".join(code for _name, code in layout.fields))
    return size, frozenset(number for number, _name, _type in layout.attributes)


def _reply(layout: Layout, body: bytes) -> Reply:
    """A link has some fifty attributes, and pyroute2 would build an object for each that we do not use."""
    size, known = _outline(layout)
    trimmed = body[:size] + only_attributes(body, size, known)
    return (_decode_steady if layout.steady else _decode)(layout, trimmed)


def _raise_for(kind: int, flags: int, body: bytes) -> None:
    code = -struct.unpack_from("=i", body)[0]
    if code > 0:
        notes = unpack_attributes(body, 20 if kind == _ERROR else 4) if flags & _HAS_EXPLANATION else {}
        raise KernelError(code, notes.get(1, b"").rstrip(b"\0").decode(errors="replace"))


class Netlink:
    """A socket stays in the network namespace in which it was made."""

    def __init__(self, family: int = ROUTE_FAMILY) -> None:
        library.load()
        try:
            self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, family)
        except OSError as error:
            raise KernelError(error.errno or 0, f"no netlink socket ({error.strerror})") from None
        self._socket.settimeout(TIMEOUT_S)
        for option in (_CAP_ACK, _EXT_ACK):
            self._socket.setsockopt(_SOL_NETLINK, option, 1)
        self._sequence = 0

    def close(self) -> None:
        self._socket.close()

    def _messages(self, message: bytes) -> Iterator[tuple[int, int, bytes]]:
        """Replies to an earlier request that ran out of time are passed over."""
        self._sequence += 1
        try:
            self._socket.send(message[:_SEQUENCE_AT] + U32.pack(self._sequence) + message[_SEQUENCE_AT + U32.size :])
            while True:
                data, offset = self._socket.recv(_BUFFER_BYTES), 0
                while offset < len(data):
                    length, kind, reply_flags, sequence = _HEADER.unpack_from(data, offset)
                    if sequence == self._sequence:
                        yield kind, reply_flags, data[offset + _HEADER.size : offset + length]
                    offset += length + 3 & ~3
        except socket.timeout:
            raise KernelError(errno.ETIMEDOUT, f"nothing, for {TIMEOUT_S:g} seconds") from None
        except OSError as error:
            raise KernelError(error.errno or 0) from None

    def _exchange(self, request: Request, flags: int, encode: Callable[..., bytes]) -> tuple[list[bytes], bool]:
        """The bodies of the replies, and whether they are a consistent set."""
        bodies, consistent = [], True
        message = encode(request.layout, request.kind, request.flags | flags, tuple(request.values.items()))
        for kind, reply_flags, body in self._messages(message):
            consistent = consistent and not reply_flags & _DUMP_INTERRUPTED
            if kind in (_ERROR, _DONE):
                _raise_for(kind, reply_flags, body)
                break
            bodies.append(body)
        return bodies, consistent

    def write(self, request: Request) -> None:
        self._exchange(request, _ACK, _encode)

    def get(self, request: Request) -> Reply:
        bodies, _consistent = self._exchange(request, _ACK, _encode_query)
        if not bodies:
            raise KernelError(errno.ENODATA)
        return _reply(request.layout, bodies[0])

    def dump(self, request: Request, sieve: Callable[[bytes], bool] | None = None) -> list[Reply]:
        """`sieve` sees each message's body, and spares the decoding of those that are not wanted."""
        for _attempt in range(_DUMP_ATTEMPTS):
            bodies, consistent = self._exchange(request, _DUMP, _encode_query)
            if consistent:
                return [_reply(request.layout, body) for body in filter(sieve, bodies)]
        raise KernelError(errno.EAGAIN, "the interfaces kept changing while they were being listed")
