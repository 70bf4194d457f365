"""The part of the controller's pyroute2 that a target without it needs."""

from __future__ import annotations

import importlib.util
import io
import zipfile
from pathlib import Path

_MESSAGE_LAYER = ("netlink/__init__.py", "netlink/exceptions.py", "common.py", "config/version.py")


def pyroute2_archive() -> bytes | None:
    """Zips pyroute2's message layer. None if the controller has no pyroute2 either."""
    spec = importlib.util.find_spec("pyroute2")
    if not spec or not spec.origin:
        return None
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("pyroute2/__init__.py", "")
        for name in _MESSAGE_LAYER:
            archive.writestr(f"pyroute2/{name}", Path(spec.origin).parent.joinpath(name).read_bytes())
    return buffer.getvalue()
