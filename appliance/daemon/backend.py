"""api.py, kept to the two ports, with results as they go over HTTP."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...plugins.module_utils import api
from ...plugins.module_utils._appliance.requests import on_ports
from ...plugins.module_utils._engine.report import clocks
from ...plugins.module_utils._model.ports import PORTS, check_order
from ...plugins.module_utils._model.request import CLEAR_KEYS, IMPAIR_KEYS
from ...plugins.module_utils._model.values import Json, present, read_mapping

# Writers to a port take turns. With this many to each, a stuck port cannot use up the server's threads.
MOST_WRITERS = 32
# The columns of /proc/net/dev.
LINK_COUNTERS = {"rx_bytes": 0, "rx_packets": 1, "rx_dropped": 3, "tx_bytes": 8, "tx_packets": 9, "tx_dropped": 11}


class BusyError(api.ChaosError):
    """Too many requests wait for one port."""


def _bindings() -> dict[str, Json]:
    bound = api.ports()
    for port in PORTS:
        if port not in bound:
            raise api.RefusedError(f"{port} is not bound. See `systemctl status chaos-bridge`, or run chaos_bridge.")
    check_order(bound)
    return bound


def _without_empty(keys: Iterable[str], found: Json) -> Json:
    return {key: value for key, value in found.items() if value or key not in keys}


def _states(states: Iterable[Json], port_of: Mapping[str, str]) -> list[Json]:
    return [{"port": port_of[state["interface"]], **_without_empty(["divergences"], state)} for state in states]


def _rules(rules: Iterable[Json], port_of: Mapping[str, str]) -> list[Json]:
    """As a request would name them."""
    return [{**rule, "interface": port_of[rule["interface"]]} for rule in rules]


def _port_of(bindings: Mapping[str, Json]) -> dict[str, str]:
    return {binding["interface"]: port for port, binding in bindings.items()}


def _named_ports(options: Mapping[str, Any]) -> set[str]:
    rules = options["rules"] if isinstance(options.get("rules"), list) else []
    return {port for rule in (options, *rules) if isinstance(rule, dict) for port in rule.get("interface") or ()}


def _link_counters() -> dict[str, dict[str, int]]:
    lines = Path("/proc/thread-self/net/dev").read_text(encoding="utf-8", errors="surrogateescape").splitlines()[2:]
    rows = {name.strip(): cells.split() for name, _colon, cells in (line.rpartition(":") for line in lines)}
    return {name: {key: int(row[column]) for key, column in LINK_COUNTERS.items()} for name, row in rows.items()}


class Backend:
    def __init__(self, profiles: Mapping[str, Any]) -> None:
        self._profiles = profiles
        self._turns = {port: threading.Semaphore(MOST_WRITERS) for port in PORTS}

    @contextlib.contextmanager
    def _queueing(self, ports: Iterable[str]) -> Iterator[None]:
        with contextlib.ExitStack() as taken:
            for port in ports:
                if not self._turns[port].acquire(blocking=False):
                    raise BusyError(f"{MOST_WRITERS} requests already wait for {port}. Try again.")
                taken.callback(self._turns[port].release)
            yield

    def _change(self, call: Callable[..., Json], options: Mapping[str, Any], check: bool) -> Json:
        with self._queueing(_named_ports(options)):
            port_of = _port_of(_bindings())
            result = call(check_mode=check, **options)
        outcome = {
            "changed": result["changed"],
            "applied": _states(result["applied"], port_of),
            "before": _rules(result["before"], port_of),
            "divergences": result["divergences"],
            "warnings": result["warnings"],
        }
        return _without_empty(["divergences", "warnings"], outcome)

    def impair(self, options: object, check: bool = False) -> Json:
        return self._change(api.impair, on_ports(read_mapping("", options, IMPAIR_KEYS, "body"), self._profiles), check)

    def clear(self, options: object, check: bool = False) -> Json:
        given = present("", options, CLEAR_KEYS, "body")
        return self._change(api.clear, on_ports({"interface": PORTS, **given}), check)

    def read(self, ports: Sequence[str] = PORTS) -> dict[str, Json]:
        bindings = _bindings()
        port_of = _port_of(bindings)
        return {
            port_of[name]: _without_empty(
                ["divergences", "scenarios"],
                {
                    **bindings[port_of[name]],
                    "status": facts["status"],
                    "applied": _states(facts["applied"], port_of),
                    "rules": _rules(facts["rules"], port_of),
                    "divergences": facts["divergences"],
                    "scenarios": facts["scenarios"],
                },
            )
            for name, facts in api.read(list(ports)).items()
        }

    def stats(self, ports: Sequence[str] = PORTS) -> dict[str, Json]:
        port_of = _port_of(_bindings())
        rules, links, now = api.read_stats(list(ports)), _link_counters(), clocks()
        return {
            port_of[name]: {"interface": name, "link": {**links[name], **now}, "rules": _states(listed, port_of)}
            for name, listed in rules.items()
        }
