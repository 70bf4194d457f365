"""Making a role's files on the target equal to its bundle. A manifest lists them, so that none is left behind."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .._model.errors import RefusedError
from . import stored

HOME = Path("/opt/chaos")
_CAPABILITIES = "security.capability"
_LONGEST_DIFF_BYTES = 100_000


class File(NamedTuple):
    """A file that root owns. `capabilities` is the value of that extended attribute."""

    content: bytes
    mode: int = 0o644
    group_id: int = 0
    capabilities: bytes = b""


def _held(path: Path) -> File | None:
    """Reads what is at a path. None for anything but a regular file of root's."""
    try:
        status = path.lstat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode) or status.st_uid:
        return None
    capabilities = os.getxattr(path, _CAPABILITIES) if _CAPABILITIES in os.listxattr(path) else b""
    return File(path.read_bytes(), stat.S_IMODE(status.st_mode), status.st_gid, capabilities)


def _write(path: Path, file: File) -> None:
    """Replaces a file atomically. A change of owner would drop capabilities, so they come last."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".chaos-")
    try:
        with open(descriptor, "wb") as opened:
            opened.write(file.content)
        os.chown(draft, 0, file.group_id)
        os.chmod(draft, file.mode)
        if file.capabilities:
            os.setxattr(draft, _CAPABILITIES, file.capabilities)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def check_only_root_writes(path: Path) -> None:
    for part in (path, *path.parents):
        status = part.stat() if part.exists() else None
        if status and (status.st_uid or status.st_mode & (stat.S_IWOTH | (stat.S_IWGRP if status.st_gid else 0))):
            raise RefusedError(
                f"Someone other than root can change {part}, and so what we would run with privilege from {path}. "
                "Make it root's alone."
            )


class Installation:
    """The files of one role: those below its own directory `home`, and a few elsewhere."""

    def __init__(self, name: str) -> None:
        self.home = HOME / name
        self._manifest = self.home / "manifest.json"
        listed = stored.read(self._manifest, "files", "directories") or {"files": [], "directories": []}
        self._files = set(map(Path, listed["files"]))
        self._directories = set(map(Path, listed["directories"]))

    def changes(self, wanted: Mapping[Path, File]) -> dict[Path, File | None]:
        """Finds the files that differ from `wanted`. None stands for a file that is to go."""
        changed = {path: file for path, file in wanted.items() if _held(path) != file}
        for path in changed.keys() - self._files:
            if self.home not in path.parents and os.path.lexists(path) and "chaos" not in path.parent.parts:
                raise RefusedError(f"{path} exists, and someone else installed it. Move it away.")
        return {**{path: None for path in self._files - wanted.keys() if os.path.lexists(path)}, **changed}

    def diffs(self, changes: Mapping[Path, File | None]) -> Iterator[dict[str, Any]]:
        def shown(file: File | None) -> str:
            return file.content[:_LONGEST_DIFF_BYTES].decode(errors="replace") if file else ""

        inside = [path for path in changes if self.home in path.parents]
        if inside:
            yield {"prepared": f"{self.home}: {len(inside)} files change\n"}
        for path in sorted(changes.keys() - inside):
            headers = {"before_header": str(path), "after_header": str(path)}
            yield {**headers, "before": shown(_held(path)), "after": shown(changes[path])}

    def _record(self, files: set[Path]) -> None:
        listed = {"files": sorted(map(str, files)), "directories": sorted(map(str, self._directories))}
        stored.write(self._manifest, listed)

    def _prune(self) -> None:
        """Removes empty directories of ours. The roles share some, so the last role to go removes those."""
        ours = {parent for path in (*self._files, self.home) for parent in path.parents if "chaos" in parent.parts}
        for directory in sorted(self._directories | ours, reverse=True):
            with contextlib.suppress(OSError):
                directory.rmdir()

    def write(
        self, wanted: Mapping[Path, File], changes: Mapping[Path, File | None], label: Callable[[str], object]
    ) -> None:
        """Makes the changes and updates the manifest. `label` gives a path its SELinux context."""
        lacking = {parent for path in (*wanted, self._manifest) for parent in path.parents if not parent.exists()}
        for directory in sorted(lacking):
            directory.mkdir()
            directory.chmod(0o755)
            label(str(directory))
        self._directories |= {directory for directory in lacking if HOME not in (directory, *directory.parents)}
        self._record(self._files | wanted.keys())
        for path, file in changes.items():
            if file:
                _write(path, file)
                label(str(path))
            else:
                path.unlink()
        self._record(set(wanted))
        self._prune()
        os.sync()

    def remove(self) -> None:
        for path in self._files:
            path.unlink(missing_ok=True)
        shutil.rmtree(self.home)
        self._prune()
