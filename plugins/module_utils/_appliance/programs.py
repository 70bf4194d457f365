"""The files that a bundle becomes on this host: libraries, commands, and the interpreter with capabilities."""

from __future__ import annotations

import io
import os
import struct
import subprocess
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path

from .._host.privilege import BPF, NET_ADMIN, PRIVATE_PYTHON
from .._model.errors import UnsupportedError
from .installer import File, check_only_root_writes

# The two trees of a bundle: what goes on a program's import path, and what goes to its own path below /.
LIBRARY, ROOT = "library", "root"

_PACKAGE = __name__.partition(".plugins.")[0]
_VERSIONED = "python{}.{}".format(*sys.version_info)
_NET_RAW = 13
# linux/capability.h: revision 2 with the effective flag, then the permitted and inheritable words, low and high.
_FILE_CAPABILITIES = struct.pack("<5I", 0x02000001, 1 << NET_ADMIN | 1 << _NET_RAW, 0, 1 << BPF - 32, 0)
_LAUNCHER = """\
#!{python} -IS
# Installed by the Ansible collection chaos.network.
import sys

sys.path.insert(0, {library!r})
from {module} import main

sys.exit(main())
"""


def _system_python() -> Path:
    """Finds the Python behind any virtual environment, by the name that outlasts an upgrade of the distribution."""
    versioned = Path(sys.base_prefix, "bin", _VERSIONED)
    if not versioned.exists() or {"home", "root"} & set(versioned.resolve().parts[:2]):
        raise UnsupportedError(
            f"{sys.executable} does not come from a Python that every user can run. "
            "Set ansible_python_interpreter to the system's, such as /usr/bin/python3."
        )
    check_only_root_writes(versioned.resolve())
    plain = versioned.with_name("python3")
    return plain if plain.exists() and plain.samefile(versioned) else versioned


def unpacked(bundle: bytes, library: Path) -> dict[Path, File]:
    directories = {LIBRARY: library, ROOT: Path("/")}
    with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
        names = (name.partition("/") for name in archive.namelist())
        return {directories[tree] / rest: File(archive.read(f"{tree}/{rest}")) for tree, _slash, rest in names}


def launchers(commands: Mapping[str, str], library: Path) -> dict[Path, File]:
    """Makes a script for each command. They see no site-packages and no environment variable of Python's."""
    texts = {
        path: _LAUNCHER.format(python=_system_python(), library=str(library), module=f"{_PACKAGE}.appliance.{module}")
        for path, module in commands.items()
    }
    return {Path(path): File(text.encode(), 0o755) for path, text in texts.items()}


def site_packages(home: Path) -> Path:
    return home / "lib" / _VERSIONED / "site-packages"


def interpreter(home: Path, group_id: int) -> dict[Path, File]:
    """A virtual environment whose Python is a copy, since a link would give the capabilities to the original."""
    mounted = next(directory for directory in (home, *home.parents) if directory.exists())
    if os.statvfs(mounted).f_flag & os.ST_NOSUID:
        raise UnsupportedError(f"{mounted} is mounted nosuid, where capabilities have no effect. Mount it without.")
    python = _system_python()
    settings = f"home = {python.parent}\ninclude-system-site-packages = false\n"
    return {
        home / "pyvenv.cfg": File(settings.encode()),
        Path(PRIVATE_PYTHON): File(python.read_bytes(), 0o750, group_id, _FILE_CAPABILITIES),
    }


def prepare(commands: Mapping[str, str], library: Path, has_interpreter: bool) -> None:
    """Writes the bytecode, which the programs' users cannot, and makes sure that the programs load."""
    lines = [
        "import compileall, sys",
        f"sys.path.insert(0, {str(library)!r})",
        "compileall.compile_dir(sys.path[0], quiet=2)",
        *(f"import {_PACKAGE}.appliance.{module}" for module in commands.values()),
    ]
    command = [PRIVATE_PYTHON if has_interpreter else str(_system_python()), "-IS", "-c", "; ".join(lines)]
    try:
        subprocess.run(command, capture_output=True, text=True, check=True, umask=0o022)
    except (OSError, subprocess.CalledProcessError) as error:
        # Without these the next run would find every file in place, and report success.
        for path in (*commands, *([PRIVATE_PYTHON] if has_interpreter else [])):
            Path(path).unlink()
        reason = str(getattr(error, "stderr", error)).strip()[-500:]
        raise UnsupportedError(f"{command[0]} cannot load what is in {library}: {reason}") from None
