"""The pinned wheels of chaosd's libraries, from a directory on the controller."""

from __future__ import annotations

import fcntl
import hashlib
import importlib.util
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from ..module_utils._model.errors import UnsupportedError

_PIN = re.compile(r"^(\S+==\S+) --hash=sha256:([0-9a-f]{64})$", re.MULTILINE)
_OPTIONS = ("--no-deps", "--require-hashes", "--only-binary=:all:", "--platform=any", "--python-version=3.9")
_PATIENCE_S = 600


def _by_pin(requirements: Path, directory: Path) -> dict[str, Path | None]:
    by_hash = {hashlib.sha256(wheel.read_bytes()).hexdigest(): wheel for wheel in directory.glob("*-none-any.whl")}
    return {pin: by_hash.get(digest) for pin, digest in _PIN.findall(requirements.read_text(encoding="ascii"))}


def _download(requirements: Path, directory: Path) -> None:
    """Has pip fetch the missing wheels. Hosts are served in parallel, so one fetches and the others wait."""
    pip = [sys.executable, "-m", "pip"] if importlib.util.find_spec("pip") else [shutil.which("pip3") or "pip"]
    arguments = ["download", *_OPTIONS, "--requirement", str(requirements), "--dest", str(directory)]
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with (directory / ".lock").open("wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _missing(requirements, directory):
                return
            done = subprocess.run([*pip, *arguments], capture_output=True, text=True, timeout=_PATIENCE_S, check=False)
        reason = done.stderr.strip().rpartition("\n")[2]
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = str(error)
    missing = _missing(requirements, directory)
    if missing:
        raise UnsupportedError(
            f"The controller lacks {', '.join(missing)} in {directory}, and pip could not fetch them ({reason}). "
            f"Run `pip {shlex.join(arguments)}` where there is internet, and copy that directory here."
        )


def _missing(requirements: Path, directory: Path) -> list[str]:
    return [pin for pin, wheel in _by_pin(requirements, directory).items() if not wheel]


def fetch(requirements: Path, directory: Path) -> list[Path]:
    """Returns the paths of the pinned wheels. It uses the network only for a wheel that is not there."""
    if _missing(requirements, directory):
        _download(requirements, directory)
    return list(filter(None, _by_pin(requirements, directory).values()))
