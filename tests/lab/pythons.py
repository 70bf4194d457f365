"""A Python for bare targets: the oldest supported one that this machine has, with nothing installed in it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.lab.cache import CACHE, cached
from tests.lab.processes import output_of


def bare() -> Path:
    def create(directory: Path) -> None:
        output_of([_oldest(), "-m", "venv", "--without-pip", directory])

    return cached(CACHE / "bare-python", create) / "bin" / "python"


def _oldest() -> str:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for version in ("3.9", "3.10"):
        for python in (shutil.which(f"python{version}"), *map(str, pyenv.glob(f"versions/{version}.*/bin/python"))):
            # A pyenv shim is on the path even when it refuses to run.
            if python and not subprocess.run([python, "-V"], capture_output=True, timeout=30, check=False).returncode:
                return python
    return sys.executable
