"""One host's part in a change of many: reading the options of a step, and taking it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._model import units, values
from .._model.controller import Controller
from .._model.errors import InputError
from .._model.values import read, read_mapping

Json = dict[str, Any]

SURVEY, APPLY, VERIFY, CONFIRM, REVERT = "survey", "apply", "verify", "confirm", "revert"
_KEYS = {
    SURVEY: ("detail", "interface", "toward"),
    APPLY: ("name", "within", "rules", "state", "layer"),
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


def take(options: Mapping[str, Any], check_mode: bool, controller: Controller) -> Json:
    step = read("step", options.get("step", ""), values.choice(*_KEYS))
    given = read_mapping(step, {key: value for key, value in options.items() if key != "step"}, _KEYS[step])
    if step == SURVEY:
        from .survey import survey

        return survey(given, controller)
    if "name" not in given:
        raise InputError("name is missing. Give the change a name, and use it in each of its steps.")
    name = read("name", given["name"], values.text)
    within_ns = read("within", given["within"], read_within) if "within" in given else DEFAULT_WITHIN_NS
    if step == APPLY:
        from .proposing import propose

        return propose(name, within_ns, given, check_mode, controller)
    from . import settling

    if step == VERIFY:
        return settling.verify(name, within_ns, check_mode)
    return settling.confirm(name, check_mode) if step == CONFIRM else settling.revert(name, given, check_mode)
