"""The `drop` option: its modes, how they are read, and how they are written back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from . import units, values
from .errors import InputError
from .units import DAY, spell_duration, spell_percent
from .values import read, read_mapping

NTH, QUOTA, WINDOW, FLOW, FILTER = "nth", "quota", "window", "flow", "filter"
# In the order in which they are tried.
EBPF_MODES = (NTH, QUOTA, WINDOW, FLOW)
MODES = (*EBPF_MODES, FILTER)
FLOW_FIELDS = ("src", "dst", "src_port", "dst_port", "proto")

MAX_EXPRESSIONS = 100
MAX_EXPRESSION_LENGTH = 2048

_ONE_IN = values.integer(0, 10**9)
_TIME = units.duration(365 * DAY)


@dataclass(frozen=True)
class Quota:
    size_bytes: int
    percent: float = 100.0


@dataclass(frozen=True)
class Window:
    """With no period it happens once."""

    start_ns: int
    outage_ns: int
    percent: float = 100.0
    period_ns: int = 0
    jitter_ns: int = 0


@dataclass(frozen=True)
class Flow:
    one_in: int
    fields: tuple[str, ...] = FLOW_FIELDS


@dataclass(frozen=True)
class Drop:
    """`cleared` names the modes that were given as zero, which `merged` removes."""

    nth: int | None = None
    quota: Quota | None = None
    window: Window | None = None
    flow: Flow | None = None
    filter: tuple[str, ...] | None = None
    cleared: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    @property
    def modes(self) -> dict[str, Any]:
        """The settings of those in use."""
        return {mode: getattr(self, mode) for mode in MODES if getattr(self, mode)}

    def __bool__(self) -> bool:
        return bool(self.modes)

    def laid_over(self, under: Drop) -> Drop:
        kept = {mode: settings for mode, settings in under.modes.items() if mode not in self.cleared}
        return replace(self, **{**kept, **self.modes}, cleared=self.cleared | under.cleared)


def _keys(path: str, value: object, known: tuple[str, ...], example: str) -> Mapping[str, Any]:
    """The first of the `known` keys is required."""
    given = {key: item for key, item in read_mapping(path, value, known).items() if item is not None}
    if known[0] not in given:
        raise InputError(f"{path}: {known[0]} is missing. Give it, such as `{known[0]}: {example}`.")
    return given


def _nth(path: str, value: object) -> int | None:
    return read(path, value, _ONE_IN) or None


def _quota(path: str, value: object) -> Quota | None:
    given = _keys(path, value, ("bytes", "percent"), "10MB")
    quota = Quota(
        read(f"{path}.bytes", given["bytes"], units.size(10**18)),
        read(f"{path}.percent", given.get("percent", 100), units.percent),
    )
    return quota if quota.size_bytes and quota.percent else None


def _window(path: str, value: object) -> Window | None:
    given = _keys(path, value, ("outage", "start", "percent", "period", "jitter"), "2s")
    window = Window(
        read(f"{path}.start", given.get("start", 0), _TIME),
        read(f"{path}.outage", given["outage"], _TIME),
        read(f"{path}.percent", given.get("percent", 100), units.percent),
        read(f"{path}.period", given.get("period", 0), _TIME),
        read(f"{path}.jitter", given.get("jitter", 0), units.duration(DAY)),
    )
    if not (window.outage_ns and window.percent):
        return None
    outage = spell_duration(window.outage_ns)
    if 0 < window.period_ns < window.outage_ns:
        raise InputError(
            f"{path}.period: {given['period']!r} is shorter than the outage. It runs from the start of one outage to "
            f"the start of the next, so give at least {outage}."
        )
    if window.jitter_ns and not window.period_ns:
        raise InputError(f"{path}.jitter does nothing without period. Add that, or remove jitter.")
    if window.jitter_ns > window.outage_ns:
        raise InputError(f"{path}.jitter: {given['jitter']!r} is longer than the outage. Give at most {outage}.")
    return window


def _flow(path: str, value: object) -> Flow | None:
    given = _keys(path, value, ("one_in", "fields"), "10")
    listed = read(f"{path}.fields", given.get("fields", FLOW_FIELDS), values.items)
    named = {read(f"{path}.fields", item, values.choice(*FLOW_FIELDS)) for item in listed}
    if not named:
        raise InputError(f"{path}.fields is an empty list. Name some of {', '.join(FLOW_FIELDS)}, or leave it out.")
    one_in = read(f"{path}.one_in", given["one_in"], _ONE_IN)
    return Flow(one_in, tuple(name for name in FLOW_FIELDS if name in named)) if one_in else None


def _expression(value: object) -> str:
    expression = " ".join(values.text(value).split())
    if len(expression) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"is longer than {MAX_EXPRESSION_LENGTH} characters. Split it into several expressions.")
    if not (expression.isascii() and expression.isprintable()):
        raise ValueError("has a character that no pcap expression has. Write it in plain ASCII.")
    return expression


def _filter(path: str, value: object) -> tuple[str, ...] | None:
    listed = value if isinstance(value, (list, tuple)) else [value]
    if len(listed) > MAX_EXPRESSIONS:
        raise InputError(f"{path}: {len(listed)} expressions are too many. Give at most {MAX_EXPRESSIONS}.")
    return tuple(dict.fromkeys(read(path, item, _expression) for item in listed)) or None


_READERS: dict[str, Callable[[str, object], Any]] = {
    NTH: _nth,
    QUOTA: _quota,
    WINDOW: _window,
    FLOW: _flow,
    FILTER: _filter,
}


def read_drop(path: str, value: object) -> Drop:
    if values.is_cleared(value):
        return Drop(cleared=frozenset(MODES))
    given: dict[str, Any] = {
        mode: None if values.is_cleared(item) else _READERS[mode](f"{path}.{mode}", item)
        for mode, item in read_mapping(path, value, MODES).items()
        if item is not None
    }
    return Drop(**given, cleared=frozenset(mode for mode, settings in given.items() if not settings))


def _spell_window(window: Window) -> dict[str, str]:
    spelt = {
        "start": window.start_ns and spell_duration(window.start_ns),
        "outage": spell_duration(window.outage_ns),
        "percent": spell_percent(window.percent),
        "period": window.period_ns and spell_duration(window.period_ns),
        "jitter": window.jitter_ns and spell_duration(window.jitter_ns),
    }
    return {key: str(value) for key, value in spelt.items() if value}


def _wire_window(window: Window) -> dict[str, Any]:
    once = {"start_ns": window.start_ns, "outage_ns": window.outage_ns, "percent": window.percent}
    return {"kind": "recurring", **vars(window)} if window.period_ns else {"kind": "single", **once}


def _written(drop: Drop, percent: Callable[[float], Any], window: Callable[[Window], Any]) -> dict[str, Any]:
    written = {
        NTH: drop.nth,
        QUOTA: drop.quota and {"bytes": drop.quota.size_bytes, "percent": percent(drop.quota.percent)},
        WINDOW: drop.window and window(drop.window),
        FLOW: drop.flow and {"fields": list(drop.flow.fields), "one_in": drop.flow.one_in},
        FILTER: drop.filter and list(drop.filter),
    }
    return {mode: settings for mode, settings in written.items() if settings}


def spell_drop(drop: Drop) -> dict[str, Any]:
    return _written(drop, spell_percent, _spell_window)


def wire_drop(drop: Drop) -> dict[str, Any]:
    return _written(drop, float, _wire_window)
