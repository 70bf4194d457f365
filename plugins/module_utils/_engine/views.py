"""An interface at one moment: its kernel objects, and the rules that they carry out."""

from __future__ import annotations

from collections.abc import Iterable

from .._host import clock
from .._model.errors import ChaosError
from .._model.rule import EGRESS, INGRESS, Rule, RuleKey, SshPeer
from .._plan import goals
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


def by_session(ids: Iterable[InterfaceId]) -> dict[Session, list[int]]:
    grouped: dict[Session, list[int]] = {}
    for session, index in ids:
        grouped.setdefault(session, []).append(index)
    return grouped


def _views(session: Session, states: Iterable[State]) -> list[View]:
    now_ns = clock.now_ns()
    return [View(session, state, now_ns) for state in states]


def look(ids: Iterable[InterfaceId]) -> list[View]:
    """Reads interfaces. One that is gone is left out."""
    grouped = by_session(ids).items()
    return [view for session, indexes in grouped for view in _views(session, snapshot.take(session.netlink, indexes))]


def look_at_all(session: Session, refusals: list[ChaosError] | None = None) -> list[View]:
    """Reads every interface. With `refusals`, one that a later release has written goes there and stops no other."""
    views = []
    for state in snapshot.take(session.netlink, [link.index for link in session.interfaces()]):
        try:
            views += _views(session, [state])
        except NewerFormatError as error:
            if refusals is None:
                raise
            refusals.append(error)
    return views


def look_again(views: Iterable[View]) -> list[View]:
    """Reads interfaces after writes to nothing but qdiscs and filters. One that is gone looks clean."""
    devices = {view.id: (view.state.link, view.state.ifb) for view in views}
    found = []
    for session, indexes in by_session(devices).items():
        found += _views(session, snapshot.take_trees(session.netlink, [devices[session, index] for index in indexes]))
    return found
