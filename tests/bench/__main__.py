"""The command line of ./dev bench. docs/performance.md explains the rows."""

import argparse
import os
import platform
from collections.abc import Callable, Iterable
from importlib.metadata import version

from tests.bench import appliance, calls, drops, fleets, scale, scenarios, tasks
from tests.bench.figures import print_table
from tests.lab import kernels


def _in_guest(rounds: int) -> None:
    print_table("Task in a guest", tasks.measure_in_guest(min(rounds, 5)), baseline=tasks.BASELINE)


def _fidelity(_rounds: int) -> None:
    if kernels.named(None).run(["python", "-P", "-m", "tests.bench.fidelity"]):
        raise SystemExit(1)


# Each of these prints a table of its own, given the number of rounds.
TABLES: dict[str, Callable[[int], None]] = {
    "guest": _in_guest,
    "growth": scale.print_growth,
    "bystanders": scale.print_bystanders,
    "http": appliance.print_requests,
    "drop": drops.print_costs,
    "steps": scenarios.print_steps,
    "trace": scenarios.print_trace,
    "trace-load": scenarios.print_loading,
    "fleet": fleets.print_steps,
    "planning": fleets.print_planning,
    "fidelity": _fidelity,
}
ROWS = [*tasks.ROWS, *calls.CALL_ROWS, *calls.EXPIRY_ROWS, *TABLES]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description="Time tasks, calls and timers.")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: all of {', '.join(ROWS)}")
    parser.add_argument("--rounds", type=int, default=15, help="samples in each row (default: %(default)s)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"no such row: {', '.join(unknown)}. The rows are {', '.join(ROWS)}.")
    if arguments.rounds < 2:
        parser.error("a spread needs at least 2 rounds")

    def chosen(rows: Iterable[str]) -> list[str]:
        return [name for name in rows if name in (arguments.rows or ROWS)]

    print(
        f"Linux {platform.release()}, {os.cpu_count()} processors, Python {platform.python_version()},",
        f"ansible-core {version('ansible-core')}, pyroute2 {version('pyroute2')}, {arguments.rounds} rounds",
    )
    print_table("Task over SSH", tasks.measure(chosen(tasks.ROWS), arguments.rounds), baseline=tasks.BASELINE)
    print_table("api.impair", calls.measure_calls(chosen(calls.CALL_ROWS), arguments.rounds))
    print_table("Expiry after its deadline", calls.measure_expiry(chosen(calls.EXPIRY_ROWS), arguments.rounds))
    for name in chosen(TABLES):
        TABLES[name](arguments.rounds)


if __name__ == "__main__":
    main()
