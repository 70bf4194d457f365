"""What a job is given, and what it decides. Jobs do no I/O: they turn variables and surveys into host plans."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._model.errors import InputError
from ...module_utils._model.values import Json

_MOST_NAMED = 10


@dataclass(frozen=True)
class InventoryContext:
    """The user's variables and inventory.

    `variable` gives one by its name without `chaos_`, or None, and `tables` every distinct value that hosts have for
    it. `playing` are the hosts that take the steps together, and `typed` the names of the extra variables.
    """

    variable: Callable[[str], Any]
    tables: Callable[[str], list[Any]]
    groups: Mapping[str, Sequence[str]]
    matching: Callable[[str], list[str]]
    playing: Collection[str]
    typed: Collection[str] = ()


@dataclass(frozen=True)
class Surveys:
    """What hosts answered, as chaos_change's step `survey` has it, and why the others did not.

    `routed` are the addresses of the controller's SSH connections that go through a router.
    """

    answers: Mapping[str, Json]
    errors: Mapping[str, str] = field(default_factory=dict)
    routed: Callable[[], Collection[str]] = tuple

    def error(self, host: str) -> str:
        return f"{host}: {self.errors.get(host, 'It is not in this play. Check `hosts`, `serial` and `--limit`.')}"


@dataclass
class FleetPlan:
    """What a job decided. A host plan has any of `change` (for chaos_change), `clear` (for chaos_clear), `routes`."""

    host_plans: dict[str, Json] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    data: Json = field(default_factory=dict)


class FleetJob:
    """One request to many hosts. `queries` has each host's survey options. A silent `bystander` is no failure."""

    all_or_nothing = False

    def __init__(self) -> None:
        self.queries: dict[str, Json] = {}
        self.bystanders: set[str] = set()
        self.warnings: list[str] = []

    def plan(self, surveys: Surveys) -> FleetPlan:
        raise NotImplementedError


def some(names: Iterable[str], separator: str = ", ") -> str:
    listed = list(names)
    more = [f"and {len(listed) - _MOST_NAMED} more"] if len(listed) > _MOST_NAMED else []
    return separator.join([*listed[:_MOST_NAMED], *more])


def require_playing(context: InventoryContext, hosts: Iterable[str]) -> None:
    missing = [host for host in hosts if host not in context.playing]
    if missing:
        raise InputError(
            f"The change needs {some(missing)}, which this play leaves out or has lost. "
            "Run it on all its hosts at once: check `hosts`, `serial` and `--limit`.",
            None,
        )
