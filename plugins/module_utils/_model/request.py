"""Reading the options of one call. Whatever is wrong in itself is refused here, before the kernel is asked."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import options, units, values
from .errors import InputError
from .rule import (
    BOTH,
    DEFAULT_LAYER,
    EGRESS,
    EVERYTHING,
    IMPAIR,
    INGRESS,
    REFUSE,
    SPARE,
    Match,
    Place,
    directions,
)
from .values import read, read_mapping

if TYPE_CHECKING:
    from .profiles import Profile

REPLACED, MERGED, OVERRIDDEN = "replaced", "merged", "overridden"
MAX_EXPIRE_NS = 30 * units.DAY
MAX_TASK_RULES = 10_000

_SETTINGS = ("exclude", "priority", "management", "expire")
RULE_KEYS = ("interface", "netns", "direction", "match", "layer", *_SETTINGS, "profile", "uplink", *options.OPTIONS)
IMPAIR_KEYS = (*RULE_KEYS, "rules", "state", "force", "profiles")
CLEAR_KEYS = ("interface", "netns", "direction", "match", "layer", "remove_foreign")
FACTS_KEYS = ("interface", "netns", "gather_subset")
STATS, CAPABILITIES = "stats", "capabilities"
_SUBSETS = {"min": set(), STATS: {STATS}, CAPABILITIES: {CAPABILITIES}, "all": {STATS, CAPABILITIES}}


@dataclass(frozen=True)
class Target:
    """Interface names and globs in one network namespace. No `patterns` means that none were given."""

    netns: str | None = None
    patterns: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Edit:
    """What a call says about one place.

    `settings` holds those of exclude, priority, management and expire (None for never) that were given.
    `stated` names the impairment options that are the rule's own, rather than defaults from the task.
    A `profile` goes under `given` once the interface is known.
    """

    prefix: str
    place: Place
    settings: Mapping[str, Any]
    given: Mapping[str, Any]
    stated: frozenset[str]
    profile: Profile | None = None


@dataclass(frozen=True)
class ImpairRequest:
    entries: tuple[tuple[Target, tuple[Edit, ...]], ...]
    state: str
    layer: str | None
    force: bool
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class ClearRequest:
    """`matches` has the directions to clear, each with its match or None for all.

    `unswapped` is the match of a call with no direction, which also names an ingress rule that was set by itself.
    """

    target: Target
    matches: Mapping[str, Match | None]
    layer: str | None
    remove_foreign: bool
    warnings: tuple[str, ...]
    unswapped: Match | None = None


def _name(longest: int) -> Callable[[object], str]:
    def reader(value: object) -> str:
        name = values.text(value)
        if len(name) > longest or not name.isprintable():
            raise ValueError(f"is no valid name. Use at most {longest} printable characters.")
        return name

    return reader


def _expire(value: object) -> int | None:
    if values.text(value).lower() == "never":
        return None
    ns = units.duration(MAX_EXPIRE_NS, units.SECOND)(value)
    if not ns:
        raise ValueError("would end the rule at once. Give a time such as 10m, or `never`.")
    return ns


_READERS: dict[str, Callable[[object], Any]] = {
    "interface": lambda value: tuple(map(_name(127), values.items(value))),
    "netns": _name(4095),
    "direction": values.choice(EGRESS, INGRESS, BOTH),
    "uplink": values.choice(EGRESS, INGRESS),
    "layer": _name(64),
    "priority": values.integer(-(2**31), 2**31 - 1),
    "management": values.choice(REFUSE, SPARE, IMPAIR),
    "expire": _expire,
    "state": values.choice(REPLACED, MERGED, OVERRIDDEN),
    "force": values.flag,
    "remove_foreign": values.flag,
}


def _present(path: str, written: object, known: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in read_mapping(path, written, known).items() if value is not None}


def _read_common(prefix: str, written: Mapping[str, Any], warnings: list[str]) -> dict[str, Any]:
    """Everything but the impairment. A `match` of None matches nothing."""
    found = {key: read(prefix + key, value, _READERS[key]) for key, value in written.items() if key in _READERS}
    if found.get("interface") == ():
        warnings.append(f"{prefix}interface is an empty list, so it names nothing.")
    if "match" in written or "exclude" in written:
        from .match import read_exclude, read_match

        for key, reader in (("match", read_match), ("exclude", read_exclude)):
            if key in written:
                found[key] = reader(prefix + key, written[key], warnings)
    return found


def _target(common: Mapping[str, Any]) -> Target:
    return Target(common.get("netns"), common.get("interface"))


def _facing(match: Match, direction: str, written: str) -> Match:
    return match.swapped() if written == BOTH and direction == INGRESS else match


def _edits(prefix: str, common: Mapping[str, Any], given: Mapping[str, Any], stated: frozenset[str]) -> Iterator[Edit]:
    match, profile = common.get("match", EVERYTHING), common.get("profile")
    written = common.get("direction", BOTH if profile else EGRESS)
    for direction in directions(written) if match else ():
        settings = {key: common[key] for key in _SETTINGS if key in common}
        if "exclude" in settings:
            settings["exclude"] = tuple(sorted(_facing(item, direction, written) for item in common["exclude"]))
        place = Place(direction, _facing(match, direction, written), common.get("layer", DEFAULT_LAYER))
        yield Edit(prefix, place, settings, given, stated, profile)


def _check_complete(prefix: str, common: Mapping[str, Any], given: Mapping[str, Any], state: str) -> None:
    if "interface" not in common:
        raise InputError(f"{prefix}interface is missing. Name an interface, a glob or a list of them.")
    if not given and "profile" not in common and not (state == MERGED and any(key in common for key in _SETTINGS)):
        raise InputError(
            f"{prefix.rstrip('.') or 'The task'} has no impairment option. "
            f"Give a profile or one of {', '.join(options.EFFECTS)}; to remove rules, use chaos_clear."
        )


def _profile(
    prefix: str, rule: Mapping[str, Any], task: Mapping[str, Any], common: Mapping[str, Any]
) -> dict[str, Profile]:
    if "profile" not in rule and "profile" not in task:
        if "uplink" in (rule if prefix else task):
            raise InputError(f"{prefix}uplink does nothing without profile. Add that, or remove uplink.")
        return {}
    from .profiles import find

    path, name = (f"{prefix}profile", rule["profile"]) if "profile" in rule else ("profile", task["profile"])
    return {"profile": find(path, name, task.get("profiles"), common.get("uplink"))}


def _listed_rules(rules: object) -> list[Any]:
    if not isinstance(rules, (list, tuple)):
        raise InputError(f"rules: {type(rules).__name__} is not a list. Put `- ` before each rule.")
    if len(rules) > MAX_TASK_RULES:
        raise InputError(f"rules: {len(rules)} rules are too many for one task. Give at most {MAX_TASK_RULES}.")
    return list(rules)


def read_impair(written: Mapping[str, Any]) -> ImpairRequest:
    task = _present("", written, IMPAIR_KEYS)
    warnings: list[str] = []
    defaults = _read_common("", task, warnings)
    state = defaults.get("state", REPLACED)
    inherited = options.read_options("", task, state == MERGED)
    entries = []
    for position, item in enumerate(_listed_rules(task.get("rules", [{}]))):
        prefix = f"rules[{position}]." if "rules" in task else ""
        rule = _present(prefix.rstrip("."), item, RULE_KEYS)
        common = {**defaults, **_read_common(prefix, rule, warnings)}
        common.update(_profile(prefix, rule, task, common))
        own = options.read_options(prefix, rule, state == MERGED)
        given = options.combine(inherited, own)
        _check_complete(prefix, common, given, state)
        entries.append((_target(common), tuple(_edits(prefix, common, given, frozenset(own if prefix else given)))))
    if not entries and "interface" in defaults:
        entries.append((_target(defaults), ()))
    return ImpairRequest(tuple(entries), state, defaults.get("layer"), defaults.get("force", False), tuple(warnings))


def read_clear(written: Mapping[str, Any]) -> ClearRequest:
    warnings: list[str] = []
    common = _read_common("", _present("", written, CLEAR_KEYS), warnings)
    match, both = common.get("match"), common.get("direction", BOTH)
    cleared = () if "match" in common and not match else directions(both)
    matches = {direction: match and _facing(match, direction, both) for direction in cleared}
    remove_foreign = common.get("remove_foreign", False)
    if remove_foreign and "interface" not in common:
        raise InputError("remove_foreign needs `interface`. Name the interfaces whose root qdisc may be destroyed.")
    unswapped = None if "direction" in common else match
    return ClearRequest(_target(common), matches, common.get("layer"), remove_foreign, tuple(warnings), unswapped)


def read_target(interface: object, netns: object) -> Target:
    written = _present("", {"interface": interface, "netns": netns}, CLEAR_KEYS)
    return _target(_read_common("", written, []))


def read_subsets(value: object) -> set[str]:
    choice = values.choice(*_SUBSETS, *(f"!{name}" for name in _SUBSETS))
    words = [read("gather_subset", item, choice) for item in read("gather_subset", value, values.items)]
    wanted = {subset for word in words for subset in _SUBSETS.get(word, ())}
    return wanted - {word[1:] for word in words if word.startswith("!")}
