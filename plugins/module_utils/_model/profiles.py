"""Named links. docs/profiles.md gives the source of each built-in one."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from . import options, units, values
from .errors import about
from .rule import EGRESS
from .values import read, read_mapping

BUILT_IN: Mapping[str, Mapping[str, Any]] = {
    "dial-up": {"down": "49kbit", "up": "30kbit", "rtt": "120ms"},
    "edge": {"down": "240kbit", "up": "200kbit", "rtt": "840ms"},
    "2g": {"down": "280kbit", "up": "256kbit", "rtt": "800ms"},
    "3g-slow": {"down": "400kbit", "up": "400kbit", "rtt": "400ms"},
    "3g": {"down": "1.6mbit", "up": "768kbit", "rtt": "300ms"},
    "3g-fast": {"down": "1.6mbit", "up": "768kbit", "rtt": "150ms"},
    "4g": {"down": "9mbit", "up": "9mbit", "rtt": "170ms"},
    "lte": {"down": "12mbit", "up": "12mbit", "rtt": "70ms"},
    "5g": {"down": "111mbit", "up": "11mbit", "rtt": "31ms"},
    "dsl": {"down": "1.5mbit", "up": "384kbit", "rtt": "50ms"},
    "cable": {"down": "5mbit", "up": "1mbit", "rtt": "28ms"},
    "fibre": {"down": "20mbit", "up": "5mbit", "rtt": "4ms"},
    "satellite-geo": {"down": "50mbit", "up": "10mbit", "rtt": "650ms"},
    "satellite-leo": {"down": "105mbit", "up": "12mbit", "rtt": "40ms"},
    "wifi-poor": {"rate": "50mbit", "rtt": "30ms", "jitter": "10ms", "loss": "5%", "loss_correlation": "47%"},
}
_SPELLINGS = {
    "fiber": "fibre",
    "4glte": "lte",
    "slow3g": "3g-slow",
    "fast3g": "3g-fast",
    "poorwifi": "wifi-poor",
    "geo": "satellite-geo",
    "leo": "satellite-leo",
}
_SIDES = ("up", "down")
# A profile says all there is to say about these, so that nothing of an earlier one stays under `merged`.
_COVERED = ("delay", "jitter", *options.LOSS_MODELS, "loss_correlation", "rate", "burst", "queue")
_BLANK = options.read_options("", dict.fromkeys(_COVERED, 0), merging=True)


@dataclass(frozen=True)
class Profile:
    """The clean options of each way. `uplink` is the upload's direction, if that was given."""

    name: str
    upload: Mapping[str, Any]
    download: Mapping[str, Any]
    uplink: str | None = None

    def is_upload(self, direction: str, usual_uplink: str = EGRESS) -> bool:
        return direction == (self.uplink or usual_uplink)

    def under(self, given: Mapping[str, Any], upload: bool) -> dict[str, Any]:
        return options.combine(self.upload if upload else self.download, given)


def _key(name: object) -> str:
    return re.sub(r"[\s_/-]", "", str(name)).lower()


def read_figures(path: str, written: Mapping[str, Any]) -> dict[str, Any]:
    """Reads the impairment options of one way, which takes half of an `rtt`."""
    given = options.read_options(f"{path}.", written, merging=False)
    if "rtt" in written:
        if "delay" in written:
            raise about(path, ": rtt and delay are two ways to say the same. Give only one.", written)
        given["delay"] = read(f"{path}.rtt", written["rtt"], units.duration(units.DAY, units.MILLISECOND)) // 2
    return given


def _side(path: str, written: Mapping[str, Any], side: str) -> dict[str, Any]:
    shared = read_figures(path, written)
    own = written.get(side, {})
    if isinstance(own, Mapping):
        own = options.read_options(f"{path}.{side}.", read_mapping(f"{path}.{side}", own, options.OPTIONS), False)
    else:
        own = {"rate": read(f"{path}.{side}", own, units.rate)}
    options.build(f"{path}.", options.combine(shared, own), own if any(map(written.get, _SIDES)) else shared)
    return options.combine(_BLANK, options.combine(shared, own))


def _defined(path: str, name: str, definition: object) -> Profile:
    written = values.present(path, definition, ("rtt", *_SIDES, *options.OPTIONS))
    if not written:
        raise about(path, " is empty. Give it figures, such as `rtt: 60ms`, `down: 2mbit` and `up: 1mbit`.")
    return Profile(name, _side(path, written, "up"), _side(path, written, "down"))


@functools.cache
def _built_in(name: str) -> Profile:
    return _defined(name, name, BUILT_IN[name])


def _look_up(value: object, own: Mapping[Any, Any]) -> Profile:
    key = _key(values.text(value))
    named = [name for name in own if _key(name) == key]
    if len(named) > 1:
        raise about("profiles", f": {named[0]!r} and {named[1]!r} are one name. Rename one of them.", named)
    if named:
        return _defined(f"profiles.{named[0]}", str(named[0]), own[named[0]])
    for name in BUILT_IN:
        if _key(name) == key or name == _SPELLINGS.get(key):
            return _built_in(name)
    listed = ", ".join(dict.fromkeys((*BUILT_IN, *map(str, own))))
    raise ValueError(f"is no profile. Use one of {listed}, or add it to the variable chaos_profiles.")


def find(path: str, name: object, own: object = None, uplink: str | None = None) -> Profile:
    """Looks a profile up by name. The user's `own` win over the built-in ones."""
    if own is not None and not isinstance(own, Mapping):
        problem = " (chaos_profiles) is not a mapping. Write each as `name: {rtt: 60ms, down: 2mbit}`."
        raise about("profiles", problem, own)
    return replace(read(path, name, functools.partial(_look_up, own=own or {})), uplink=uplink)


def halves(name: object, own: object = None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The upload and the download, as options that can be given to a task. A zero clears under `merged`."""
    profile = find("profile", name, own)

    def as_options(given: Mapping[str, Any]) -> dict[str, Any]:
        return {"delay": 0, "jitter": 0, "loss": 0, "rate": 0, **options.formatted(options.build("", given, ()))}

    return as_options(profile.upload), as_options(profile.download)
