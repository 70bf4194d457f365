"""The modes of the option `drop`."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from . import units, values
from .errors import about
from .rows import PERCENT, Group, Option, Scalar, count, duration, wire
from .units import DAY, format_duration

NTH, QUOTA, WINDOW, FLOW, FILTER = "nth", "quota", "window", "flow", "filter"
# In the order in which they are tried.
EBPF_MODES = (NTH, QUOTA, WINDOW, FLOW)
MODES = (*EBPF_MODES, FILTER)
FLOW_FIELDS = ("src", "dst", "src_port", "dst_port", "proto")

MAX_EXPRESSIONS = 100
MAX_EXPRESSION_LENGTH = 2048

_ONE_IN = count(10**9)
_TIME = duration(365 * DAY)


class Quota(NamedTuple):
    size_bytes: int
    percent: float = 100.0


class Window(NamedTuple):
    """An outage, which happens once unless it has a period."""

    start_ns: int
    outage_ns: int
    percent: float = 100.0
    period_ns: int = 0
    jitter_ns: int = 0


class Flow(NamedTuple):
    one_in: int
    fields: tuple[str, ...] = FLOW_FIELDS


@dataclass(frozen=True)
class Drop:
    """The settings of each mode. `cleared` names those that were given as zero, which `merged` removes."""

    nth: int | None = None
    quota: Quota | None = None
    window: Window | None = None
    flow: Flow | None = None
    filter: tuple[str, ...] | None = None
    cleared: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    @property
    def modes(self) -> dict[str, Any]:
        """The settings of the modes that are in use."""
        return {mode: getattr(self, mode) for mode in MODES if getattr(self, mode)}

    def __bool__(self) -> bool:
        return bool(self.modes)

    def laid_over(self, under: Drop) -> Drop:
        kept = {mode: settings for mode, settings in under.modes.items() if mode not in self.cleared}
        return replace(self, **{**kept, **self.modes}, cleared=self.cleared | under.cleared)


def _window(path: str, given: dict[str, Any]) -> Window | None:
    window = Window(**{"start_ns": 0, **given})
    if not (window.outage_ns and window.percent):
        return None
    outage, period, jitter = map(format_duration, (window.outage_ns, window.period_ns, window.jitter_ns))
    if 0 < window.period_ns < window.outage_ns:
        remedy = f"It runs from the start of one outage to the start of the next, so give at least {outage}."
        raise values.invalid(f"{path}.period", period, f"is shorter than the outage. {remedy}")
    if window.jitter_ns and not window.period_ns:
        raise about(f"{path}.jitter", " does nothing without period. Add that, or remove jitter.", jitter)
    if window.jitter_ns > window.outage_ns:
        raise values.invalid(f"{path}.jitter", jitter, f"is longer than the outage. Give at most {outage}.")
    return window


def _flow_fields(value: object) -> tuple[str, ...]:
    named = values.each(values.items(value), values.choice(*FLOW_FIELDS))
    if not named:
        raise ValueError(f"is an empty list. Name some of {', '.join(FLOW_FIELDS)}, or leave it out.")
    return tuple(name for name in FLOW_FIELDS if name in named)


def _expression(value: object) -> str:
    expression = " ".join(values.text(value).split())
    if len(expression) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"is longer than {MAX_EXPRESSION_LENGTH} characters. Split it into several expressions.")
    if not (expression.isascii() and expression.isprintable()):
        raise ValueError("has a character that no pcap expression has. Write it in plain ASCII.")
    return expression


def _expressions(value: object) -> tuple[str, ...]:
    listed = [] if values.is_cleared(value) else values.listed(value)
    if len(listed) > MAX_EXPRESSIONS:
        raise ValueError(f"has {len(listed)} expressions, which are too many. Give at most {MAX_EXPRESSIONS}.")
    return tuple(dict.fromkeys(values.each(listed, _expression)))


def _drop(_path: str, given: dict[str, Any]) -> Drop:
    in_use = {mode: settings for mode, settings in given.items() if settings}
    return Drop(**in_use, cleared=frozenset(given.keys() - in_use.keys()))


_EITHER = ("single", "recurring")
_QUOTA = {
    "bytes": Option("size_bytes", Scalar(units.size(10**18)), wire("drop.quota.bytes", required=True), example="10MB"),
    "percent": Option("percent", PERCENT, wire("drop.quota.percent")),
}
_WINDOW = {
    "start": Option("start_ns", _TIME, wire("drop.window.start_ns", *_EITHER)),
    "outage": Option("outage_ns", _TIME, wire("drop.window.outage_ns", *_EITHER, required=True), example="2s"),
    "percent": Option("percent", PERCENT, wire("drop.window.percent", *_EITHER)),
    "period": Option("period_ns", _TIME, wire("drop.window.period_ns", "recurring", required=True)),
    "jitter": Option("jitter_ns", duration(DAY), wire("drop.window.jitter_ns", "recurring")),
}
_FLOW = {
    "fields": Option("fields", Scalar(_flow_fields, list), wire("drop.flow.fields", json_type="array")),
    "one_in": Option("one_in", _ONE_IN, wire("drop.flow.one_in", required=True), example="10"),
}
_NTH = Scalar(lambda value: 0 if values.is_cleared(value) else _ONE_IN.read(value))
GROUP = Group(
    {
        NTH: Option(NTH, _NTH, wire("drop.nth", sparse=True)),
        QUOTA: Option(QUOTA, Group(_QUOTA, lambda _path, given: Quota(**given) if all(given.values()) else None)),
        WINDOW: Option(WINDOW, Group(_WINDOW, _window)),
        FLOW: Option(FLOW, Group(_FLOW, lambda _path, given: Flow(**given) if given["one_in"] else None)),
        FILTER: Option(FILTER, Scalar(_expressions, list), wire("drop.filter", json_type="array", sparse=True)),
    },
    _drop,
    cleared=Drop(cleared=frozenset(MODES)),
)
