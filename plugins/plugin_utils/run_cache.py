"""What the workers of one ansible-playbook run share. Each task is a new process, so it is kept in files."""

from __future__ import annotations

import fcntl
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible import constants


def path_for(*key: object) -> Path:
    """Names a key's file, in the directory that Ansible removes when the run ends."""
    return Path(constants.DEFAULT_LOCAL_TMP, f"chaos-{hashlib.sha256(json.dumps(key).encode()).hexdigest()}")


def once(compute: Callable[[], Any], *key: object) -> Any:
    """Computes a JSON value once in a run. The first worker does it, while the others wait."""
    with path_for(*key).open("a+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        text = file.read()
        if not text:
            text = json.dumps(compute())
            file.write(text)
    return json.loads(text)
