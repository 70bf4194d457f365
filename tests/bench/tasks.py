"""Whole Ansible tasks over SSH, taking turns with ansible.builtin.ping in one run of ansible-playbook."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tests.bench import peers
from tests.bench.workloads import Options, add_interfaces, addresses, scoped, single, whole
from tests.lab import pythons
from tests.lab.controller import Controller, Task, play, task
from tests.lab.errors import LabError
from tests.lab.hosts import guest_host, namespace_host
from tests.support.network import CLIENT_IPV4, SERVER_IPV4, Network

BASELINE = "ping"
_CLEAR = task("clear", {"interface": "link*"})


@dataclass(frozen=True)
class Row:
    """One round's timed tasks, the last of which must report `changes`, after the untimed `preparation`."""

    tasks: Callable[[int], list[Task]]
    interfaces: int = 1
    changes: bool = True
    bare: bool = False
    preparation: Sequence[Task] = ()
    most_rounds: int = 1000


def _impair(options: Callable[[int], Options], **more: Any) -> Callable[[int], list[Task]]:
    return lambda number: [task("impair", {**options(number), **more})]


_PING = Row(lambda _: [{"ansible.builtin.ping": {}}], changes=False)
_SET = task("impair", single(0))
_STEPS = [{"at": f"{10 * number}s", "rate": f"{1 + number}mbit"} for number in range(100)]
ROWS = {
    BASELINE: _PING,
    "one": Row(_impair(single)),
    "one-new": Row(_impair(single), preparation=[_CLEAR]),
    "one-of-thousand": Row(_impair(single), interfaces=500),
    "hundred": Row(_impair(whole), interfaces=100),
    "hundred-new": Row(_impair(whole), interfaces=100, preparation=[_CLEAR]),
    "scoped": Row(_impair(scoped)),
    "scoped-new": Row(_impair(scoped), preparation=[_CLEAR]),
    "addresses-new": Row(_impair(addresses), preparation=[_CLEAR]),
    "ingress-new": Row(_impair(single, direction="ingress"), preparation=[_CLEAR]),
    "expire": Row(_impair(single, expire="1h")),
    "expire-new": Row(_impair(single, expire="1h"), preparation=[_CLEAR]),
    "drop-new": Row(_impair(single, drop={"nth": 100, "filter": "udp port 53"}), preparation=[_CLEAR]),
    "scenario-new": Row(lambda _: [task("scenario", {"interface": "link0", "steps": _STEPS})], preparation=[_CLEAR]),
    "unchanged": Row(lambda _: [_SET], changes=False),
    "check": Row(lambda number: [task("impair", single(number), check_mode=True)]),
    "facts": Row(lambda _: [task("facts", {})], changes=False, preparation=[_SET]),
    "clear": Row(lambda _: [_CLEAR], preparation=[_SET]),
    "bare": Row(_impair(single), bare=True),
    "tc-blind": Row(peers.tc_blind),
    "tc-verified": Row(peers.tc_verified),
    "tcconfig": Row(lambda number: peers.tcconfig(number, has_netem=False)),
    "tc-batch": Row(peers.tc_batch, interfaces=100),
    "tc-loop": Row(peers.tc_loop, interfaces=100, most_rounds=2),
}
_GUEST_ROWS = {
    BASELINE: _PING,
    "one": ROWS["one"],
    "tc-verified": ROWS["tc-verified"],
    "tcconfig": Row(lambda number: peers.tcconfig(number, has_netem=True)),
}


def _take_turns(controller: Controller, rows: Mapping[str, Row], rounds: int) -> dict[str, list[float]]:
    """Round 0 opens the connections and fills the caches, and is not counted."""
    turns = [(name, number) for number in range(rounds + 1) for name in rows if number <= rows[name].most_rounds]
    plays = [
        play(name, [*rows[name].preparation, *({**it, "name": f"{name} {number}"} for it in rows[name].tasks(number))])
        for name, number in turns
    ]
    outcomes = controller.run(plays, timeout_s=3000).outcomes
    samples: dict[str, list[float]] = {name: [] for name in rows}
    for name, number in turns[len(rows) :]:
        timed = [outcome for outcome in outcomes if outcome.name == f"{name} {number}"]
        if timed[-1].result["changed"] != rows[name].changes:
            raise LabError(f"The row {name} did not do the work that it is meant to time.")
        samples[name].append(sum(outcome.seconds for outcome in timed))
    return samples


def measure(names: Sequence[str], rounds: int) -> dict[str, list[float]]:
    """Return the seconds of each round, for the named rows and the baseline."""
    if not names:
        return {}
    rows = {name: ROWS[name] for name in (BASELINE, *names)}
    with (
        Network() as network,
        Controller(network.namespace("controller")) as controller,
        contextlib.ExitStack() as hosts,
    ):
        for number, (name, row) in enumerate(rows.items()):
            hosts.enter_context(_host(network, controller, number, name, row))
        return _take_turns(controller, rows, rounds)


def measure_in_guest(rounds: int) -> dict[str, list[float]]:
    """tcconfig really runs only where there is netem. Each turn starts from a clean interface."""
    with Network() as network, Controller(network.namespace("controller")) as controller:
        controller.namespace.ip(
            "link add br0 up address 02:77:00:00:00:01 type bridge", f"address add {CLIENT_IPV4}/24 dev br0"
        )
        with guest_host(controller, "br0", SERVER_IPV4) as guest:
            guest.ip("link add link0 up type veth peer name far-link0")
            reset = {"ansible.builtin.raw": "tc qdisc del dev link0 root; true"}
            rows = {name: replace(row, preparation=[reset]) for name, row in _GUEST_ROWS.items()}
            for name in rows:
                controller.add(name, SERVER_IPV4)
            return _take_turns(controller, rows, rounds)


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
