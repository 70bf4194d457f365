"""The public Python entry of chaos.network. docs/python.md describes it.

Options and results are those of the modules. Every failure is a ChaosError. Calls are safe from several threads.
"""

from __future__ import annotations

import contextlib
from typing import Any

from ._engine.transaction import Transaction
from ._model import change as change_options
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
from ._model.wire import from_wire
from ._ops import capabilities as capabilities_op
from ._ops import clear as clear_op
from ._ops import facts, handlers, pending, survey
from ._ops import impair as impair_op
from ._ops import ports as ports_op
from ._ops import scenario as scenario_op
from ._runner import schedule
from ._scenario import script
from ._store import directories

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


def _handlers() -> Any:
    """Loads the handlers, which a task needs only if it starts a runner."""
    return handlers.handlers()


def _transaction(check_mode: bool, controller: Controller = UNKNOWN) -> Transaction:
    """Fails on a host that cannot work, and first has the work of a killed runner finished."""
    transaction = Transaction(_handlers, check_mode, controller)
    if not check_mode and directories.schedule().exists():
        # Timers that cannot be kept stop only a call that sets one.
        with contextlib.suppress(ChaosError):
            schedule.revive(_handlers)
    return transaction


def impair(*, check_mode: bool = False, controller: Controller = UNKNOWN, **options: Any) -> dict[str, Any]:
    """Set rules, as chaos_impair does."""
    parsed = request.read_impair(options)
    with _transaction(check_mode, controller) as transaction:
        return impair_op.impair(transaction, parsed)


def clear(*, check_mode: bool = False, controller: Controller = UNKNOWN, **options: Any) -> dict[str, Any]:
    """Remove rules, as chaos_clear does."""
    parsed = request.read_clear(options)
    with _transaction(check_mode, controller) as transaction:
        return clear_op.clear(transaction, parsed)


def scenario(
    *, check_mode: bool = False, controller: Controller = UNKNOWN, trace_name: str | None = None, **options: Any
) -> dict[str, Any]:
    """Start a scenario, as chaos_scenario does. Messages call the trace by `trace_name`, or else by its path."""
    with _transaction(check_mode, controller) as transaction, script.reading(options, trace_name) as parsed:
        return scenario_op.start(transaction, parsed)


def change(*, check_mode: bool = False, controller: Controller = UNKNOWN, **options: Any) -> dict[str, Any]:
    """One step of a change that goes back by itself unless it is confirmed, as chaos_change does."""
    step, given = change_options.read_step(options)
    with _transaction(check_mode, controller) as transaction:
        return (survey.survey if step == change_options.SURVEY else pending.STEPS[step])(transaction, given)


def read(
    interface: Any = None,
    netns: Any = None,
    *,
    stats: bool = False,
    check_mode: bool = False,
    controller: Controller = UNKNOWN,
) -> dict[str, dict[str, Any]]:
    """The facts of each interface, by name."""
    target = request.read_target(interface, netns)
    with _transaction(check_mode, controller) as transaction:
        return facts.read(transaction, target, stats)


def read_stats(interface: Any = None, netns: Any = None) -> dict[str, list[dict[str, Any]]]:
    """The cumulative counters of each rule, by the name of its interface."""
    target = request.read_target(interface, netns)
    with _transaction(check_mode=True) as transaction:
        return facts.read_stats(transaction, target)


def ports(netns: Any = None) -> dict[str, dict[str, Any]]:
    """The interface, PCI address and ifindex of `port1` and `port2`. Empty on a host that is no appliance."""
    return ports_op.bound(request.read_target(None, netns).netns)


def capabilities() -> dict[str, Any]:
    """What this host can do, found by trying it on a device that carries no traffic."""
    return capabilities_op.capabilities()
