"""Rates, from two samples of cumulative counters."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from ...plugins.module_utils._model.rule import EGRESS
from ...plugins.module_utils._model.values import Json


class Rates(NamedTuple):
    """The rates and the backlog of the traffic that leaves by one port."""

    bits_per_second: float
    packets_per_second: float
    drops_per_second: float
    backlog_packets: int
    backlog_bytes: int


class Sample(NamedTuple):
    """One reading of the monitor. `ports` is the answer to /v1/ports. With a `trouble`, chaosd gave none."""

    rates: dict[str, Rates]
    ports: dict[str, Any]
    trouble: str = ""


def on_the_way_to(port: str, rules: Iterable[Json]) -> list[Json]:
    """Picks the rules that act on what leaves by a port: its own on egress, and the other port's on ingress."""
    return [rule for rule in rules if (rule["port"] == port) == (rule["direction"] == EGRESS)]


def _by_rule_key(port: str, stats: Json) -> dict[str, Json]:
    rules = on_the_way_to(port, (rule for side in stats.values() for rule in side["rules"]))
    return {json.dumps([rule["port"], rule["layer"], rule.get("match")]): rule for rule in rules}


def _growth(key: str, earlier: Json | None, later: Json) -> int:
    """Tells how much a counter has grown. If any counter has fallen, all of them started again from zero."""
    if not earlier or any(later[name] < earlier[name] for name in ("tx_bytes", "tx_packets", key)):
        return int(later[key])
    return int(later[key] - earlier[key])


def between(port: str, earlier: Json, later: Json) -> Rates | None:
    """Works out a port's rates between two samples. None if they are of two devices, or of two boots."""
    before, after = earlier[port]["link"], later[port]["link"]
    seconds = (after["monotonic_ns"] - before["monotonic_ns"]) / 1e9
    if seconds <= 0 or earlier[port]["interface"] != later[port]["interface"]:
        return None
    old_rules, rules = _by_rule_key(port, earlier), _by_rule_key(port, later)
    return Rates(
        8 * _growth("tx_bytes", before, after) / seconds,
        _growth("tx_packets", before, after) / seconds,
        sum(_growth("dropped", old_rules.get(key), rule) for key, rule in rules.items()) / seconds,
        sum(rule["backlog_packets"] for rule in rules.values()),
        sum(rule["backlog_bytes"] for rule in rules.values()),
    )


def scaled(value: float, unit: str) -> str:
    """Formats a value with three digits and a decimal prefix."""
    rounded = float(f"{value:.3g}")
    power = sum(rounded >= 1000**step for step in range(1, 5))
    return f"{rounded / 1000**power:.3g} {('', 'k', 'M', 'G', 'T')[power]}{unit}"


# What the monitor shows: each row's field of Rates, and its unit.
ROWS = {
    "throughput": ("bits_per_second", "bit/s"),
    "packets": ("packets_per_second", "pkt/s"),
    "drops": ("drops_per_second", "pkt/s"),
    "backlog": ("backlog_packets", "pkt"),
}
