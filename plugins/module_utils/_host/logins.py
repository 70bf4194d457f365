"""The SSH connections by which this process was reached."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import socket
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

SSH_PORT = 22

_MAPPED_IPV4 = bytes(10) + b"\xff\xff"
_ESTABLISHED = re.compile(r": ([0-9A-F]+):([0-9A-F]{4}) ([0-9A-F]+):[0-9A-F]{4} 01 ")
_MOST_ANCESTORS = 64


class Login(NamedTuple):
    """An SSH connection. `local` and `port` are our end, and `zone` names the interface of a link-local one."""

    peer: bytes
    local: bytes
    port: int
    zone: str = ""


def packed(address: str) -> bytes:
    """Reads an address into its bytes, and raises OSError for anything else."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return socket.inet_pton(family, address.partition("%")[0]).removeprefix(_MAPPED_IPV4) or bytes(4)


def zone_of(address: str) -> str:
    return address.partition("%")[2]


def is_link_local(address: bytes) -> bool:
    return len(address) == 16 and address[0] == 0xFE and address[1] & 0xC0 == 0x80


def formatted(address: bytes) -> str:
    return socket.inet_ntop(socket.AF_INET if len(address) == 4 else socket.AF_INET6, address)


def _ancestors(process_id: int) -> Iterator[tuple[Path, bytes]]:
    """Each one's directory and name, from this one up, for as far as /proc shows them."""
    with contextlib.suppress(OSError):
        for _depth in range(_MOST_ANCESTORS):
            directory = Path("/proc", str(process_id))
            head, _bracket, tail = (directory / "stat").read_bytes().rpartition(b")")
            yield directory, head.partition(b"(")[2]
            process_id = int(tail.split()[1])


def _login(announcement: str) -> Login | None:
    with contextlib.suppress(OSError, ValueError):
        peer, _peer_port, local, port = announcement.split()
        return Login(packed(peer), packed(local), int(port), zone_of(peer))
    return None


@functools.lru_cache(maxsize=1)
def _inherited(parent_id: int) -> tuple[Login | None, bool]:
    """The nearest login among our ancestors, and whether there is any sign of an SSH server above us.

    sudo and su clear the environment, but the shell that started them still has it.
    """
    under_sshd = False
    for directory, name in _ancestors(parent_id):
        under_sshd |= name.startswith((b"sshd", b"dropbear"))
        with contextlib.suppress(OSError):
            found = re.search(rb"(?:^|\0)SSH_CONNECTION=([^\0]*)", (directory / "environ").read_bytes())
            login = found and _login(os.fsdecode(found[1]))
            if login:
                return login, True
    return None, under_sshd


def _from_table(column: str) -> bytes:
    words = (struct.pack("=I", int(column[at : at + 8], 16)) for at in range(0, len(column), 8))
    return b"".join(words).removeprefix(_MAPPED_IPV4)


def _established(ports: Collection[int]) -> Iterator[Login]:
    for table in Path("/proc/thread-self/net").glob("tcp*"):
        for local, port, peer in _ESTABLISHED.findall(table.read_text(encoding="ascii")):
            if int(port, 16) in ports:
                yield Login(_from_table(peer), _from_table(local), int(port, 16))


def current(ssh_port: int | None) -> set[Login]:
    """Finds our login. Where it cannot be told from the others, as in an async task under sudo, all count.

    `ssh_port` is the port that the controller connects to, if it uses SSH.
    """
    login = _login(os.environ.get("SSH_CONNECTION", "")) or _inherited(os.getppid())[0]
    if login:
        return {login}
    if ssh_port or _inherited(os.getppid())[1]:
        return set(_established({SSH_PORT, ssh_port or SSH_PORT}))
    return set()
