"""Finding distribution tables, built in or the operator's, by name and by the id that the kernel holds."""

from __future__ import annotations

import contextlib
import functools
import stat
from pathlib import Path

from .._model import tables
from .._model.errors import InputError, about
from .._model.impairment import DISTRIBUTIONS
from .._model.options import TABLE_NAME
from .._model.rule import Table
from .._model.values import invalid

DIRECTORY = "/var/lib/chaos/dist"
MAX_FILE_BYTES = 4 << 20

_BUILT_IN_NAMES = {table_id: name for name, table_id in DISTRIBUTIONS.items() if table_id}


def operator_names() -> list[str]:
    names = (path.stem for path in Path(DIRECTORY).glob("*.table"))
    return sorted(name for name in names if TABLE_NAME.fullmatch(name) and name.lower() not in DISTRIBUTIONS)


@functools.lru_cache(maxsize=16)
def _parsed(name: str, source: str, data: bytes) -> Table:
    return tables.parse(name, source, data.decode("utf-8-sig", errors="replace"))


def by_name(name: str) -> Table:
    if DISTRIBUTIONS.get(name):
        return tables.built_in(name)
    return from_file(name, Path(DIRECTORY, f"{name}.table"))


def from_file(name: str, path: Path) -> Table:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
            problem = f": {path} is not a file of at most {MAX_FILE_BYTES >> 20} MiB. Make it one."
            raise about("distribution", problem, name)
        return _parsed(name, str(path), path.read_bytes())
    except OSError as error:
        known = ", ".join((*DISTRIBUTIONS, *operator_names()))
        raise invalid("distribution", name, f"needs {path}: {error.strerror}. Add it, or use {known}.") from None


def _candidates(table_id: int) -> list[str]:
    if table_id in _BUILT_IN_NAMES:
        return [_BUILT_IN_NAMES[table_id]]
    return [name for name in operator_names() if tables.is_named(table_id, name)]


def by_id(table_id: int) -> Table | None:
    """Finds the table that a netem holds, unless its file has since changed or gone."""
    for name in _candidates(table_id):
        with contextlib.suppress(InputError):
            table = by_name(name)
            if table.id == table_id:
                return table
    return None


def name_of(table_id: int) -> str:
    names = _candidates(table_id)
    exact = by_id(table_id) if len(names) > 1 else None
    return exact.name if exact else next(iter(names), f"missing-{table_id:08x}")
