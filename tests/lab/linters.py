"""The linters. Each returns an exit status."""

import os
import re
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from tests.lab import packages
from tests.lab.cache import CHECKOUT, cached
from tests.lab.checkout import copy_checkout
from tests.lab.processes import Command

_PIP_INSTALLER = """\
import subprocess, sys
subprocess.run([sys.executable, "-m", "ensurepip"], check=True, stdout=subprocess.DEVNULL)
subprocess.run([sys.executable, "-m", "pip", "install", "-q", *(a for a in sys.argv if "==" in a)], check=True)
subprocess.run([sys.executable, "-m", "pip", "uninstall", "-q", "--yes", "setuptools"], check=True)
"""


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
        "-p",
        "ansible_collections.chaos.network.appliance",
    ]
    return _status(product, cwd=Path(collections)) | _status(["mypy"])


def shellcheck() -> int:
    packages.require(packages.SHELLCHECK)
    return _status(["shellcheck", "dev", ".ci/run", *CHECKOUT.glob("tests/**/*.sh")])


def ansible_lint() -> int:
    return _status(["ansible-lint", "--offline", "--nocolor"])


def sanity() -> int:
    """Check what ships. ansible-test follows links, so it gets a real copy at the path that it expects."""
    packages.require(packages.SHELLCHECK)
    with tempfile.TemporaryDirectory() as scratch:
        collection = copy_checkout(Path(scratch, "ansible_collections", "chaos", "network"))
        # It keeps its virtual environments under the home directory.
        home = cached(Path(sys.prefix, "ansible-test-home"), _prepare_home)
        python = "{}.{}".format(*sys.version_info)
        command = ["env", f"HOME={home}", "ansible-test", "sanity", "--python", python, "--exclude", "tests/"]
        return _status(command, cwd=collection)


def _prepare_home(home: Path) -> None:
    """Give ansible-test a pip installer, which it would otherwise download from outside the package index."""
    installers = home / ".ansible" / "test" / "cache"
    installers.mkdir(parents=True)
    source = files("ansible_test").joinpath("_internal", "python_requirements.py").read_text(encoding="utf-8")
    for version in re.findall(r"pip='([\d.]+)'", source):
        (installers / f"get_pip_{version.replace('.', '_')}.py").write_text(_PIP_INSTALLER, encoding="utf-8")
    # The user's settings of pip still apply.
    (home / ".config").symlink_to(Path.home() / ".config")


def _status(command: Command, cwd: Path = CHECKOUT) -> int:
    return subprocess.call(command, cwd=cwd, stdin=subprocess.DEVNULL, timeout=900)
