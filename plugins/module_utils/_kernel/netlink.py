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


class _Codec:
    """Messages of one layout. Many interfaces get the same attributes, so pyroute2 encodes each set of them once."""

    def __init__(self, layout: Layout) -> None:
        self._names = [name for name, _code in layout.fields]
        self._fixed = struct.Struct("=" + "".join(code for _name, code in layout.fields))
        self._known = {number for number, _name, _type in layout.attributes}
        members = {"fields": (("fixed", f"{self._fixed.size}x"),), "nla_map": layout.attributes}
        self._message = type("Message", (library.load()[0].nlmsg,), members)
        self._blank = functools.lru_cache(maxsize=64)(self._encode_blank)
        self._attributes = functools.lru_cache(maxsize=8192 if layout.steady else 0)(self._decode_attributes)

    def _encode_blank(self, kind: int, flags: int, attributes: tuple[tuple[str, Any], ...]) -> bytes:
        message = self._message()
        message["attrs"] = list(attributes)
        message["header"].update(type=kind, flags=flags)
        message.encode()
        return bytes(message.data)

    def encode(self, request: Request, flags: int, sequence: int) -> bytes:
        attributes = tuple(item for item in request.values.items() if item[0].isupper())
        message = bytearray(self._blank(request.kind, _REQUEST | request.flags | flags, attributes))
        U32.pack_into(message, _SEQUENCE_AT, sequence)
        self._fixed.pack_into(message, _HEADER.size, *(request.values.get(name, 0) for name in self._names))
        return bytes(message)

    def _decode_attributes(self, data: bytes) -> Reply:
        start = _HEADER.size + self._fixed.size
        message = self._message(U32.pack(start + len(data)).ljust(start, b"\0") + data)
        message.decode()
        return {slot.name: slot.value for slot in message["attrs"]}

    def decode(self, body: bytes) -> Reply:
        """A link has some fifty attributes, and pyroute2 would build an object for each that we do not use."""
        used = only_attributes(body, self._fixed.size, self._known)
        return dict(zip(self._names, self._fixed.unpack_from(body)), **(self._attributes(used) if used else {}))


codec = functools.cache(_Codec)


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

    def _messages(self, request: Request, flags: int) -> Iterator[tuple[int, int, bytes]]:
        """Replies to an earlier request that ran out of time are passed over."""
        self._sequence += 1
        try:
            self._socket.send(codec(request.layout).encode(request, flags, self._sequence))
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

    def _exchange(self, request: Request, flags: int) -> tuple[list[bytes], bool]:
        """The bodies of the replies, and whether they are a consistent set."""
        bodies, consistent = [], True
        for kind, reply_flags, body in self._messages(request, flags):
            consistent = consistent and not reply_flags & _DUMP_INTERRUPTED
            if kind in (_ERROR, _DONE):
                _raise_for(kind, reply_flags, body)
                break
            bodies.append(body)
        return bodies, consistent

    def write(self, request: Request) -> None:
        self._exchange(request, _ACK)

    def get(self, request: Request) -> Reply:
        bodies, _consistent = self._exchange(request, _ACK)
        if not bodies:
            raise KernelError(errno.ENODATA)
        return codec(request.layout).decode(bodies[0])

    def dump(self, request: Request, sieve: Callable[[bytes], bool] | None = None) -> list[Reply]:
        """`sieve` sees each message's body, and spares the decoding of those that are not wanted."""
        for _attempt in range(_DUMP_ATTEMPTS):
            bodies, consistent = self._exchange(request, _DUMP)
            if consistent:
                return list(map(codec(request.layout).decode, filter(sieve, bodies)))
        raise KernelError(errno.EAGAIN, "the interfaces kept changing while they were being listed")
