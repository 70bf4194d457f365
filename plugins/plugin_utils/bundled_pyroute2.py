"""The part of the controller's pyroute2 that a target without it needs."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path

from ..module_utils._model.errors import MissingLibraryError
from ..module_utils._netlink import library


def pyroute2_archive() -> bytes:
    """Zips the files of pyroute2's message classes. It is empty if the controller has no pyroute2 either."""
    try:
        modules = library.load().modules
    except MissingLibraryError:
        return b""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("pyroute2/__init__.py", "")
        for name, module in modules.items():
            if name != "pyroute2" and module.__file__:
                stem = name.replace(".", "/") + ("/__init__" if hasattr(module, "__path__") else "")
                archive.writestr(f"{stem}.py", Path(module.__file__).read_bytes())
    return buffer.getvalue()
