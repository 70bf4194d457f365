"""Packing all that an appliance role installs in one archive."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..module_utils._appliance.programs import LIBRARY, ROOT
from ..module_utils._model.errors import MissingLibraryError
from .bundled_pyroute2 import pyroute2_archive

_COLLECTION = Path(__file__).parents[2]
_PACKAGE = "ansible_collections/chaos/network"


def _members(data: bytes) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        yield from ((item.filename, archive.read(item)) for item in archive.infolist() if not item.is_dir())


def _our_code() -> Iterator[tuple[str, bytes]]:
    for directory in ("appliance", "plugins/module_utils"):
        for path in sorted((_COLLECTION / directory).rglob("*.py")):
            yield f"{_PACKAGE}/{path.relative_to(_COLLECTION)}", path.read_bytes()


def pack(files: Mapping[str, bytes], wheels: Sequence[Path], with_our_code: bool) -> bytes:
    """Zips a role's files and libraries. pyroute2 is the controller's, as it is for modules on a bare target."""
    pyroute2 = pyroute2_archive()
    if not pyroute2:
        raise MissingLibraryError("The controller has no pyroute2. Install it beside Ansible: `pip install pyroute2`.")
    library = dict(_our_code()) if with_our_code else {}
    for data in (pyroute2, *(wheel.read_bytes() for wheel in wheels)):
        library.update(_members(data))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for tree, members in ((LIBRARY, library), (ROOT, files)):
            for name, content in members.items():
                archive.writestr(f"{tree}/{name.lstrip('/')}", content)
    return buffer.getvalue()
