"""Rules as callers see them: as options, in the wire form, and as the lines of a diff."""

from __future__ import annotations

import functools
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .._model import options
from .._model.divergence import FOREIGN_STATE, Divergence
from .._model.impairment import NO_IMPAIRMENT, Impairment
from .._model.rule import DEFAULT_LAYER, EGRESS, EVERYTHING, REFUSE, Place, Rule
from .._model.units import MILLISECOND, spell_duration
from .._model.wire import to_wire
from .._plan import stack
from .._plan.objects import Tbf
from .._plan.reading import HeldRule
from .views import View

Json = dict[str, Any]


@functools.lru_cache(maxsize=1024)
def _summary(impairment: Impairment) -> str:
    return options.words(options.spell(impairment)) or "clean"


def where(view: View) -> Json:
    return {"interface": view.name, **({"netns": view.session.netns} if view.session.netns else {})}


def _scope(rule: Rule) -> Json:
    if rule.place.match == EVERYTHING and not rule.exclude:
        return {}
    from .._model.match import spell_match

    scope = {"match": spell_match(rule.place.match), "exclude": list(map(spell_match, rule.exclude))}
    return {key: value for key, value in scope.items() if value}


def place_of(view: View, rule: Rule) -> Json:
    return {**where(view), "direction": rule.place.direction, "layer": rule.place.layer, **_scope(rule)}


def _whole_place(view: View, rule: Rule) -> Json:
    return {**place_of(view, rule), "priority": rule.priority, "management": rule.management}


def clocks() -> Json:
    return {"monotonic_ns": time.monotonic_ns(), "wall_clock_ns": time.time_ns()}


def as_options(view: View) -> list[Json]:
    """A scenario stands for the rule that it goes back to. Its present step, given as a rule, would last for ever."""
    listed = []
    for rule in view.resting.values():
        spelt = {**_whole_place(view, rule), **options.spell(rule.impairment)}
        if rule.deadline_ns is not None:
            spelt["expire"] = spell_duration(max(round(rule.deadline_ns - view.now_ns, -6), MILLISECOND))
        listed.append(spelt)
    return listed


def restoring(views: Iterable[View]) -> list[Json]:
    """The rules that, with `state: overridden`, bring these interfaces back.

    They say what they lack too, so that no scope or expiry in `module_defaults` shows through.
    """
    return [
        rule
        for view in views
        for rule in [{"match": {}, "exclude": [], "expire": "never", **held} for held in as_options(view)]
        or [{**where(view), "delay": 0}]
    ]


def _wire(held: HeldRule, frame_bytes: int) -> Json:
    settings = [qdisc.settings for qdisc in held.stack]
    burst = next((stack.burst_bytes(item, frame_bytes) for item in settings if isinstance(item, Tbf)), 0)
    return to_wire(held.rule.impairment, burst, stack.queue_packets(settings, frame_bytes))


def placed(view: View, direction: str, divergences: Iterable[Divergence]) -> list[Json]:
    return [{**where(view), "direction": direction, **vars(divergence)} for divergence in divergences]


def applied(view: View, place: Place, divergences: Sequence[Divergence] = ()) -> Json:
    held = view.held.get(place)
    rule = held.rule if held else Rule(place, NO_IMPAIRMENT)
    state = {
        **_whole_place(view, rule),
        "summary": _summary(rule.impairment),
        "impairment": _wire(held, view.state.link.frame_bytes) if held else {},
        "divergences": placed(view, place.direction, divergences),
        **clocks(),
    }
    if rule.scenario:
        state["scenario"] = {"stalled": rule.scenario.stalled}
        state["summary"] = f"scenario: {'stalled' if rule.scenario.stalled else state['summary']}"
    if rule.deadline_ns is not None:
        state["expires_in_ns"] = max(rule.deadline_ns - view.now_ns, 0)
    return state


def statistics(view: View) -> list[Json]:
    return [{**place_of(view, held.rule), **held.counters, **clocks()} for held in view.held.values()]


def foreign_state(view: View) -> list[Json]:
    found = []
    if view.state.egress.foreign:
        found += placed(
            view, EGRESS, [Divergence("qdisc-root", None, view.state.egress.foreign[0].kind, FOREIGN_STATE)]
        )
    for direction, reading in view.readings.items():
        if reading.altered:
            found += placed(view, direction, [Divergence("qdisc-tree", "intact", "altered", FOREIGN_STATE)])
    return found


def _line(rule: Rule) -> str:
    notable = {
        "layer": rule.place.layer != DEFAULT_LAYER and rule.place.layer,
        **_scope(rule),
        "priority": rule.priority,
        "management": rule.management != REFUSE and rule.management,
    }
    words = options.words({key: value for key, value in notable.items() if value})
    expires = "" if rule.deadline_ns is None else " (expires)"
    what = f"scenario {rule.scenario.digest[:8]}" if rule.scenario else _summary(rule.impairment)
    return f"{rule.place.direction} {words}".rstrip() + f": {what}{expires}"


def spared(view: View) -> list[Json]:
    peers = sorted({peer for reading in view.readings.values() for peer in reading.spared})
    return [{**where(view), **vars(peer)} for peer in peers]


def _lines(view: View) -> Iterator[str]:
    yield from (_line(held.rule) for held in view.held.values())
    yield from (f"spares SSH with {peer['address']} port {peer['port']}" for peer in spared(view))
    yield from (f"{item['direction']} {item['field']}: {item['applied']}" for item in foreign_state(view))


def _text(views: Iterable[View]) -> str:
    prefixes = ((f"{view.session.netns}/{view.name}" if view.session.netns else view.name, view) for view in views)
    return "".join(f"{prefix} {line}\n" for prefix, view in prefixes for line in list(_lines(view)) or ["clean"])


def diff(before: Iterable[View], after: Iterable[View]) -> Mapping[str, str]:
    return {"before": _text(before), "after": _text(after)}
