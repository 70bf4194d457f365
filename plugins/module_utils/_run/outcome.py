"""The common end of impairing and clearing: the write or its rehearsal, and the result."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from .._model.divergence import Divergence
from .._model.errors import ChaosError
from .._model.rule import Place
from .._schedule import home
from . import guards, report, transaction
from .changes import Change
from .report import Json
from .sessions import Session
from .views import Key, View

# From an interface as it is afterwards, to the places that the call named, each with its divergences.
Judge = Callable[[View], Mapping[Place, Sequence[Divergence]]]


@contextlib.contextmanager
def telling_before(views: Iterable[View]) -> Iterator[None]:
    """So that `before` restores in an `always` section, however the task ended."""
    try:
        yield
    except ChaosError as error:
        error.result["before"] = report.restoring(views)
        raise


def _applied(change: Change, after: View, named: Mapping[Place, Sequence[Divergence]]) -> Iterator[Json]:
    """The places that were named or lost their rule, those that hold one first and in the order in which they win."""
    yield from (report.applied(after, place, named[place]) for place in after.held if place in named)
    emptied = {**named, **change.before.held}.keys() - after.held.keys()
    for place in sorted(emptied, key=lambda place: (place.direction, place.layer, place.match)):
        yield report.applied(after, place, named.get(place, ()))


def conclude(changes: Sequence[Change], judge: Judge, check_mode: bool, warnings: Iterable[str]) -> Json:
    guards.check_privilege(changes)
    guards.check_kernel(changes, check_mode)
    after = [change.predicted() for change in changes] if check_mode else transaction.commit(changes)
    applied = [state for pair in zip(changes, after) for state in _applied(*pair, judge(pair[1]))]
    before = [change.before for change in changes]
    return {
        "changed": any(change.is_change for change in changes),
        "applied": [{**state, "predicted": True} for state in applied] if check_mode else applied,
        "divergences": [
            *(divergence for state in applied for divergence in state["divergences"]),
            *(divergence for view in after for divergence in report.foreign_state(view)),
        ],
        "before": report.restoring(before),
        "spared": [peer for view in after for peer in report.spared(view)],
        "diff": report.diff(before, after),
        "warnings": list(dict.fromkeys(warnings)),
    }


def overtake(own: Session, decides: Callable[[Key, Place], bool]) -> None:
    """An unconfirmed change that goes back later must leave alone the places that this call has decided."""
    if home.directory().exists():
        from . import unconfirmed

        # A schedule that cannot be read has no runner either.
        with contextlib.suppress(ChaosError):
            unconfirmed.release(lambda index, place: decides((own, index), place))
