"""The impairment options, one row each. Parsing, conflicts, the wire form, flags and OpenAPI all come from the rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from . import drop, units, values
from .errors import InputError, about
from .impairment import DISTRIBUTIONS, MAX_PACKETS, NO_IMPAIRMENT, GilbertElliott, Impairment, LossStates, Queue, Slot
from .rows import FLAG, PERCENT, Group, Option, Scalar, count, duration, wire
from .units import DAY, MILLISECOND, format_duration

TABLE_NAME = re.compile(r"\w[\w.-]{0,63}")
# netem clamps jitter to this without a word, and some kernels overflow on a wider slot.
_INT_MAX = 2**31 - 1
MAX_BURST_BYTES = _INT_MAX

# Tags. An effect does something by itself, with or without netem. A rule has at most one model of loss. Zero is no
# value for a positive option: under `merged` it brings back the default.
_EFFECT, _NETEM, _LOSS_MODEL, _POSITIVE = "an effect", "a netem effect", "a model of loss", "positive"


def _distribution(value: object) -> str:
    name = values.text(value).removesuffix(".table")
    if name.lower() in DISTRIBUTIONS:
        return name.lower()
    if not TABLE_NAME.fullmatch(name):
        raise ValueError(f"is no distribution. Use {', '.join(DISTRIBUTIONS)}, or the name of a table.")
    return name


def _queue(value: object) -> Queue | None:
    number = re.fullmatch(r"([0-9.,]+)\s*(?:p|pkts?|packets?)?", values.text(value), re.IGNORECASE)
    queue = Queue(values.integer(0, MAX_PACKETS)(number[1])) if number else Queue(0, units.duration(DAY)(value))
    return queue if queue != Queue() else None


def _gemodel(_path: str, given: dict[str, Any]) -> GilbertElliott | None:
    model = GilbertElliott(**{"r": round(100 - given["p"], 12), **given})
    return model if model.good_loss or (model.p and model.bad_loss) else None


def _loss_states(path: str, given: dict[str, Any]) -> LossStates | None:
    states = LossStates(**{"p31": round(100 - max(given["p13"], given.get("p32", 0)), 12), **given})
    for first, second in (("p13", "p14"), ("p31", "p32")):
        room = round(100 - getattr(states, first), 12)
        if getattr(states, second) > room:
            problem = f"and {first} leave one state, so they add up to at most 100%. Give {room:g}% or less."
            raise values.invalid(f"{path}.{second}", units.format_percent(getattr(states, second)), problem)
    return states if states.p13 or states.p14 else None


def _slot(path: str, given: dict[str, Any]) -> Slot | None:
    shortest = given.get("min_delay_ns", 0)
    slot = Slot(**{"min_delay_ns": shortest, "max_delay_ns": shortest, **given})
    if slot.max_delay_ns < shortest:
        longest = format_duration(slot.max_delay_ns)
        raise values.invalid(f"{path}.max_delay", longest, "is below min_delay. Swap them, or leave it out.")
    if not slot.max_delay_ns and (slot.packets or slot.size_bytes):
        message = f"{path}: a cap needs a time between slots. Give min_delay, such as `min_delay: 10ms`."
        raise InputError(message, f"{path}.min_delay")
    return slot if slot.max_delay_ns else None


def _loss_model(field: str, variant: str, names: str, build: Callable[..., Any], summary: str) -> Option:
    """Makes the row of a model of loss that is a group of percentages. The first must be given."""
    first, rows = names.split()[0], {}
    for name in names.split():
        fields = wire(f"loss.{name}_percent", variant, required=name == first)
        rows[name] = Option(name, PERCENT, fields, example="1%" if name == first else "", shows_zero=True)
    return Option(field, Group(rows, build), help=summary, tags=(_NETEM, _LOSS_MODEL))


def _correlated(name: str, summary: str, *variants: str, tags: tuple[str, ...] = ()) -> dict[str, Option]:
    """Makes the rows of a percentage of packets, and of its correlation."""
    correlation, bursts = f"{name}_correlation", "in percent: it comes in bursts, at the same long-run rate"
    fields = wire(f"{name}.correlation_percent", *variants, sparse=True)
    return {
        name: Option(name, PERCENT, wire(f"{name}.percent", *variants, required=True), summary, (_NETEM, *tags)),
        correlation: Option(correlation, PERCENT, fields, bursts, needs=(name,)),
    }


_SLOT = {
    "min_delay": Option("min_delay_ns", duration(_INT_MAX), wire("slot.min_delay_ns", required=True), shows_zero=True),
    "max_delay": Option("max_delay_ns", duration(_INT_MAX), wire("slot.max_delay_ns")),
    "packets": Option("packets", count(_INT_MAX - 1), wire("slot.packets", sparse=True)),
    "bytes": Option("size_bytes", Scalar(units.size(_INT_MAX - 1)), wire("slot.bytes", sparse=True)),
}
OPTIONS = {
    "delay": Option(
        "delay_ns",
        duration(DAY, MILLISECOND),
        wire("latency.delay_ns", "constant", "stochastic", required=True),
        "a time such as 50ms",
        tags=(_NETEM,),
    ),
    "jitter": Option(
        "jitter_ns",
        duration(_INT_MAX, MILLISECOND),
        wire("latency.jitter_ns", "stochastic", required=True),
        "how much the delay varies",
        tags=(_NETEM,),
    ),
    "distribution": Option(
        "distribution",
        Scalar(_distribution),
        wire("latency.distribution", "stochastic", json_type="string"),
        f"of the jitter: {', '.join(DISTRIBUTIONS)} or an installed table",
        needs=("jitter",),
    ),
    "keep_order": Option(
        "keep_order",
        FLAG,
        wire("latency.keep_order", "stochastic", json_type="boolean"),
        "whether packets stay in order under jitter, as they do by default",
        needs=("jitter",),
    ),
    "delay_correlation": Option(
        "delay_correlation", PERCENT, help="in percent; netem cannot do it, and a divergence says so", needs=("jitter",)
    ),
    **_correlated("loss", "the percentage to lose, such as 0.5%", "random", tags=(_LOSS_MODEL,)),
    "gemodel": _loss_model("gemodel", "gilbert-elliott", "p r bad_loss good_loss", _gemodel, "Gilbert-Elliott loss"),
    "loss_states": _loss_model("loss_states", "four-state", "p13 p31 p32 p23 p14", _loss_states, "four-state loss"),
    **_correlated("duplicate", "the percentage to send twice"),
    **_correlated("corrupt", "the percentage in which to flip a bit"),
    **_correlated("reorder", "the percentage that skips the delay"),
    "reorder_gap": Option(
        "reorder_gap", count(1000), wire("reorder.gap"), "reorder at most one in this many", (_POSITIVE,), ("reorder",)
    ),
    "rate": Option(
        "rate_bps",
        Scalar(units.rate, units.format_rate),
        wire("rate.bits_per_second", unit="bit", required=True),
        "a limit such as 10mbit",
        tags=(_EFFECT,),
    ),
    "burst": Option(
        "burst_bytes",
        Scalar(units.size(MAX_BURST_BYTES)),
        wire("rate.burst_bytes", sparse=True),
        "the bytes that may leave at once, such as 32kB",
        tags=(_POSITIVE,),
        needs=("rate",),
    ),
    "queue": Option(
        "queue",
        Scalar(_queue, lambda queue: queue.packets or format_duration(queue.duration_ns)),
        # The duration comes last and so wins: beside it, the size only reports what it came to.
        wire("queue.size", "packets", attribute="packets", required=True)
        + wire("queue.size", "time", attribute="packets")
        + wire("queue.duration_ns", "time", attribute="duration_ns", required=True),
        "how much may wait for the rate: packets (100) or time (50ms)",
        tags=(_POSITIVE,),
        needs=("rate",),
    ),
    "limit": Option(
        "limit",
        count(MAX_PACKETS),
        wire("limit.packets", required=True),
        "the most packets in flight",
        tags=(_POSITIVE,),
        needs=(_NETEM,),
    ),
    "seed": Option(
        "seed", count(2**64 - 1), wire("seed", sparse=True), "makes random losses repeat", needs=(_NETEM, "drop")
    ),
    "ecn": Option(
        "ecn",
        FLAG,
        wire("ecn", json_type="boolean", sparse=True),
        "mark ECN-capable packets instead of losing them",
        needs=(_LOSS_MODEL,),
    ),
    "slot": Option("slot", Group(_SLOT, _slot), help="deliver in batches", tags=(_NETEM,)),
    "drop": Option("drop", drop.GROUP, help="exact drops", tags=(_EFFECT,)),
}


def _named(*words: str) -> tuple[str, ...]:
    """Returns the options that have these names or tags."""
    return tuple(name for word in words for name, row in OPTIONS.items() if word == name or word in row.tags)


NETEM_EFFECTS, EFFECTS, LOSS_MODELS = _named(_NETEM), _named(_NETEM, _EFFECT), _named(_LOSS_MODEL)
GROUPS = {name: row.value for name, row in OPTIONS.items() if isinstance(row.value, Group)}
_NEEDS = {name: _named(*row.needs) for name, row in OPTIONS.items()}
_DEFAULTS = {name: getattr(NO_IMPAIRMENT, row.field) for name, row in OPTIONS.items()}


def leaves(rows: Mapping[str, Option] = OPTIONS, prefix: str = "") -> Iterator[tuple[str, Option]]:
    """Yields each option that is not a group, with its path, such as `drop.window.start`."""
    for name, row in rows.items():
        yield from (
            leaves(row.value.rows, f"{prefix}{name}.") if isinstance(row.value, Group) else [(prefix + name, row)]
        )


def read_options(prefix: str, written: Mapping[str, Any], merging: bool) -> dict[str, Any]:
    """Reads the impairment options among `written` into clean values, by option name."""
    given = {name: OPTIONS[name].read(prefix + name, value) for name, value in written.items() if name in OPTIONS}
    for name, value in given.items():
        if not value and _POSITIVE in OPTIONS[name].tags:
            if not merging:
                raise values.invalid(prefix + name, written[name], "is too small. Give more, or leave it out.")
            given[name] = _DEFAULTS[name]
    models = [name for name in LOSS_MODELS if given.get(name)]
    if len(models) > 1:
        first, second = (prefix + name for name in models[:2])
        raise InputError(f"{first} and {second} are two models of loss. Give only one.", second, written[models[1]])
    return given


def in_use(impairment: Impairment) -> dict[str, Any]:
    """Returns the clean values, by option name, of the options that are not at their defaults."""
    held = vars(impairment)
    return {name: held[row.field] for name, row in OPTIONS.items() if held[row.field] != _DEFAULTS[name]}


def combine(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Lays clean values over others. A model of loss displaces the rest, and `drop` is overlaid mode by mode."""
    displaced = LOSS_MODELS if any(map(over.get, LOSS_MODELS)) else ()
    combined = {**{name: value for name, value in under.items() if name not in displaced}, **over}
    if "drop" in under and "drop" in over:
        combined["drop"] = over["drop"].laid_over(under["drop"])
    return combined


