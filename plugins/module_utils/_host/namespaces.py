"""Network namespaces: opening one that exists, and making sockets inside it."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import functools
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from .._model.errors import InputError, UnsupportedError
from .._model.values import invalid

OWN = "/proc/thread-self/ns/net"

_NAMED = Path("/run/netns")
_CLONE_NEWNET = 0x40000000
_NS_GET_NSTYPE = 0xB703
_NEEDS_SYS_ADMIN = "netns: entering another network namespace needs CAP_SYS_ADMIN. Use `become: true`."


class NoSuchNamespaceError(InputError):
    """The namespace has gone, or never was."""


def own_inode() -> int:
    return Path(OWN).stat().st_ino


@functools.cache
def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii")[:8]


def identity() -> str:
    """Tells our namespace from every other, on any machine and after any boot."""
    return f"{own_inode()}-{boot_id()}"


def _libc(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        code = ctypes.get_errno()
        raise UnsupportedError(_NEEDS_SYS_ADMIN if code == errno.EPERM else f"netns: {os.strerror(code)}.")


@contextlib.contextmanager
def inside(descriptor: int | None) -> Iterator[None]:
    """Moves this thread into a namespace for a while: with None, into a new and empty one."""
    with Path(OWN).open("rb") as home:
        if descriptor is None:
            _libc("unshare", _CLONE_NEWNET)
        else:
            _libc("setns", descriptor, _CLONE_NEWNET)
        try:
            yield
        finally:
            _libc("setns", home.fileno(), _CLONE_NEWNET)


def path_of(netns: str) -> str:
    if netns.isascii() and netns.isdigit():
        return f"/proc/{int(netns)}/ns/net"
    return str(Path(netns).absolute() if "/" in netns else _NAMED / netns)


def _is_network_namespace(descriptor: int) -> bool:
    try:
        return fcntl.ioctl(descriptor, _NS_GET_NSTYPE) == _CLONE_NEWNET
    except OSError:
        return False


def open_namespace(netns: str) -> int:
    """Returns a descriptor, for the caller to close. Only regular files are opened: a device could act."""
    path = path_of(netns)
    try:
        descriptor = os.open(path, os.O_RDONLY) if stat.S_ISREG(Path(path).stat().st_mode) else None
    except PermissionError:
        raise UnsupportedError(_NEEDS_SYS_ADMIN) from None
    except OSError:
        names = ", ".join(sorted(entry.name for entry in _NAMED.glob("*"))[:50]) or "none"
        message = f"netns: {netns!r} does not exist ({path}). Give a process id, a path or a name. Names here: {names}."
        raise NoSuchNamespaceError(message, "netns", netns) from None
    if descriptor is not None and _is_network_namespace(descriptor):
        return descriptor
    if descriptor is not None:
        os.close(descriptor)
    raise invalid("netns", netns, "is not a network namespace. Give a process id, a name, or a path to one.")


def _ways_in(inode: int, last_path: str) -> Iterator[Path]:
    """Yields what keeps a namespace alive, cheapest first and never ourselves. Docker mounts outside /run/netns."""
    yield Path(last_path)
    yield from _NAMED.glob("*")
    mounts = os.fsdecode(Path("/proc/self/mountinfo").read_bytes())
    for escaped in re.findall(rf" net:\[{inode}\] (\S+)", mounts):
        yield Path(re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), escaped))
    for pattern in ("task/*/ns/net", "fd/*"):
        for process in set(Path("/proc").glob("[0-9]*")) - {Path("/proc/self").resolve()}:
            with contextlib.suppress(OSError):
                yield from (path for path in process.glob(pattern) if _leads_to(path, inode))


def _leads_to(link: Path, inode: int) -> bool:
    """Reads the link and does not follow it, since a descriptor's file may be on a server that hangs."""
    try:
        return str(link.readlink()) == f"net:[{inode}]"
    except OSError:
        return False


def locate(inode: int, last_path: str) -> str | None:
    """Finds a path to the namespace, which can outlive the name or the process that it was known by."""
    for path in _ways_in(inode, last_path):
        with contextlib.suppress(OSError):
            if path.stat().st_ino == inode:
                return str(path)
    return None
