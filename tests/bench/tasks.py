"""Whole Ansible tasks over SSH, taking turns with ansible.builtin.ping in one run of ansible-playbook."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tests.bench.workloads import add_interfaces, scoped, whole
from tests.lab import pythons
from tests.lab.controller import Controller, Task, play, task
from tests.lab.errors import LabError
from tests.lab.hosts import namespace_host
from tests.support.network import Network

BASELINE = "ping"
_CLEAR = task("clear", {"interface": "link*"})


@dataclass(frozen=True)
class Row:
    """`tasks` gives one round's tasks, of which only the last is timed. That one must report `changes`."""

    tasks: Callable[[int], list[Task]]
    interfaces: int = 1
    changes: bool = True
    bare: bool = False


ROWS = {
    BASELINE: Row(lambda _: [{"ansible.builtin.ping": {}}], changes=False),
    "one": Row(lambda n: [task("impair", whole(n))]),
    "one-new": Row(lambda n: [_CLEAR, task("impair", whole(n))]),
    "hundred": Row(lambda n: [task("impair", whole(n))], interfaces=100),
    "hundred-new": Row(lambda n: [_CLEAR, task("impair", whole(n))], interfaces=100),
    "scoped": Row(lambda n: [task("impair", scoped(n))]),
    "scoped-new": Row(lambda n: [_CLEAR, task("impair", scoped(n))]),
    "expire": Row(lambda n: [task("impair", {**whole(n), "expire": "1h"})]),
    "expire-new": Row(lambda n: [_CLEAR, task("impair", {**whole(n), "expire": "1h"})]),
    "unchanged": Row(lambda _: [task("impair", whole(0))], changes=False),
    "check": Row(lambda n: [task("impair", whole(n), check_mode=True)]),
    "facts": Row(lambda n: [task("impair", whole(n)), task("facts", {})], changes=False),
    "clear": Row(lambda n: [task("impair", whole(n)), _CLEAR]),
    "bare": Row(lambda n: [task("impair", whole(n))], bare=True),
}


def measure(names: Sequence[str], rounds: int) -> dict[str, list[float]]:
    """Return the seconds of each round, for the named rows and the baseline."""
    if not names:
        return {}
    rows = {name: ROWS[name] for name in (BASELINE, *names)}
    plays = []
    for round_number in range(rounds + 1):
        for name, row in rows.items():
            *preparation, timed = row.tasks(round_number)
            # Round 0 opens the connections and fills the caches, and is not counted.
            plays.append(play(name, [*preparation, {**timed, "name": name if round_number else "warm up"}]))
    with (
        Network() as network,
        Controller(network.namespace("controller")) as controller,
        contextlib.ExitStack() as hosts,
    ):
        for number, (name, row) in enumerate(rows.items()):
            hosts.enter_context(_host(network, controller, number, name, row))
        outcomes = [outcome for outcome in controller.run(plays, timeout_s=3000).outcomes if outcome.name in rows]
    for outcome in outcomes:
        if outcome.result["changed"] != rows[outcome.name].changes:
            raise LabError(f"The row {outcome.name} did not do the work that it is meant to time.")
    return {name: [outcome.seconds for outcome in outcomes if outcome.name == name] for name in rows}


def _host(
    network: Network, controller: Controller, number: int, name: str, row: Row
) -> contextlib.AbstractContextManager[None]:
    """Each row has a host of its own, so that one row's interfaces and rules are not in another's dumps."""
    namespace = network.namespace("target")
    controller.namespace.ip(
        f"link add to{number} up type veth peer name eth0 netns {namespace.name}",
        f"address add 10.77.{number}.1/24 dev to{number}",
    )
    namespace.ip("link set lo up", "link set eth0 up", f"address add 10.77.{number}.2/24 dev eth0")
    add_interfaces(namespace, row.interfaces)
    variables = {"ansible_python_interpreter": str(pythons.bare())} if row.bare else {}
    controller.add(name, f"10.77.{number}.2", **variables)
    return namespace_host(controller, namespace)
