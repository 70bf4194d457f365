"""Files that an action plugin brought, such as a copy of pyroute2."""

from __future__ import annotations

import hashlib
import os
import sys
from pathlib import Path

from .._model.errors import UnsupportedError


def checked(what: str, path: str, sha256: str) -> bytes:
    """The file belongs to the login user and we may be root, so it is read once, and then used from memory."""
    try:
        archive = Path(path).read_bytes()
    except OSError as error:
        raise UnsupportedError(f"{what} at {path}: {error.strerror}. Check Ansible's remote_tmp.") from None
    if hashlib.sha256(archive).hexdigest() != sha256:
        raise UnsupportedError(f"{what} at {path} is not the one that the controller sent. Try again.")
    return archive


def borrow(path: str, sha256: str) -> None:
    archive = checked("The copy of pyroute2", path, sha256)
    descriptor = os.memfd_create("pyroute2.zip")
    os.write(descriptor, archive)
    sys.path.insert(0, f"/proc/self/fd/{descriptor}")
