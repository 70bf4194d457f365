"""Loading the copy of pyroute2 that the action plugin brought."""

from __future__ import annotations

import hashlib
import os
import sys
from pathlib import Path

from .._model.errors import UnsupportedError


def borrow(path: str, sha256: str) -> None:
    """The file belongs to the login user and we may be root, so it is checked, and then imported from memory."""
    try:
        archive = Path(path).read_bytes()
    except OSError as error:
        raise UnsupportedError(f"The copy of pyroute2 at {path}: {error.strerror}. Install pyroute2 here.") from None
    if hashlib.sha256(archive).hexdigest() != sha256:
        raise UnsupportedError(f"The copy of pyroute2 at {path} is not the one that the controller sent. Try again.")
    descriptor = os.memfd_create("pyroute2.zip")
    os.write(descriptor, archive)
    sys.path.insert(0, f"/proc/self/fd/{descriptor}")
