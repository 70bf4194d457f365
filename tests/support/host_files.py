"""Files at the paths where a host has them. In the lab, /etc, /run and /var/lib are private."""

import contextlib
import os
import shutil
from pathlib import Path

DAEMON_ID = 65534
# A table's entry of this size shifts a packet by the whole jitter.
TABLE_SCALE = 8192

_TABLES = Path("/var/lib/chaos/dist")
_DAEMON_HOME = Path("/run/chaos")


def write_table(path, entries):
    path.write_text(" ".join(map(str, entries)) + "\n")


@contextlib.contextmanager
def table(name, entries):
    """Yield the path of an operator's distribution table."""
    path = _TABLES / f"{name}.table"
    _TABLES.mkdir(parents=True, exist_ok=True)
    write_table(path, entries)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def daemon_home():
    """Yield /run/chaos, which belongs to an unprivileged account as on an appliance."""
    _DAEMON_HOME.mkdir()
    os.chown(_DAEMON_HOME, DAEMON_ID, DAEMON_ID)
    try:
        yield _DAEMON_HOME
    finally:
        shutil.rmtree(_DAEMON_HOME)
