"""The linters. Each returns an exit status."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.lab import packages
from tests.lab.cache import CHECKOUT
from tests.lab.processes import Command, output_of


def ruff() -> int:
    return _status(["ruff", "check"]) | _status(["ruff", "format", "--diff", "--quiet"])


def mypy() -> int:
    collections = os.environ["ANSIBLE_COLLECTIONS_PATH"]
    product = [
        "mypy",
        "--config-file",
        str(CHECKOUT / "pyproject.toml"),
        "-p",
        "ansible_collections.chaos.network.plugins",
    ]
    return _status(product, cwd=Path(collections)) | _status(["mypy"])


def ansible_lint() -> int:
    return _status(["ansible-lint", "--offline"])


def sanity() -> int:
    """ansible-test follows links, so it gets a real copy at the path that it expects."""
    with tempfile.TemporaryDirectory() as scratch:
        collection = copy_checkout(Path(scratch, "ansible_collections", "chaos", "network"))
        return _status(["ansible-test", "sanity", "--python", "{}.{}".format(*sys.version_info)], cwd=collection)


def copy_checkout(to: Path) -> Path:
    """Copy the files that git has or would add."""
    packages.require(packages.GIT)
    listing = output_of(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=CHECKOUT)
    for name in listing.split("\0"):
        if (CHECKOUT / name).is_file():
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, to / name)
    return to


def _status(command: Command, cwd: Path = CHECKOUT) -> int:
    return subprocess.call(command, cwd=cwd, stdin=subprocess.DEVNULL, timeout=900)
