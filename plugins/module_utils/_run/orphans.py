"""Helper devices whose interface was deleted or moved away."""

from __future__ import annotations

import errno
from collections.abc import Iterable

from .._kernel import links
from .._model.errors import KernelError
from .._plan import handles
from .._plan.objects import Link
from .sessions import Session


def find(session: Session) -> list[Link]:
    listed = links.list_links(session.netlink)
    not_orphans = {None, *(link.index for link in listed)}
    return [link for link in listed if handles.helped_index(link) not in not_orphans]


def remove(session: Session, orphans: Iterable[Link]) -> None:
    for link in orphans:
        try:
            session.netlink.write(links.delete_link(link.index))
        except KernelError as error:
            if error.code != errno.ENODEV:
                raise
