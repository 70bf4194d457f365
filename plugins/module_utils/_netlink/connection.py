"""A netlink socket with a time limit, and dumps that are known to be whole.

pyroute2's own sockets are not used: those of 0.9 take no time limit, and those of 0.7 end a wait silently.
"""

from __future__ import annotations

import contextlib
import errno
import socket
import struct
import time
from collections.abc import Iterator, Sequence

from .._model.errors import KernelError
from . import library, messages
from .library import Layout
from .messages import HEADER, Reply, Request

TIMEOUT_S = 10.0

# linux/netlink.h
ECHO, REPLACE, EXCLUSIVE, CREATE = 0x8, 0x100, 0x200, 0x400
ROUTE_FAMILY, GENERIC_FAMILY = 0, 16
_REQUEST, _ACK, _DUMP_INTERRUPTED, _DUMP = 0x1, 0x4, 0x10, 0x300
_ERROR, _DONE, _DELETE_LINK = 2, 3, 17
_HAS_EXPLANATION = 0x200
_SOL_NETLINK, _JOIN, _LEAVE, _CAP_ACK, _EXT_ACK = 270, 1, 2, 10, 11
_LINK_GROUP = 1
_CODE = struct.Struct("=i")
_EXPLANATION = Layout(attributes=((1, "NLMSGERR_ATTR_MSG", "cdata"),))

_BUFFER_BYTES = 1 << 17
_MOST_SENT_BYTES = 400_000
# Deleting some hundred devices interrupts every listing of links for this long.
_DUMP_PATIENCE_S = 60.0


def _raise_for(kind: int, flags: int, body: bytes) -> None:
    (code,) = _CODE.unpack_from(body)
    if code < 0:
        notes = body[_CODE.size + (HEADER.size if kind == _ERROR else 0) :] if flags & _HAS_EXPLANATION else b""
        text = messages.unpack(_EXPLANATION, notes).get("NLMSGERR_ATTR_MSG", b"")
        raise KernelError(-code, text.rstrip(b"\0").decode(errors="replace"))


class Netlink:
    """A connection to the kernel. It stays in the network namespace in which it was made."""

    def __init__(self, family: int = ROUTE_FAMILY) -> None:
        library.load()
        try:
            self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, family)
            self._events = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, family)
            self._events.bind((0, 0))
        except OSError as error:
            raise KernelError(error.errno or 0, f"no netlink socket ({error.strerror})") from None
        self._socket.settimeout(TIMEOUT_S)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _MOST_SENT_BYTES)
        for option in (_CAP_ACK, _EXT_ACK):
            self._socket.setsockopt(_SOL_NETLINK, option, 1)
        self._sequence = 0

    def close(self) -> None:
        self._socket.close()
        self._events.close()

    def _replies(self, data: bytes) -> Iterator[tuple[int, int, bytes]]:
        """Sends messages, and yields the answers. Those to an earlier request that ran out of time are passed over."""
        try:
            self._socket.send(data)
            while True:
                data, offset = self._socket.recv(_BUFFER_BYTES), 0
                while offset < len(data):
                    length, kind, flags, sequence = HEADER.unpack_from(data, offset)
                    if sequence == self._sequence:
                        yield kind, flags, data[offset + HEADER.size : offset + length]
                    offset += length + 3 & ~3
        except socket.timeout:
            raise KernelError(errno.ETIMEDOUT, f"nothing, for {TIMEOUT_S:g} seconds") from None
        except OSError as error:
            raise KernelError(error.errno or 0) from None

    def _exchange(self, requests: Sequence[Request], flags: int) -> tuple[list[bytes], bool]:
        """Returns the bodies of the replies, and whether they are a consistent set. Only the last gets `flags`."""
        self._sequence += 1
        data = [messages.encode(request, _REQUEST, self._sequence) for request in requests[:-1]]
        data.append(messages.encode(requests[-1], _REQUEST | flags, self._sequence))
        bodies, consistent = [], True
        for kind, reply_flags, body in self._replies(b"".join(data)):
            consistent = consistent and not reply_flags & _DUMP_INTERRUPTED
            if kind in (_ERROR, _DONE):
                _raise_for(kind, reply_flags, body)
                break
            bodies.append(body)
        return bodies, consistent

    def write(self, *requests: Request) -> None:
        """Sends requests in one system call, which no signal cuts short. The kernel goes on after one that fails."""
        if len(requests) > 1 and sum(len(messages.encode(one, 0, 0)) for one in requests) > _MOST_SENT_BYTES:
            self.write(*requests[: len(requests) // 2])
            self.write(*requests[len(requests) // 2 :])
        else:
            self._exchange(requests, _ACK)

    def get(self, request: Request) -> Reply:
        bodies, _consistent = self._exchange([request], _ACK)
        if not bodies:
            raise KernelError(errno.ENODATA)
        return Reply(request.layout, bodies[0])

    def dump(self, request: Request, containing: bytes = b"") -> list[Reply]:
        """Lists objects. Those whose message is not `containing` these bytes are left out, at no cost."""
        give_up = time.monotonic() + _DUMP_PATIENCE_S
        while time.monotonic() < give_up:
            bodies, consistent = self._exchange([request], _DUMP)
            if consistent:
                return [Reply(request.layout, body) for body in bodies if containing in body]
        raise KernelError(errno.EAGAIN, "the interfaces kept changing while they were being listed")

    def dump_across_devices(self, request: Request) -> list[Reply] | None:
        """Dumps objects of all devices, or returns None if a device was deleted meanwhile.

        Such a dump resumes by position, so it then skips another device, and the kernel does not flag that.
        """
        self._events.setsockopt(_SOL_NETLINK, _JOIN, _LINK_GROUP)
        try:
            replies = self.dump(request)
        finally:
            self._events.setsockopt(_SOL_NETLINK, _LEAVE, _LINK_GROUP)
        is_whole = True
        with contextlib.suppress(BlockingIOError):
            while True:
                try:
                    is_whole &= HEADER.unpack(self._events.recv(HEADER.size))[1] != _DELETE_LINK
                except OSError as error:
                    if error.errno != errno.ENOBUFS:
                        raise
                    is_whole = False
        return replies if is_whole else None
