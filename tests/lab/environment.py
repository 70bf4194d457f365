"""The environment variables of every command that ./dev runs."""

import os
import sys
from pathlib import Path

from tests.lab.cache import CACHE, CHECKOUT, CLONE_CACHE, cached
from tests.lab.processes import output_of

OLDEST_PYROUTE2 = "0.7.2"


def activate() -> None:
    """Put the tools on the path, make this checkout the collection, and keep the tools' files out of it."""
    collections = cached(CLONE_CACHE / "collections", _link_collection)
    # Compiling every import again would double the time of a task, and much more in a guest.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(
        PATH=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin", "/sbin"]),
        PYTHONPATH=os.pathsep.join([str(collections), str(CHECKOUT)]),
        PYTHONUNBUFFERED="1",
        LC_ALL="C.UTF-8",
        ANSIBLE_COLLECTIONS_PATH=str(collections),
        ANSIBLE_HOME=str(CLONE_CACHE / "ansible"),
        HYPOTHESIS_STORAGE_DIRECTORY=str(CLONE_CACHE / "hypothesis"),
        MYPY_CACHE_DIR=str(CLONE_CACHE / "mypy"),
        PYTEST_ADDOPTS=f"-o cache_dir={CLONE_CACHE / 'pytest'}",
        RUFF_CACHE_DIR=str(CLONE_CACHE / "ruff"),
    )


def installed_apart(requirement: str) -> Path:
    """A directory with a package that only one command needs. The first call needs the network."""

    def install(directory: Path) -> None:
        output_of(
            [sys.executable, "-m", "pip", "install", "--quiet", "--target", directory, requirement], timeout_s=600
        )

    return cached(CACHE / requirement.replace("==", "-"), install)


def with_pyroute2(version: str | None) -> dict[str, str]:
    """Return the environment, with the given release of pyroute2 ahead of the installed one."""
    if version is None:
        return dict(os.environ)
    directory = installed_apart(f"pyroute2=={version}")
    return {**os.environ, "PYTHONPATH": os.pathsep.join([str(directory), os.environ["PYTHONPATH"]])}


def _link_collection(directory: Path) -> None:
    namespace = directory / "ansible_collections" / "chaos"
    namespace.mkdir(parents=True)
    (namespace / "network").symlink_to(CHECKOUT)
