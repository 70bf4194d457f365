"""Rules as callers see them: as options, in the wire form, and as the lines of a diff."""

from __future__ import annotations

import functools
import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .._model import match, options
from .._model.impairment import Impairment
from .._model.rule import DEFAULT_LAYER, EGRESS, EVERYTHING, REFUSE, Rule, RuleKey
from .._model.units import MILLISECOND, format_duration
from .._model.values import Json
from .._model.wire import to_wire
from .._plan import goals
from .._plan.divergences import FOREIGN_STATE, NOT_RESTORED, Divergence
from .._tc import stack
from .views import Change, View

# The rules that a call has named on one interface, each with its divergences.
Named = Mapping[RuleKey, Sequence[Divergence]]

# Many interfaces have the same rules. A result may be changed by its caller, so each gets a copy.
_formatted = functools.lru_cache(maxsize=1024)(lambda impairment: json.dumps(options.formatted(impairment)))
_wire = functools.lru_cache(maxsize=1024)(lambda *sized: json.dumps(to_wire(*sized)))


@functools.lru_cache(maxsize=1024)
def _summary(impairment: Impairment) -> str:
    return options.words(options.formatted(impairment)) or "clean"


def where(view: View) -> Json:
    return {"interface": view.name, **({"netns": view.session.netns} if view.session.netns else {})}


def _scope(rule: Rule) -> Json:
    if rule.key.match == EVERYTHING and not rule.exclude:
        return {}
    scope = {"match": match.format_match(rule.key.match), "exclude": list(map(match.format_match, rule.exclude))}
    return {key: value for key, value in scope.items() if value}


def key_of(view: View, rule: Rule) -> Json:
    return {**where(view), "direction": rule.key.direction, "layer": rule.key.layer, **_scope(rule)}


def _settings(view: View, rule: Rule) -> Json:
    return {**key_of(view, rule), "priority": rule.priority, "management": rule.management}


def clocks() -> Json:
    return {"monotonic_ns": time.monotonic_ns(), "wall_clock_ns": time.time_ns()}


def as_options(view: View) -> list[Json]:
    """Writes the rules as options. A scenario stands for the rule that it goes back to, and never for one step."""
    listed = []
    for rule in goals.baselines(view.in_force, view.now_ns).values():
        written = {**_settings(view, rule), **json.loads(_formatted(rule.impairment))}
        if rule.deadline_ns is not None:
            written["expire"] = format_duration(max(round(rule.deadline_ns - view.now_ns, -6), MILLISECOND))
        listed.append(written)
    return listed


def restoring(views: Iterable[View]) -> list[Json]:
    """Lists the rules that, with `state: overridden`, bring these interfaces back.

    They say what they lack too, so that no scope or expiry in `module_defaults` shows through.
    """
    return [
        rule
        for view in views
        for rule in [{"match": {}, "exclude": [], "expire": "never", **held} for held in as_options(view)]
        or [{**where(view), "delay": 0}]
    ]


def _located(view: View, direction: str, divergences: Iterable[Divergence]) -> list[Json]:
    return [{**where(view), "direction": direction, **divergence._asdict()} for divergence in divergences]


def applied(view: View, key: RuleKey, divergences: Sequence[Divergence] = ()) -> Json:
    held = view.held.get(key)
    rule = held.rule if held else Rule(key)
    sizes = stack.sizes(held.branch, rule.impairment, view.state.link.frame_bytes) if held else (0, 0)
    state = {
        **_settings(view, rule),
        "summary": _summary(rule.impairment),
        "impairment": json.loads(_wire(rule.impairment, *sizes)),
        "divergences": _located(view, key.direction, divergences),
        **clocks(),
    }
    if rule.scenario:
        state["scenario"] = {"stalled": rule.scenario.stalled}
        state["summary"] = f"scenario: {'stalled' if rule.scenario.stalled else state['summary']}"
    if rule.deadline_ns is not None:
        state["expires_in_ns"] = max(rule.deadline_ns - view.now_ns, 0)
    return state


def statistics(view: View) -> list[Json]:
    return [{**key_of(view, held.rule), **held.counters, **clocks()} for held in view.held.values()]


def standing_divergences(view: View) -> list[Json]:
    """Lists what is wrong with an interface, whatever was asked for."""
    found = []
    for root in view.state.egress.foreign[:1]:
        found += _located(view, EGRESS, [Divergence("qdisc-root", None, root.kind, FOREIGN_STATE)])
    for direction, reading in view.readings.items():
        if reading.altered:
            found += _located(view, direction, [Divergence("qdisc-tree", "intact", "altered", FOREIGN_STATE)])
    for rule in (rule for rule in view.rules.values() if rule.unrestored):
        lost = Divergence("rule", _summary((rule.earlier or rule).impairment), None, NOT_RESTORED)
        found.append({**key_of(view, rule), **lost._asdict(), "detail": rule.unrestored})
    return found


def _line(rule: Rule) -> str:
    notable = {
        "layer": rule.key.layer != DEFAULT_LAYER and rule.key.layer,
        **_scope(rule),
        "priority": rule.priority,
        "management": rule.management != REFUSE and rule.management,
    }
    words = options.words({key: value for key, value in notable.items() if value})
    expires = "" if rule.deadline_ns is None else " (expires)"
    what = f"scenario {rule.scenario.digest[:8]}" if rule.scenario else _summary(rule.impairment)
    return f"{rule.key.direction} {words}".rstrip() + f": {what}{expires}"


def spared(view: View) -> list[Json]:
    return [{**where(view), **peer._asdict()} for peer in (view.spared if view.held else ())]


def _lines(view: View) -> Iterator[str]:
    yield from (_line(held.rule) for held in view.held.values())
    yield from (f"spares SSH with {peer['address']} port {peer['port']}" for peer in spared(view))
    yield from (f"{item['direction']} {item['field']}: {item['applied']}" for item in standing_divergences(view))


def _text(views: Iterable[View]) -> str:
    prefixes = ((f"{view.session.netns}/{view.name}" if view.session.netns else view.name, view) for view in views)
    return "".join(f"{prefix} {line}\n" for prefix, view in prefixes for line in list(_lines(view)) or ["clean"])


def _states(change: Change, after: View, named: Named) -> Iterator[Json]:
    """Yields the rules that were named or went, those in force first and in the order in which they win."""
    yield from (applied(after, key, named[key]) for key in after.held if key in named)
    emptied = {**named, **change.before.held}.keys() - after.held.keys()
    for key in sorted(emptied, key=lambda key: (key.direction, key.layer, key.match)):
        yield applied(after, key, named.get(key, ()))


def result(changes: Sequence[Change], after: Sequence[View], named: Sequence[Named], check_mode: bool) -> Json:
    states = [state for outcome in zip(changes, after, named) for state in _states(*outcome)]
    before = [change.before for change in changes]
    return {
        "changed": any(map(Change.is_change, changes, after)),
        "applied": [{**state, "predicted": True} for state in states] if check_mode else states,
        "divergences": [
            *(divergence for state in states for divergence in state["divergences"]),
            *(divergence for view in after for divergence in standing_divergences(view)),
        ],
        "before": restoring(before),
        "spared": [peer for view in after for peer in spared(view)],
        "diff": {"before": _text(before), "after": _text(after)},
    }
