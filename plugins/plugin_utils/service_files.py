"""chaosd's configuration and distribution tables, checked on the controller before the target is touched."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..module_utils._appliance import requests, stored
from ..module_utils._model import options, request
from ..module_utils._model.impairment import DISTRIBUTIONS
from ..module_utils._model.values import invalid
from ..module_utils._store import table_files


def _table(name: str, path: Path) -> tuple[bytes, int]:
    if not options.TABLE_NAME.fullmatch(name) or name.lower() in DISTRIBUTIONS:
        remedy = f"Use up to 64 letters, digits, dots and dashes, and none of {', '.join(DISTRIBUTIONS)}."
        raise invalid("tables", name, f"cannot name a table. {remedy}")
    return path.read_bytes(), table_files.from_file(name, path).id


def service_files(rules: Any, tables: Mapping[str, Path], profiles: Mapping[str, Any]) -> dict[str, bytes]:
    """The configuration holds the ids of the tables that its rules use, so that it changes when one of them does."""
    read = {name.removesuffix(".table"): _table(name.removesuffix(".table"), path) for name, path in tables.items()}
    parsed = request.read_impair(requests.on_ports({"rules": rules}, profiles))
    used = {edit.given.get("distribution") for _target, edits in parsed.entries for edit in edits}
    ids = {name: table_id for name, (_data, table_id) in read.items() if name in used}
    return {
        str(stored.SERVICE): stored.text({"rules": rules, "profiles": profiles, "tables": ids}).encode(),
        **{f"{table_files.DIRECTORY}/{name}.table": data for name, (data, _id) in read.items()},
    }
