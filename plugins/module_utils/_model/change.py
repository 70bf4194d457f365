"""The options of chaos_change, which takes one host's part in a change of many."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import units, values
from .errors import about

SURVEY, APPLY, VERIFY, CONFIRM, REVERT = "survey", "apply", "verify", "confirm", "revert"
_KEYS = {
    SURVEY: ("detail", "interface", "toward"),
    APPLY: ("name", "within", "rules", "state", "layer", "profiles"),
    VERIFY: ("name", "within"),
    CONFIRM: ("name",),
    REVERT: ("name", "undo"),
}
KEYS = ("step", *{key: None for keys in _KEYS.values() for key in keys})
DEFAULT_WITHIN_NS = 60 * units.SECOND


def read_within(value: object) -> int:
    within_ns = units.duration(units.DAY)(value)
    if within_ns < units.SECOND:
        raise ValueError("leaves no time to confirm. Give at least 1s.")
    return within_ns


def read_step(written: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Returns the step and its options, of which `name` and `within` have been read."""
    step = values.read("step", written.get("step", ""), values.choice(*_KEYS))
    given = dict(values.read_mapping("", written, ("step", *_KEYS[step]), step))
    if step != SURVEY:
        if "name" not in given:
            raise about("name", " is missing. Give the change a name, and use it in each of its steps.")
        given["name"] = values.read("name", given["name"], values.text)
        given["within"] = values.read("within", given.get("within", f"{DEFAULT_WITHIN_NS}ns"), read_within)
    return step, given
