"""Reading the playbooks' variables, which may have come through `-e name=value`."""

from __future__ import annotations

import contextlib
import difflib
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeVar

from ...module_utils._model.errors import InputError, about
from ...module_utils._model.request import IMPAIR_KEYS, RULE_KEYS
from ...module_utils._model.rule import EVERYTHING
from ...module_utils._model.values import read
from .. import inline
from .job import InventoryContext

T = TypeVar("T")

PREFIX = "chaos_"
MAX_ROWS = 100_000

_FIXED_BY_THE_LINK = ("interface", "netns", "direction", "management")
LINK_OPTIONS = tuple(key for key in RULE_KEYS if key not in _FIXED_BY_THE_LINK)
_KNOWN = (
    *LINK_OPTIONS,
    *("link", "links", "link_state", "from", "profiles", "impairer", "host_interface", "host_addresses"),
    *("wan_paths", "wan_state", "wan_expire", "confirm_within", "step_timeout"),
    *("partition_sides", "partition_state", "partition_expire", "partition_one_way"),
)
_TIMES = ("delay", "jitter", "rtt", "expire")


def structured(path: str, value: Any) -> Any:
    """Parses a list or a mapping that came as text, as all of `-e name=value` does. Blank text is no value."""
    problem = f"""is not whole. `-e name=value` ends a value at a space, so write `-e '{{"{path}": ...}}'`."""
    return None if isinstance(value, str) and not value.strip() else inline.parsed(path, value, problem)


def require_units(prefix: str, written: Mapping[str, Any]) -> None:
    """Refuses a time with no unit: `-e 'delay=1 s'` arrives as `1`, which a module would take for a millisecond."""
    for name in _TIMES:
        path, number = prefix + name, str(written.get(name, "")).strip()
        if re.fullmatch(r"\+?[0-9.,]+(e[+-]?[0-9]+)?", number) and re.search("[1-9]", number):
            problem = f": {number!r} needs a unit. Write {number}ms or {number}s, with no space."
            raise about(path, problem, written[name])


@contextlib.contextmanager
def named_with(prefix: str, variable: str | None = None) -> Iterator[None]:
    """Makes the model's errors name the variable, not the option. `variable` overrides their `option`."""
    try:
        yield
    except InputError as error:
        option = variable or (error.option and prefix + error.option)
        raise InputError(f"{prefix}{error}", option, error.value) from None


def optional(context: InventoryContext, name: str, reader: Callable[[Any], T]) -> T | None:
    value = context.variable(name)
    return None if value is None else read(PREFIX + name, value, reader)


def rows(context: InventoryContext, name: str) -> Iterator[tuple[str, Any]]:
    """The rows of a table, each with its path. Groups may define different parts of it."""
    path = PREFIX + name
    for table in context.tables(name):
        if not isinstance(table, list):
            raise about(path, " is not a list. Put `- ` before each entry.", table)
        if len(table) > MAX_ROWS:
            raise about(path, f": {len(table)} entries are too many. Give at most {MAX_ROWS}.", table)
        yield from ((f"{path}[{at}]", row) for at, row in enumerate(table) if row is not None)


def refuse_slips(typed: Collection[str]) -> None:
    """Refuses a mistyped extra variable. Ansible would ignore it, and the fault would be another than was meant."""
    for variable in typed:
        name = variable.lower().removeprefix(PREFIX)
        if not variable.lower().startswith(PREFIX) or variable.removeprefix(PREFIX) in _KNOWN:
            continue
        if name in vars(EVERYTHING):
            raise about(variable, f""" is not a variable. Write `-e '{{"chaos_match": {{"{name}": ...}}}}'`.""")
        if name in IMPAIR_KEYS and name not in _KNOWN:
            raise about(variable, " is not a variable of the playbooks. Remove it, or use chaos_impair.")
        close = difflib.get_close_matches(name, _KNOWN, 1, cutoff=0.8)
        if close:
            raise about(variable, f" is not a variable. Did you mean `{PREFIX}{close[0]}`? If not, rename it.")
