"""The steps of a change on many hosts, and the controller's planning for very many."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.bench.figures import print_table
from tests.lab.controller import Outcome, play
from tests.lab.errors import LabError
from tests.lab.fleet import Fleet, job, reports

_HOSTS, _SITES = 50, 5
_PLANNED_HOSTS, _PLANNED_SITES = 1000, 30
_STEPS = ("Survey", "Rehearse", "Apply", "Verify", "Confirm")
_PLANNING = ("Read the request", "Store answers", "Plan", "Hand out host plans", "Report")


def _sites(hosts: Sequence[str], count: int) -> dict[str, Sequence[str]]:
    return {f"site{number}": hosts[number::count] for number in range(count)}


def _seconds(outcomes: Sequence[Outcome], names: Sequence[str]) -> dict[str, list[float]]:
    """A task lasts until its last host's result."""
    tasks = [(name, list(group)[-1].seconds) for name, group in itertools.groupby(outcomes, lambda item: item.name)]
    return {name: [seconds for other, seconds in tasks if other == name] for name in names}


def print_steps(rounds: int) -> None:
    rounds = min(rounds, 3)
    hosts = [f"host{number}" for number in range(_HOSTS)]
    with Fleet() as fleet:
        fleet.add(*hosts)
        fleet.groups = _sites(hosts, _SITES)
        tasks: list[dict[str, Any]] = [{"name": "warm up", "ansible.builtin.ping": {}}]
        for number in range(rounds):
            table = [{"between": list(fleet.groups), "rate": f"{10 + number}mbit"}]
            tasks += [{"name": "ping", "ansible.builtin.ping": {}}, job("wan", wan_paths=table)]
        run = fleet.run([play("all", tasks)], timeout_s=3000)
        outcomes, changed = run.outcomes, [len(report["changed_hosts"]) for report in reports(run)]
    if changed != [_HOSTS] * rounds:
        raise LabError("The row fleet did not do the work that it is meant to time.")
    print_table(f"A step on {_HOSTS} hosts", _seconds(outcomes, ("ping", *_STEPS)), baseline="ping")


def print_planning(rounds: int) -> None:
    def step(name: str, module: str, which: str) -> dict[str, Any]:
        return {"name": name, module: {"step": which, "run": "{{ begun.run }}"}}

    tasks = [
        {"name": _PLANNING[0], "chaos.network.chaos_fleet": {"step": "begin", "job": "wan"}, "register": "begun"},
        step(_PLANNING[1], "stand_in", "survey"),
        step(_PLANNING[2], "chaos.network.chaos_fleet", "plan"),
        step(_PLANNING[3], "stand_in", "rehearse"),
        step(_PLANNING[4], "chaos.network.chaos_fleet", "report"),
    ]
    hosts = [f"host{number}" for number in range(_PLANNED_HOSTS)]
    with Fleet() as fleet:
        fleet.controller.environment["ANSIBLE_ACTION_PLUGINS"] = str(Path(__file__).parent / "actions")
        for number, host in enumerate(hosts):
            fleet.controller.add(host, f"10.2.{number // 100}.{number % 100 + 1}")
        fleet.groups = _sites(hosts, _PLANNED_SITES)
        pairs = enumerate(itertools.combinations(fleet.groups, 2), 10)
        fleet.variables["chaos_wan_paths"] = [{"between": pair, "rtt": f"{ms}ms", "loss": "0.1%"} for ms, pair in pairs]
        runs = [fleet.run([play("all", tasks, run_once=True)], "--check").outcomes for _round in range(min(rounds, 5))]
    if any(run[3].result["rules"] != _PLANNED_HOSTS * (_PLANNED_SITES - 1) for run in runs):
        raise LabError("The row planning did not do the work that it is meant to time.")
    seconds = _seconds([outcome for run in runs for outcome in run], _PLANNING)
    totals = [sum(outcome.seconds for outcome in run) for run in runs]
    print_table(f"Planning for {_PLANNED_HOSTS} hosts", {**seconds, "in all": totals})
