"""Reading the options of one call. Whatever is wrong in itself is refused here, before the kernel is asked."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from . import match as match_reader
from . import options, profiles, units, values
from .errors import InputError, about
from .rule import BOTH, DEFAULT_LAYER, EGRESS, EVERYTHING, IMPAIR, INGRESS, REFUSE, SPARE, Match, RuleKey, directions
from .values import present, read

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


class Target(NamedTuple):
    """Interface names and globs in one network namespace. No `patterns` means that none were given."""

    netns: str | None = None
    patterns: tuple[str, ...] | None = None


class Edit(NamedTuple):
    """What a call says about one rule.

    `settings` holds those of exclude, priority, management and expire (None for never) that were given.
    `stated` names the impairment options that are the rule's own, rather than defaults from the task.
    A `profile` goes under `given` once the interface is known.
    """

    prefix: str
    key: RuleKey
    settings: Mapping[str, Any]
    given: Mapping[str, Any]
    stated: frozenset[str]
    profile: profiles.Profile | None = None


class ImpairRequest(NamedTuple):
    entries: tuple[tuple[Target, tuple[Edit, ...]], ...]
    state: str
    layer: str | None
    force: bool
    warnings: tuple[str, ...]


class ClearRequest(NamedTuple):
    """What a call clears. `matches` has the directions, each with its match or None for all.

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


class Setting(NamedTuple):
    """An option that is not part of the impairment. One with no reader is read where it is used."""

    help: str
    read: Callable[[object], Any] | None = None
    json_type: str = "string"
    choices: tuple[str, ...] = ()


def _choice(summary: str, *choices: str) -> Setting:
    return Setting(summary, values.choice(*choices), choices=choices)


SETTINGS = {
    "interface": Setting("port1, port2 or both", lambda value: tuple(map(_name(127), values.items(value)))),
    "netns": Setting("a network namespace", _name(4095)),
    "direction": _choice("egress (what leaves the port; the default), ingress or both", EGRESS, INGRESS, BOTH),
    "match": Setting(f"only some packets, by {', '.join(vars(EVERYTHING))}"),
    "layer": Setting("a name that keeps these rules apart from others", _name(64)),
    "exclude": Setting("packets to leave alone, written as a match"),
    "priority": Setting("the highest that matches a packet wins", values.integer(-(2**31), 2**31 - 1), "integer"),
    "management": _choice("refuse, spare or impair, should a port ever carry SSH to this host", REFUSE, SPARE, IMPAIR),
    "expire": Setting("remove the rule after this long, such as 10m", _expire, json_type=""),
    "profile": Setting("a named link such as 3g or satellite-geo, in both directions"),
    "uplink": _choice("which direction is the profile's upload; port1 faces the client", EGRESS, INGRESS),
    "profiles": Setting("profiles of your own, by name", json_type=""),
    "rules": Setting("a list of rules, for which the other options are defaults"),
    "state": _choice(
        "replaced (the default), merged into what is there, or overridden: the ports' other rules go",
        *(REPLACED, MERGED, OVERRIDDEN),
    ),
    "force": Setting("has no effect, since the ports are ours", values.flag, "boolean"),
    "remove_foreign": Setting("also remove a root qdisc that someone else installed", values.flag, "boolean"),
}
_READERS = {key: setting.read for key, setting in SETTINGS.items() if setting.read}
# The options that take a mapping of keys and values.
MAPPINGS = ("match", "exclude", *options.GROUPS)


def describe(key: str) -> str:
    """Returns one line on an option, for the appliance's command and its OpenAPI document."""
    summary = SETTINGS[key].help if key in SETTINGS else options.OPTIONS[key].help
    return f"{summary}, by {', '.join(options.GROUPS[key].rows)}" if key in options.GROUPS else summary


