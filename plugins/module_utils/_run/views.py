"""An interface at one moment: its kernel objects, and the rules that they carry out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from .._kernel import clock, snapshot
from .._model.rule import Place, Rule
from .._plan import intent
from .._plan.objects import State
from .._plan.reading import HeldRule, read_state
from .sessions import Session

Key = tuple[Session, int]


def _table_name(table_id: int) -> str:
    from .._kernel import table_files

    return table_files.name_of(table_id)


class View:
    """`held` is in the order in which rules win. `now_ns` is when the kernel was read."""

    def __init__(self, session: Session, state: State, now_ns: int) -> None:
        self.session = session
        self.state = state
        self.now_ns = now_ns
        self.readings = read_state(state, _table_name, now_ns)
        self.held: Mapping[Place, HeldRule] = {
            place: held for reading in self.readings.values() for place, held in reading.rules.items()
        }

    @property
    def key(self) -> Key:
        return self.session, self.state.link.index

    @property
    def name(self) -> str:
        return self.state.link.name

    @property
    def altered(self) -> bool:
        return any(reading.altered for reading in self.readings.values())

    @property
    def rules(self) -> dict[Place, Rule]:
        return {place: held.rule for place, held in self.held.items()}

    @property
    def unexpired(self) -> dict[Place, Rule]:
        return intent.unexpired(self.rules, self.now_ns)

    @property
    def resting(self) -> dict[Place, Rule]:
        return intent.resting(self.rules, self.now_ns)


def look(session: Session, indexes: Collection[int]) -> list[View]:
    """An interface that is gone is left out."""
    states = snapshot.take(session.netlink, indexes)
    now_ns = clock.now_ns()
    return [View(session, state, now_ns) for state in states.values()]


def look_again(views: Iterable[View]) -> dict[Key, View]:
    """After writes to nothing but qdiscs and filters. An interface that is gone looks clean."""
    devices = {view.key: (view.state.link, view.state.helper) for view in views}
    found = {}
    for session, indexes in by_session(devices).items():
        states = snapshot.take_trees(session.netlink, [devices[session, index] for index in indexes])
        now_ns = clock.now_ns()
        found.update({(session, index): View(session, state, now_ns) for index, state in states.items()})
    return found


def by_session(keys: Iterable[Key]) -> dict[Session, list[int]]:
    grouped: dict[Session, list[int]] = {}
    for session, index in keys:
        grouped.setdefault(session, []).append(index)
    return grouped


def look_at(keys: Iterable[Key]) -> dict[Key, View]:
    return {view.key: view for session, indexes in by_session(keys).items() for view in look(session, indexes)}