def build(prefix: str, given: Mapping[str, Any], stated: Collection[str]) -> Impairment:
    """Makes the one impairment of all equivalent forms: an option that only shapes an absent effect goes.

    That is an error where the user `stated` the option for this very rule and never mentioned the effect.
    """
    kept = {}
    for name, value in given.items():
        needs = _NEEDS[name]
        if not needs or any(given.get(need) for need in needs):
            kept[OPTIONS[name].field] = value
        elif name in stated and value != _DEFAULTS[name] and not any(need in given for need in needs):
            problem = f" does nothing without {' or '.join(needs)}. Add that, or remove {name}."
            raise about(prefix + name, problem, OPTIONS[name].format(value))
    impairment = Impairment(**{**kept, "drop": kept.get("drop") or None})
    if impairment.reorder and not (impairment.delay_ns or impairment.jitter_ns):
        problem = " needs a delay for packets to overtake. Add `delay`, or set `reorder: 0`."
        raise about(f"{prefix}reorder", problem, impairment.reorder)
    certain = [name for name in ("loss", "duplicate", "corrupt", "reorder") if given.get(name) == 100]
    uncorrelated: dict[str, Any] = {f"{name}_correlation": 0.0 for name in certain}
    return replace(impairment, **uncorrelated) if certain else impairment


def formatted(impairment: Impairment) -> dict[str, Any]:
    """Writes an impairment as the options that would ask for it."""
    return {name: OPTIONS[name].format(value) for name, value in in_use(impairment).items()}


def parsed(written: object) -> Impairment:
    """Reads back what `formatted` wrote."""
    return build("", read_options("", values.read_mapping("options", written, OPTIONS), merging=False), stated=())


def words(written: object) -> str:
    """Puts formatted options on one line: `delay 50ms loss 1%`."""
    if isinstance(written, Mapping):
        return " ".join(f"{key} {words(value)}" for key, value in written.items())
    if isinstance(written, list):
        return ",".join(words(item) for item in written)
    return str(written).lower() if isinstance(written, bool) else str(written)
