"""The public Python entry of chaos.network. docs/python.md describes it.

Options and results are those of the modules. Every failure is a ChaosError. Calls are safe from several threads.
"""

from __future__ import annotations

import contextlib
from typing import Any

from ._kernel import library
from ._model import request
from ._model.controller import UNKNOWN, Controller
from ._model.errors import (
    ChaosError,
    InputError,
    KernelError,
    MissingLibraryError,
    PartlyAppliedError,
    RefusedError,
    UnsupportedError,
)
from ._schedule import home

__all__ = [
    "ChaosError",
    "Controller",
    "InputError",
    "KernelError",
    "MissingLibraryError",
    "PartlyAppliedError",
    "RefusedError",
    "UnsupportedError",
    "capabilities",
    "change",
    "clear",
    "from_wire",
    "impair",
    "ports",
    "read",
    "read_stats",
    "scenario",
]


def _prepare(check_mode: bool) -> None:
    """Fails on a host that cannot work, and has the work of a killed runner finished."""
    library.load()
    if not check_mode and home.directory().exists():
        from ._schedule import schedule

        # Timers that cannot be kept stop only a call that sets one.
        with contextlib.suppress(ChaosError):
            schedule.revive()


def impair(*, check_mode: bool = False, controller: Controller = UNKNOWN, **options: Any) -> dict[str, Any]:
    """Set rules, as chaos_impair does."""
    from ._run import impairing

    parsed = request.read_impair(options)
    _prepare(check_mode)
    return impairing.impair(parsed, check_mode, controller)


def clear(*, check_mode: bool = False, **options: Any) -> dict[str, Any]:
    """Remove rules, as chaos_clear does."""
    from ._run import clearing

    parsed = request.read_clear(options)
    _prepare(check_mode)
    return clearing.clear(parsed, check_mode)


def scenario(
    *, check_mode: bool = False, controller: Controller = UNKNOWN, trace_name: str | None = None, **options: Any
) -> dict[str, Any]:
    """Start a scenario, as chaos_scenario does. Messages call the trace by `trace_name`, or else by its path."""
    from ._scenario import script, starting

    _prepare(check_mode)
    with script.reading(options, trace_name) as parsed:
        return starting.start(parsed, check_mode, controller)


def change(*, check_mode: bool = False, controller: Controller = UNKNOWN, **options: Any) -> dict[str, Any]:
    """One step of a change that goes back by itself unless it is confirmed, as chaos_change does."""
    from ._fleet import steps

    _prepare(check_mode)
    return steps.take(options, check_mode, controller)


def read(
    interface: Any = None,
    netns: Any = None,
    *,
    stats: bool = False,
    check_mode: bool = False,
    controller: Controller = UNKNOWN,
) -> dict[str, dict[str, Any]]:
    """The facts of each interface, by name."""
    from ._run import facts

    target = request.read_target(interface, netns)
    _prepare(check_mode)
    return facts.read(target, stats, controller)


def read_stats(interface: Any = None, netns: Any = None) -> dict[str, list[dict[str, Any]]]:
    """The cumulative counters of each rule, by the name of its interface."""
    from ._run import facts

    return facts.read_stats(request.read_target(interface, netns))


def ports(netns: Any = None) -> dict[str, dict[str, Any]]:
    """The interface, PCI address and ifindex of `port1` and `port2`. Empty on a host that is no appliance."""
    from ._run import ports as bindings

    return bindings.bound(request.read_target(None, netns).netns)


def capabilities() -> dict[str, Any]:
    """What this host can do, found by trying it on a device that carries no traffic."""
    from ._run import capabilities as probed

    return probed.capabilities()


def from_wire(impairment: Any) -> dict[str, Any]:
    """The options of `impair` that ask for an impairment which is given in the wire form."""
    from ._model import wire_reader

    return wire_reader.from_wire(impairment)
