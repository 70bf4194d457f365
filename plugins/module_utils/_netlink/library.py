"""Finding pyroute2, loading its message classes, and extending those where they lack an attribute."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import operator
import re
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

from .._model.errors import MissingLibraryError, UnsupportedError

OLDEST = "0.7.2"

_MODULES = ("config.version", *(f"netlink.rtnl.{name}msg" for name in ("tc", "ifinf", "rt", "ifaddr", "nd")))
_REMEDY = "Install it for that interpreter: the package python3-pyroute2, or `pip install pyroute2`."
_NEEDED = f"{OLDEST} or later is needed"
_LOADING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Layout:
    """One of pyroute2's classes, such as `rtnl.tcmsg.tcmsg`, with our additions.

    `attributes` are (number, name, type), and replace those of the same number. A type is the name of one of
    pyroute2's, or a layout. `fields` are for a struct that pyroute2 does not have at all.
    """

    path: str = "nla"
    attributes: tuple[tuple[int, str, str | Layout], ...] = ()
    fields: tuple[tuple[str, str], ...] = ()


class Library(NamedTuple):
    """pyroute2 as far as we load it. `modules` has each of its modules, by name."""

    version: str
    modules: Mapping[str, ModuleType]


def _loaded() -> dict[str, ModuleType]:
    return {name: module for name, module in list(sys.modules.items()) if name.partition(".")[0] == "pyroute2"}


def _numbers(version: str) -> list[int]:
    return list(map(int, re.findall("[0-9]+", version)[:3]))


def _import_messages() -> Library:
    """Imports the message classes alone, in a fifth of the time that the package's own start-up takes.

    They are imported under an empty stand-in for the package, and then forgotten again, which leaves the program
    around us free to import all of pyroute2.
    """
    spec = importlib.util.find_spec("pyroute2")
    if not spec or not spec.submodule_search_locations:
        raise MissingLibraryError(f"pyroute2 is not installed for {sys.executable}. {_REMEDY}")
    is_ours = "pyroute2" not in sys.modules
    sys.modules.setdefault("pyroute2", importlib.util.module_from_spec(spec))
    try:
        modules = (importlib.import_module(f"pyroute2.{name}") for name in _MODULES)
        version, package = next(modules).__version__, next(iter(spec.submodule_search_locations))
        if _numbers(version) < _numbers(OLDEST):
            raise MissingLibraryError(f"pyroute2 {version} in {package} is too old: {_NEEDED}. {_REMEDY}")
        list(modules)
        return Library(version, _loaded())
    except ImportError as error:
        raise MissingLibraryError(f"pyroute2 does not load in {sys.executable}: {error}. {_REMEDY}") from None
    finally:
        for name in _loaded() if is_ours else ():
            del sys.modules[name]


@functools.cache
def load() -> Library:
    if sys.platform != "linux":
        raise UnsupportedError(f"This host runs {sys.platform}, and only Linux has netem. Aim at a Linux host.")
    with _LOADING:
        return _import_messages()


def _stock(path: str) -> Any:
    return operator.attrgetter(path)(load().modules["pyroute2.netlink"])


def attribute_table(message_class: Any) -> dict[int, tuple[Any, ...]]:
    """Returns the attributes of a class by number. Most of pyroute2's tables leave the numbers out."""
    rows = (row if isinstance(row[0], int) else (number, *row) for number, row in enumerate(message_class.nla_map))
    return {row[0]: row for row in rows}


@functools.cache
def message_class(layout: Layout) -> Any:
    stock = _stock(layout.path)
    # A subclass would otherwise use the table that its parent has compiled, and drop our attributes without a word.
    members: dict[str, Any] = {"_nlmsg_base__compiled_nla": False, "fields": layout.fields or stock.fields}
    table = attribute_table(stock)
    for number, name, kind in layout.attributes:
        table[number] = number, name, kind if isinstance(kind, str) else name
        if isinstance(kind, Layout):
            members[name] = message_class(kind)
    if hasattr(stock, "calc_rtab"):
        # It would work out a rate table at every encoding. With a link layer, the kernel needs none.
        members["encode"] = _stock("nla").encode
    return type(stock.__name__, (stock,), {**members, "nla_map": tuple(table.values())})
