"""The impairment options: how each is read, how it is written back, and which others it needs."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from . import units, values
from .errors import InputError
from .impairment import MAX_PACKETS, NO_IMPAIRMENT, UNIFORM, GilbertElliott, Impairment, Queue, Slot
from .units import DAY, MILLISECOND, spell_duration, spell_percent
from .values import read, read_mapping

BUILT_IN_DISTRIBUTIONS = (UNIFORM, "normal", "pareto", "paretonormal")
TABLE_NAME = re.compile(r"\w[\w.-]{0,63}")
NETEM_EFFECTS = ("delay", "jitter", "loss", "gemodel", "duplicate", "corrupt", "reorder", "slot")
EFFECTS = (*NETEM_EFFECTS, "rate", "drop")

# netem clamps jitter to this without a word, and some kernels overflow on a wider slot.
_INT_MAX = 2**31 - 1
MAX_BURST_BYTES = _INT_MAX
# Zero is no value for these. Under `merged` it brings back the default.
_POSITIVE = ("reorder_gap", "burst", "queue", "limit")


@dataclass(frozen=True)
class Option:
    field: str
    read: Callable[[str, Any], Any]
    spell: Callable[[Any], Any] = lambda value: value
    needs: tuple[str, ...] = ()


def _distribution(value: object) -> str:
    name = values.text(value).removesuffix(".table")
    if name.lower() in BUILT_IN_DISTRIBUTIONS:
        return name.lower()
    if not TABLE_NAME.fullmatch(name):
        raise ValueError(f"is no distribution. Use {', '.join(BUILT_IN_DISTRIBUTIONS)}, or the name of a table.")
    return name


def _queue(value: object) -> Queue | None:
    count = re.fullmatch(r"([0-9.,]+)\s*(?:p|pkts?|packets?)?", values.text(value), re.IGNORECASE)
    queue = Queue(values.integer(0, MAX_PACKETS)(count[1])) if count else Queue(0, units.duration(DAY)(value))
    return queue if queue != Queue() else None


def _gemodel(path: str, value: object) -> GilbertElliott | None:
    if values.is_cleared(value):
        return None
    written = read_mapping(path, value, ("p", "r", "bad_loss", "good_loss"))
    given = {key: read(f"{path}.{key}", item, units.percent) for key, item in written.items()}
    if "p" not in given:
        raise InputError(f"{path}: p is missing. Give the chance of entering the bad state, such as `p: 1%`.")
    model = GilbertElliott(**{"r": round(100 - given["p"], 12), **given})
    return model if model.good_loss or (model.p and model.bad_loss) else None


def _slot(path: str, value: object) -> Slot | None:
    if values.is_cleared(value):
        return None
    given = read_mapping(path, value, ("min_delay", "max_delay", "packets", "bytes"))
    wait = units.duration(_INT_MAX)
    shortest = read(f"{path}.min_delay", given.get("min_delay", 0), wait)
    slot = Slot(
        shortest,
        read(f"{path}.max_delay", given["max_delay"], wait) if "max_delay" in given else shortest,
        read(f"{path}.packets", given.get("packets", 0), values.integer(0, _INT_MAX - 1)),
        read(f"{path}.bytes", given.get("bytes", 0), units.size(_INT_MAX - 1)),
    )
    if slot.max_delay_ns < shortest:
        raise InputError(f"{path}.max_delay: {given['max_delay']!r} is below min_delay. Swap them, or leave it out.")
    if not slot.max_delay_ns and (slot.packets or slot.size_bytes):
        raise InputError(f"{path}: a cap needs a time between slots. Give min_delay, such as `min_delay: 10ms`.")
    return slot if slot.max_delay_ns else None


def _drop(path: str, value: object) -> Any:
    from .drop import read_drop

    return read_drop(path, value)


def _spell_drop(drop: Any) -> dict[str, Any]:
    from .drop import spell_drop

    return spell_drop(drop)


def _spell_queue(queue: Queue) -> int | str:
    return queue.packets or spell_duration(queue.duration_ns)


def _spell_gemodel(model: GilbertElliott) -> dict[str, str]:
    return {key: spell_percent(value) for key, value in vars(model).items()}


def _spell_slot(slot: Slot) -> dict[str, Any]:
    caps = {"packets": slot.packets, "bytes": slot.size_bytes}
    waits = {"min_delay": spell_duration(slot.min_delay_ns), "max_delay": spell_duration(slot.max_delay_ns)}
    return {**waits, **{key: cap for key, cap in caps.items() if cap}}


def _scalar(reader: Callable[[object], Any]) -> Callable[[str, Any], Any]:
    return partial(read, reader=reader)


def _percentage(field: str, *needs: str) -> Option:
    return Option(field, _scalar(units.percent), spell_percent, needs)


OPTIONS = {
    "delay": Option("delay_ns", _scalar(units.duration(DAY, MILLISECOND)), spell_duration),
    "jitter": Option("jitter_ns", _scalar(units.duration(_INT_MAX, MILLISECOND)), spell_duration),
    "distribution": Option("distribution", _scalar(_distribution), needs=("jitter",)),
    "keep_order": Option("keep_order", _scalar(values.flag), needs=("jitter",)),
    "delay_correlation": _percentage("delay_correlation", "jitter"),
    "loss": _percentage("loss"),
    "loss_correlation": _percentage("loss_correlation", "loss"),
    "gemodel": Option("gemodel", _gemodel, _spell_gemodel),
    "duplicate": _percentage("duplicate"),
    "duplicate_correlation": _percentage("duplicate_correlation", "duplicate"),
    "corrupt": _percentage("corrupt"),
    "corrupt_correlation": _percentage("corrupt_correlation", "corrupt"),
    "reorder": _percentage("reorder"),
    "reorder_correlation": _percentage("reorder_correlation", "reorder"),
    "reorder_gap": Option("reorder_gap", _scalar(values.integer(0, 1000)), needs=("reorder",)),
    "rate": Option("rate_bps", _scalar(units.rate), units.spell_rate),
    "burst": Option("burst_bytes", _scalar(units.size(MAX_BURST_BYTES)), needs=("rate",)),
    "queue": Option("queue", _scalar(_queue), _spell_queue, needs=("rate",)),
    "limit": Option("limit", _scalar(values.integer(0, MAX_PACKETS)), needs=NETEM_EFFECTS),
    "seed": Option("seed", _scalar(values.integer(0, 2**64 - 1)), needs=(*NETEM_EFFECTS, "drop")),
    "ecn": Option("ecn", _scalar(values.flag), needs=("loss", "gemodel")),
    "slot": Option("slot", _slot, _spell_slot),
    "drop": Option("drop", _drop, _spell_drop),
}


def _default(name: str) -> Any:
    return getattr(NO_IMPAIRMENT, OPTIONS[name].field)


def read_options(prefix: str, written: Mapping[str, Any], merging: bool) -> dict[str, Any]:
    """The impairment options among `written`, as clean values by option name."""
    given = {name: OPTIONS[name].read(prefix + name, value) for name, value in written.items() if name in OPTIONS}
    for name in _POSITIVE:
        if name in given and not given[name]:
            if not merging:
                raise InputError(f"{prefix}{name}: {written[name]!r} is too small. Give more, or leave it out.")
            given[name] = _default(name)
    if given.get("loss") and given.get("gemodel"):
        raise InputError(f"{prefix}loss and {prefix}gemodel are two models of loss. Give only one.")
    return given


def in_use(impairment: Impairment) -> dict[str, Any]:
    """The clean values, by option name, of the options that are not at their defaults."""
    held, default = vars(impairment), vars(NO_IMPAIRMENT)
    return {name: held[option.field] for name, option in OPTIONS.items() if held[option.field] != default[option.field]}


def combine(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`over` wins, and its model of loss displaces the other one. The modes of `drop` are overlaid one by one."""
    displaced = "gemodel" if over.get("loss") else "loss" if over.get("gemodel") else None
    combined = {**{name: value for name, value in under.items() if name != displaced}, **over}
    if "drop" in under and "drop" in over:
        combined["drop"] = over["drop"].laid_over(under["drop"])
    return combined


