"""Files that an action plugin brought, such as a copy of pyroute2."""

from __future__ import annotations

import hashlib
import io
import os
import sys
from pathlib import Path
from typing import IO

from .._model.errors import UnsupportedError


def copy_checked(what: str, path: str, sha256: str, copy: IO[bytes]) -> None:
    """The file belongs to the login user and we may be root, so it is read once, and only the copy is used."""
    digest = hashlib.sha256()
    try:
        with Path(path).open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
                copy.write(block)
        copy.flush()
    except OSError as error:
        raise UnsupportedError(f"{what} at {path}: {error.strerror}. Check Ansible's remote_tmp.") from None
    if digest.hexdigest() != sha256:
        raise UnsupportedError(f"{what} at {path} is not the one that the controller sent. Try again.")


def checked(what: str, path: str, sha256: str) -> bytes:
    copy = io.BytesIO()
    copy_checked(what, path, sha256, copy)
    return copy.getvalue()


def add_bundled_pyroute2(path: str, sha256: str) -> None:
    archive = checked("The copy of pyroute2", path, sha256)
    descriptor = os.memfd_create("pyroute2.zip")
    os.write(descriptor, archive)
    sys.path.insert(0, f"/proc/self/fd/{descriptor}")