def _read_common(prefix: str, written: Mapping[str, Any], warnings: list[str]) -> dict[str, Any]:
    """Reads everything but the impairment. A `match` of None matches nothing."""
    found = {key: read(prefix + key, written[key], reader) for key, reader in _READERS.items() if key in written}
    if found.get("interface") == ():
        warnings.append(f"{prefix}interface is an empty list, so it names nothing.")
    if "match" in written:
        found["match"] = match_reader.read_match(f"{prefix}match", written["match"], warnings)
    if "exclude" in written:
        found["exclude"] = match_reader.read_exclude(f"{prefix}exclude", written["exclude"], warnings)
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
        layer = common.get("layer", DEFAULT_LAYER)
        yield Edit(
            prefix, RuleKey(direction, _facing(match, direction, written), layer), settings, given, stated, profile
        )


def _check_complete(prefix: str, common: Mapping[str, Any], given: Mapping[str, Any], state: str) -> None:
    if "interface" not in common:
        raise about(f"{prefix}interface", " is missing. Name an interface, a glob or a list of them.")
    if not given and "profile" not in common and not (state == MERGED and any(key in common for key in _SETTINGS)):
        raise InputError(
            f"{prefix.rstrip('.') or 'The task'} has no impairment option. "
            f"Give a profile or one of {', '.join(options.EFFECTS)}; to remove rules, use chaos_clear.",
            prefix.rstrip(".") or None,
        )


def _profile(
    prefix: str, rule: Mapping[str, Any], task: Mapping[str, Any], common: Mapping[str, Any]
) -> dict[str, profiles.Profile]:
    if "profile" not in rule and "profile" not in task:
        if "uplink" in (rule if prefix else task):
            problem = " does nothing without profile. Add that, or remove uplink."
            raise about(f"{prefix}uplink", problem, common["uplink"])
        return {}
    path, name = (f"{prefix}profile", rule["profile"]) if "profile" in rule else ("profile", task["profile"])
    return {"profile": profiles.find(path, name, task.get("profiles"), common.get("uplink"))}


def _listed_rules(rules: object) -> list[Any]:
    if not isinstance(rules, (list, tuple)):
        raise about("rules", f": {type(rules).__name__} is not a list. Put `- ` before each rule.", rules)
    if len(rules) > MAX_TASK_RULES:
        raise about("rules", f": {len(rules)} rules are too many for one task. Give at most {MAX_TASK_RULES}.")
    return list(rules)


def read_impair(written: Mapping[str, Any]) -> ImpairRequest:
    task = present("", written, IMPAIR_KEYS)
    warnings: list[str] = []
    defaults = _read_common("", task, warnings)
    state = defaults.get("state", REPLACED)
    inherited = options.read_options("", task, state == MERGED)
    entries = []
    for position, item in enumerate(_listed_rules(task.get("rules", [{}]))):
        prefix = f"rules[{position}]." if "rules" in task else ""
        rule = present(prefix.rstrip("."), item, RULE_KEYS)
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
    common = _read_common("", present("", written, CLEAR_KEYS), warnings)
    match, both = common.get("match"), common.get("direction", BOTH)
    cleared = () if "match" in common and not match else directions(both)
    matches = {direction: match and _facing(match, direction, both) for direction in cleared}
    remove_foreign = common.get("remove_foreign", False)
    if remove_foreign and "interface" not in common:
        problem = " needs `interface`. Name the interfaces whose root qdisc may be destroyed."
        raise about("remove_foreign", problem, True)
    unswapped = None if "direction" in common else match
    return ClearRequest(_target(common), matches, common.get("layer"), remove_foreign, tuple(warnings), unswapped)


def read_target(interface: object, netns: object) -> Target:
    written = present("", {"interface": interface, "netns": netns}, CLEAR_KEYS)
    return _target(_read_common("", written, []))


def read_subsets(value: object) -> set[str]:
    choice = values.choice(*_SUBSETS, *(f"!{name}" for name in _SUBSETS))
    words = [read("gather_subset", item, choice) for item in read("gather_subset", value, values.items)]
    wanted = {subset for word in words for subset in _SUBSETS.get(word, ())}
    return wanted - {word[1:] for word in words if word.startswith("!")}
