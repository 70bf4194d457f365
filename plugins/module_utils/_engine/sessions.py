"""Connections to network namespaces, and finding the interfaces that a call names in them."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import os
import socket
from collections.abc import Collection, Iterable

from .._host import namespaces
from .._model.errors import InputError
from .._model.ports import PORTS
from .._netlink import library, links
from .._netlink.connection import Netlink
from .._netlink.links import Link
from .._store import handles

_MOST_LISTED = 50
_SO_NETNS_COOKIE = 71


class Session:
    """One network namespace. `netns` is as the user wrote it, and there is no `descriptor` for our own."""

    def __init__(self, netns: str | None, inode: int, descriptor: int | None) -> None:
        self.netns = netns
        self.inode = inode
        self._descriptor = descriptor
        with self.entered():
            self.netlink = Netlink()

    @property
    def is_own(self) -> bool:
        return self._descriptor is None

    def entered(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext() if self.is_own else namespaces.inside(self._descriptor)

    @functools.cached_property
    def identity(self) -> str:
        """A name that no other namespace has. An inode is soon used again. A cookie, from Linux 5.14, never is."""
        cookie = b""
        with self.entered(), socket.socket(socket.AF_UNIX) as inside, contextlib.suppress(OSError):
            cookie = inside.getsockopt(socket.SOL_SOCKET, _SO_NETNS_COOKIE, 8)
        return f"{namespaces.boot_id()}-{self.inode}-{cookie.hex()}"

    @property
    def path(self) -> str | None:
        return namespaces.path_of(self.netns) if self.netns and not self.is_own else None

    def interfaces(self) -> list[Link]:
        return [link for link in links.list_links(self.netlink) if handles.ifb_owner(link) is None]

    def find(self, patterns: Collection[str]) -> dict[str, list[Link]]:
        """Finds the interfaces of each name, altname or glob. A name wins over the glob that it may also be."""
        globs = {pattern for pattern in patterns if not set(pattern).isdisjoint("*?[")}
        listed = links.list_links(self.netlink) if globs else links.find_links(self.netlink, patterns)
        real = [link for link in listed if handles.ifb_owner(link) is None]
        by_name = {name: link for link in real for name in (link.name, *link.altnames)}
        candidates = {link.name: link for link in real if not link.loopback}

        def matching(pattern: str) -> list[Link]:
            if pattern in by_name:
                return [by_name[pattern]]
            return [candidates[name] for name in fnmatch.filter(candidates, pattern)] if pattern in globs else []

        return {pattern: matching(pattern) for pattern in patterns}

    def require(self, patterns: Collection[str]) -> dict[str, list[Link]]:
        found = self.find(patterns)
        for pattern, matched in found.items():
            if not matched:
                names = [link.name for link in self.interfaces()]
                more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
                message = f"{self.missing(pattern)} Use one of {', '.join(names[:_MOST_LISTED])}{more}."
                raise InputError(message, "interface", pattern)
        return found

    def missing(self, pattern: str) -> str:
        where = f" in netns {self.netns}" if self.netns else ""
        unbound = ": the role chaos_bridge has bound no such port" if pattern in PORTS else ""
        return f"interface: {pattern!r} names no interface{where}{unbound}."


def indexes_of(found: Iterable[Iterable[Link]]) -> list[int]:
    return list({link.index: None for matched in found for link in matched})


class Sessions(contextlib.ExitStack):
    """The sessions of one call. All spellings of a namespace share a session."""

    def __init__(self) -> None:
        super().__init__()
        library.load()
        self._own_inode = namespaces.own_inode()
        self._by_inode: dict[int, Session] = {}
        self._by_spelling: dict[str | None, Session] = {}

    def open(self, netns: str | None) -> Session:
        if netns not in self._by_spelling:
            self._by_spelling[netns] = self._open(netns)
        return self._by_spelling[netns]

    def _open(self, netns: str | None) -> Session:
        inode, descriptor = self._own_inode, None
        if netns is not None:
            descriptor = namespaces.open_namespace(netns)
            self.callback(os.close, descriptor)
            inode = os.fstat(descriptor).st_ino
        if inode not in self._by_inode:
            self._by_inode[inode] = Session(netns, inode, None if inode == self._own_inode else descriptor)
            self.callback(self._by_inode[inode].netlink.close)
        return self._by_inode[inode]

    def reopen(self, inode: int, last_path: str | None) -> Session | None:
        """Opens the namespace of a job, whatever it is known by now. Returns None once it is gone."""
        path = last_path and namespaces.locate(inode, last_path)
        with contextlib.suppress(namespaces.NoSuchNamespaceError):
            return self.open(path) if path or not last_path else None
        return None