def build(prefix: str, given: Mapping[str, Any], stated: Collection[str]) -> Impairment:
    """Equivalent forms become one: an option that only shapes an absent effect goes.

    That is an error where the user `stated` the option for this very rule and never mentioned the effect.
    """
    kept = {}
    for name, value in given.items():
        needs = OPTIONS[name].needs
        if not needs or any(given.get(need) for need in needs):
            kept[OPTIONS[name].field] = value
        elif name in stated and value != _default(name) and not any(need in given for need in needs):
            raise InputError(f"{prefix}{name} does nothing without {' or '.join(needs)}. Add that, or remove {name}.")
    impairment = Impairment(**{**kept, "drop": kept.get("drop") or None})
    if impairment.reorder and not (impairment.delay_ns or impairment.jitter_ns):
        raise InputError(f"{prefix}reorder needs a delay for packets to overtake. Add `delay`, or set `reorder: 0`.")
    certain = [name for name in ("loss", "duplicate", "corrupt", "reorder") if given.get(name) == 100]
    uncorrelated: dict[str, Any] = {f"{name}_correlation": 0.0 for name in certain}
    return replace(impairment, **uncorrelated) if certain else impairment


def spell(impairment: Impairment) -> dict[str, Any]:
    """As the options that would ask for it."""
    return {name: OPTIONS[name].spell(value) for name, value in in_use(impairment).items()}


def words(spelt: object) -> str:
    """Spelt options on one line: `delay 50ms loss 1%`."""
    if isinstance(spelt, Mapping):
        return " ".join(f"{key} {words(value)}" for key, value in spelt.items())
    if isinstance(spelt, list):
        return ",".join(words(item) for item in spelt)
    return str(spelt).lower() if isinstance(spelt, bool) else str(spelt)
