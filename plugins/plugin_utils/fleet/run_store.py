"""What the steps of one job tell each other.

It is kept in files, in the run's private directory. In Ansible's variables every host would read every other's, and
`hostvars` builds all of a host's variables at each look-up.
"""

from __future__ import annotations

import hashlib
import json
import os
import pickle
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...module_utils._model.values import Json
from .. import run_cache
from .job import FleetJob

QUERY, HOST_PLAN = "query", "host_plan"


class RunStore:
    def __init__(self, name: str) -> None:
        self.name = name
        self._directory = run_cache.path_for("fleet", name)

    def _path(self, page: str, host: str) -> Path:
        return self._directory / f"{page}-{hashlib.sha256(host.encode()).hexdigest()}"

    def open(self, job: FleetJob) -> None:
        self._directory.mkdir()
        (self._directory / "job").write_bytes(pickle.dumps(job))

    def job(self) -> FleetJob:
        job: FleetJob = pickle.loads((self._directory / "job").read_bytes())
        return job

    def write(self, page: str, host: str, value: Json) -> None:
        """Stores a host's entry atomically, so that a worker that is killed leaves all of it or none."""
        draft = self._path(f"{page}-draft", host)
        draft.write_text(json.dumps(value), encoding="ascii")
        draft.replace(self._path(page, host))

    def write_all(self, page: str, values: Mapping[str, Json]) -> None:
        """Stores many hosts' entries. Hosts that share a value share a file, so thirty sites have thirty."""
        first: dict[int, str] = {}
        for host, value in values.items():
            if first.setdefault(id(value), host) == host:
                self.write(page, host, value)
            else:
                os.symlink(self._path(page, first[id(value)]), self._path(page, host))

    def has(self, page: str, host: str) -> bool:
        return self._path(page, host).exists()

    def read(self, page: str, host: str = "") -> Json:
        """Returns a host's entry, or an empty one where there is none."""
        return dict(json.loads(self._path(page, host).read_bytes())) if self.has(page, host) else {}

    def once(self, key: str, compute: Callable[[], Any]) -> Any:
        return run_cache.once(compute, "fleet", self.name, key)
