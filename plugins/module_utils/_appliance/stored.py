"""The appliance's files. Each is a JSON object with a `format`, and every later release must open it."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._model.errors import ChaosError
from .._store import versions

FORMAT = 1

BRIDGE = Path("/etc/chaos/bridge.json")
SERVICE = Path("/etc/chaos/service.json")
SOCKET = "/run/chaos/chaosd.sock"


def text(content: Mapping[str, Any]) -> str:
    return json.dumps({"format": FORMAT, **content}, indent=2) + "\n"


def read(path: Path, *keys: str) -> dict[str, Any] | None:
    """Reads `keys` from a file, which must have them all. None where there is no file."""
    remedy = "Remove it, and run the playbook chaos.network.appliance again."
    try:
        content = versions.current(json.loads(path.read_bytes()), path)
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise ChaosError(f"{path} cannot be read: {error}. {remedy}") from None
    lacking = [key for key in keys if key not in content]
    if lacking:
        raise ChaosError(f"{path} has no valid `{lacking[0]}`. {remedy}")
    return {key: content[key] for key in keys}


def write(path: Path, content: Mapping[str, Any]) -> None:
    draft = path.with_suffix(".new")
    try:
        if not path.parent.exists():
            path.parent.mkdir()
            path.parent.chmod(0o755)
        with draft.open("w", encoding="ascii") as file:
            file.write(text(content))
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(0o644)
        draft.replace(path)
    except OSError as error:
        raise ChaosError(f"{path} cannot be written: {error.strerror}. Make room there, or use `become`.") from None


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        path.parent.rmdir()
