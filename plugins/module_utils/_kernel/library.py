"""Finding pyroute2, and loading only its message layer."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import re
import sys
import threading
from pathlib import Path
from types import ModuleType

from .._model.errors import MissingLibraryError, UnsupportedError

_OLDEST = (0, 7, 2)
_REMEDY = "Install it for that interpreter: the package python3-pyroute2, or `pip install pyroute2`."
_LOADING = threading.Lock()


def _is_loaded(name: str) -> bool:
    return name.partition(".")[0] == "pyroute2"


def _import_alone() -> tuple[ModuleType, str]:
    """The package's own start-up imports some 170 modules and takes over 100 ms; the message layer takes 3.

    So it is imported under an empty stand-in for the package, and then forgotten again, which leaves the program
    around us free to import all of pyroute2.
    """
    spec = importlib.util.find_spec("pyroute2")
    if not spec or not spec.submodule_search_locations:
        raise MissingLibraryError(f"pyroute2 is not installed for {sys.executable}. {_REMEDY}")
    borrowed = "pyroute2" not in sys.modules
    sys.modules.setdefault("pyroute2", importlib.util.module_from_spec(spec))
    try:
        package = next(iter(spec.submodule_search_locations))
        return importlib.import_module("pyroute2.netlink"), package
    except ImportError as error:
        raise MissingLibraryError(f"pyroute2 does not load in {sys.executable}: {error}. {_REMEDY}") from None
    finally:
        for name in filter(_is_loaded, list(sys.modules)) if borrowed else ():
            del sys.modules[name]


def _version(netlink: ModuleType, package: str) -> str:
    """Read as text, because importing pyroute2.config loads multiprocessing."""
    try:
        source = netlink.__spec__.loader.get_data(str(Path(package, "config", "version.py")))  # type: ignore[union-attr]
    except OSError:
        source = b""
    found = re.search(rb"[0-9]+\.[0-9]+\.[0-9]+", source)
    return found[0].decode() if found else "0"


@functools.cache
def load() -> tuple[ModuleType, str]:
    """`pyroute2.netlink`, and the version of pyroute2."""
    if sys.platform != "linux":
        raise UnsupportedError(f"This host runs {sys.platform}, and only Linux has netem. Aim at a Linux host.")
    with _LOADING:
        netlink, package = _import_alone()
    version = _version(netlink, package)
    if tuple(map(int, version.split("."))) < _OLDEST:
        raise MissingLibraryError(f"pyroute2 {version} in {package} is too old: 0.7.2 or later is needed. {_REMEDY}")
    return netlink, version
