"""Connections to network namespaces, and finding the interfaces that a call names in them."""

from __future__ import annotations

import contextlib
import fnmatch
import os
from collections.abc import Collection, Iterable, Mapping

from .._kernel import library, links, locks, namespaces
from .._kernel.netlink import Netlink
from .._model.errors import InputError
from .._model.ports import PORTS
from .._plan import handles
from .._plan.objects import Link

_MOST_LISTED = 50


class Session:
    """One network namespace. `netns` is as the user spelt it, and there is no `descriptor` for our own."""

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

    def interfaces(self) -> list[Link]:
        return [link for link in links.list_links(self.netlink) if handles.helped_index(link) is None]

    def find(self, patterns: Collection[str]) -> dict[str, list[Link]]:
        """The interfaces of each name, altname or glob. A name wins over the glob that it may also be."""
        globs = {pattern for pattern in patterns if not set(pattern).isdisjoint("*?[")}
        listed = links.list_links(self.netlink) if globs else links.find_links(self.netlink, patterns)
        real = [link for link in listed if handles.helped_index(link) is None]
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
                raise InputError(f"{self.missing(pattern)} Use one of {', '.join(names[:_MOST_LISTED])}{more}.")
        return found

    def missing(self, pattern: str) -> str:
        where = f" in netns {self.netns}" if self.netns else ""
        unbound = ": the role chaos_bridge has bound no such port" if pattern in PORTS else ""
        return f"interface: {pattern!r} names no interface{where}{unbound}."


def indexes_of(found: Iterable[Iterable[Link]]) -> list[int]:
    return list({link.index: None for matched in found for link in matched})


class Sessions(contextlib.ExitStack):
    """The sessions and locks of one call. All spellings of a namespace share a session."""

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

    def lock(self, indexes: Mapping[Session, Iterable[int]]) -> None:
        """Once in a call, and in one order for all callers, so that none waits for another that waits for it."""
        for session in sorted(indexes, key=lambda session: session.inode):
            with session.entered():
                locks.take(self, indexes[session])
