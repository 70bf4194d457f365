"""The one transaction: lock, read, guard, plan, arm the timers, write, read back, roll back, report.

An operation names its interfaces to `begin`, and gives `commit` the goal of each.
"""

from __future__ import annotations

import contextlib
import errno
import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from .._host import clock, locks
from .._model.controller import UNKNOWN, Controller
from .._model.errors import ChaosError, KernelError, PartlyAppliedError, about
from .._model.rule import INGRESS, Pending
from .._model.values import Json
from .._netlink import links
from .._plan import goals
from .._plan.goals import Goal
from .._runner import schedule
from .._store import handles, timeline
from . import execution, guards, report, rollback, timers
from .preparation import Preparation
from .sessions import Session, Sessions
from .views import Change, InterfaceId, View, by_session, look


class Transaction(Sessions):
    """One call's hold on its interfaces. Check mode takes the same path without the writes.

    `views` are the interfaces as last read, and `changes` those of the last commit. `handlers` are for the runner.
    """

    def __init__(self, handlers: schedule.Handlers, check_mode: bool = False, controller: Controller = UNKNOWN) -> None:
        super().__init__()
        self.check_mode = check_mode
        self.views: list[View] = []
        self.changes: list[Change] = []
        self.warnings: list[str] = []
        self.handlers = handlers
        self._preparation = Preparation(controller)
        self.management_path = self._preparation.management_path

    def lock(self, interfaces: Iterable[InterfaceId], wait: bool = True) -> None:
        """Takes the locks, once in a call. All callers take them in one order, so no two wait for each other."""
        for session, indexes in sorted(by_session(interfaces).items(), key=lambda item: item[0].inode):
            with session.entered():
                locks.take(self, indexes, wait)

    def read(self, interfaces: Iterable[InterfaceId]) -> list[View]:
        self.views = look(interfaces)
        return self.views

    def begin(self, interfaces: Collection[InterfaceId], all_needed: bool = False) -> list[View]:
        """Locks and reads interfaces. From here on an error has `before`, so that an `always` section can restore."""
        self.lock(interfaces)
        self.push(functools.partial(self._tell_before, self.read(interfaces)))
        if all_needed and len(self.views) < len(interfaces):
            raise about("interface", ": one of them was deleted while the task ran. Try again.")
        return self.views

    @staticmethod
    def _tell_before(views: Sequence[View], _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, ChaosError):
            error.result["before"] = report.restoring(views)

    def commit(
        self,
        goal_of: Callable[[View], Goal],
        pending: Pending | None = None,
        timelines: Mapping[int, timeline.Timeline] | None = None,
    ) -> Json:
        """Brings all the interfaces to their goals or none, and returns the result.

        With `pending`, whatever changes goes back at that deadline unless it is confirmed. `timelines` has the steps
        of new scenarios, by token.
        """
        wanted = [self._preparation.prepared(view, goal_of(view)) for view in self.views]
        if pending:
            wanted = self._unconfirmed(wanted, pending)
        self.changes = list(map(Change, self.views, wanted))
        for change in self.changes:
            guards.check_ownership(change, must_go_back=bool(pending))
        guards.check_privilege(self.changes)
        guards.check_kernel([*self.changes, *self._preparation.hard_steps(self.changes)], self.check_mode)
        after: Mapping[InterfaceId, View] = {}
        if not self.check_mode:
            with self._timers({change.before.id: change.goal for change in self.changes}, timelines or {}):
                self.changes = self._preparation.with_windows_from(clock.now_ns(), self.changes)
                after = self._all_or_nothing()
        self.views = [after.get(change.before.id) or change.predicted() for change in self.changes]
        named = list(map(self._preparation.divergences, self.changes, self.views))
        return {**report.result(self.changes, self.views, named, self.check_mode), "warnings": self._warnings()}

    def go_back(self, goal_of: Callable[[View], Goal], with_timers: bool = True) -> list[str]:
        """Ends rules and puts earlier ones back, with no guard and no rollback. Returns why any could not be.

        The runner needs no timers, since it keeps its own job. So a full disk holds up no expiry.
        """
        wanted = {view.id: goal_of(view) for view in self.views}
        with self._timers(wanted, {}) if with_timers else contextlib.nullcontext():
            return rollback.restore(self.views, wanted)

    def remove_orphans(self, session: Session) -> bool:
        """Removes each ifb whose interface was deleted or moved away, and returns whether there was any."""
        listed = links.list_links(session.netlink)
        owners = {None, *(link.index for link in listed)}
        orphans = [link for link in listed if handles.ifb_owner(link) not in owners]
        for link in () if self.check_mode else orphans:
            try:
                session.netlink.write(links.delete_link(link.index))
            except KernelError as error:
                if error.code != errno.ENODEV:
                    raise
        return bool(orphans)

    def _unconfirmed(self, wanted: Sequence[Goal], pending: Pending) -> list[Goal]:
        pairs = list(zip(self.views, wanted))
        counted = pending._replace(size=sum(len(goals.differing(view.unexpired, goal.rules)) for view, goal in pairs))
        return [
            goal._replace(rules=goals.unconfirmed(view.unexpired, goal.rules, counted, view.now_ns))
            for view, goal in pairs
        ]

    def _timers(
        self, wanted: Mapping[InterfaceId, Goal], timelines: Mapping[int, timeline.Timeline]
    ) -> contextlib.AbstractContextManager[None]:
        held = {view.id: list(view.rules.values()) for view in self.views}
        after = {interface: list(goal.rules.values()) for interface, goal in wanted.items()}
        if timelines or any(map(goals.first_deadline_ns, (*held.values(), *after.values()))):
            return timers.armed(self.handlers, held, after, timelines)
        return contextlib.nullcontext()

    def _all_or_nothing(self) -> dict[InterfaceId, View]:
        """Writes the changes. Those that destroy a foreign root go last, once all else is known to have worked."""
        after: dict[InterfaceId, View] = {}
        begun: list[View] = []
        try:
            for last in (False, True):
                group = [change for change in self.changes if change.destroys_foreign == last]
                begun += [change.before for change in group if change.steps]
                after.update(execution.write(group))
        except (ChaosError, KeyboardInterrupt) as error:
            _roll_back(begun, error)
            raise
        return after

    def _warnings(self) -> list[str]:
        behind_others = (
            f"{change.before.name} has other ingress filters, which run first. What they claim is not impaired."
            for change in self.changes
            if change.wanted.ifb and change.before.state.others_on_ingress
            if any(key.direction == INGRESS for key in change.goal.asked)
        )
        return list(dict.fromkeys([*self.warnings, *behind_others]))


def _as_it_was(view: View) -> Goal:
    """Returns the goal that is an interface's present state, in which a scenario has its present step."""
    rules = {key: view.held[key].rule if rule.scenario else rule for key, rule in view.rules.items()}
    return Goal(rules, peers=view.spared, keeps_peers=False)


def _roll_back(begun: Sequence[View], cause: BaseException) -> None:
    try:
        now = look(view.id for view in begun)
        failures = rollback.restore(now, {view.id: _as_it_was(view) for view in begun})
    except ChaosError as error:
        now, failures = [], [str(error)]
    if failures:
        raise PartlyAppliedError(
            f"{cause} Putting the earlier rules back failed too: {failures[0]} See what is left with chaos_facts."
        ) from cause
    were_foreign = {view.id for view in begun if view.state.egress.foreign}
    lost = [view.name for view in now if view.id in were_foreign and not view.state.egress.foreign]
    if lost:
        raise PartlyAppliedError(
            f"{cause} Our rules are as they were, but the foreign root qdisc of {', '.join(lost)} is gone."
        ) from cause
