"""An interface as it is, with its kernel objects and the rules that they carry out, and as it is to become."""

from __future__ import annotations

from collections.abc import Iterable

from .._host import clock
from .._model.errors import ChaosError
from .._model.rule import EGRESS, INGRESS, Rule, RuleKey, SshPeer
from .._plan import goals
from .._plan.goals import Goal
from .._plan.layout import arrange
from .._plan.planner import plan
from .._plan.readback import read_state
from .._store import record
from .._store.versions import NewerFormatError
from .._tc.objects import State
from . import snapshot
from .sessions import Session

# An interface among those of all namespaces: its session and its ifindex.
InterfaceId = tuple[Session, int]


class View:
    """An interface as it was read at `now_ns`.

    `rules` are as they were recorded. `held` has those that are in force, as packets get them, in the order in which
    they win.
    """

    def __init__(self, session: Session, state: State, now_ns: int) -> None:
        self.session = session
        self.state = state
        self.now_ns = now_ns
        self.id: InterfaceId = session, state.link.index
        self.name = state.link.name
        trees = ((EGRESS, state.egress), (INGRESS, state.ingress))
        self.readings = read_state(state, {way: record.read(tree, way, state.link, now_ns) for way, tree in trees})
        egress, ingress = self.readings.values()
        self.rules = {**egress.rules, **ingress.rules}
        self.held = {**egress.held, **ingress.held}
        self.altered = egress.altered or ingress.altered

    @property
    def spared(self) -> tuple[SshPeer, ...]:
        return tuple(sorted({peer for reading in self.readings.values() for peer in reading.spared}))

    @property
    def unexpired(self) -> dict[RuleKey, Rule]:
        return goals.unexpired(self.rules, self.now_ns)

    @property
    def in_force(self) -> dict[RuleKey, Rule]:
        """The recorded rules, with the impairments that packets get from them."""
        return {key: self.held[key].rule if key in self.held else rule for key, rule in self.rules.items()}


class Change:
    """An interface, its goal, and the steps between the two."""

    def __init__(self, before: View, goal: Goal) -> None:
        self.before = before
        self.goal = goal
        self.wanted = arrange(goal, before.state, before.readings)
        self.steps = plan(before.state, self.wanted)

    @property
    def destroys_foreign(self) -> bool:
        return bool(self.before.state.egress.foreign and not self.wanted.egress.foreign)

    def is_change(self, after: View) -> bool:
        """Whether users see a change. Restarting a countdown or migrating a format takes writes, and is none."""
        before = self.before
        return bool(self.steps) and (
            before.altered
            or self.destroys_foreign
            or goals.outward(before.rules) != goals.outward(after.rules)
            or bool(after.held and before.spared != after.spared)
        )

    def predicted(self) -> View:
        return View(self.before.session, self.wanted, self.before.now_ns) if self.steps else self.before


def by_session(ids: Iterable[InterfaceId]) -> dict[Session, list[int]]:
    grouped: dict[Session, list[int]] = {}
    for session, index in ids:
        grouped.setdefault(session, []).append(index)
    return grouped


def look(ids: Iterable[InterfaceId], refusals: list[ChaosError] | None = None) -> list[View]:
    """Reads the interfaces that exist. With `refusals`, one that a later release has written stops no other."""
    views = []
    for session, indexes in by_session(ids).items():
        states, now_ns = snapshot.take(session.netlink, indexes), clock.now_ns()
        for state in states:
            try:
                views.append(View(session, state, now_ns))
            except NewerFormatError as error:
                if refusals is None:
                    raise
                refusals.append(error)
    return views


def look_at_all(session: Session, refusals: list[ChaosError] | None = None) -> list[View]:
    return look(((session, link.index) for link in session.interfaces()), refusals)
