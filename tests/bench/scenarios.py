"""How punctual steps are, how faithfully a trace is replayed, and what it costs to load one.

Run as a program, it takes the figures that need netem and plug.
"""

import argparse
import json
import resource
import select
import socket
import statistics
import struct
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._netlink import messages, tc
from ansible_collections.chaos.network.plugins.module_utils._scenario import script
from ansible_collections.chaos.network.plugins.module_utils._tc import htb
from tests.lab import kernels
from tests.lab.errors import LabError
from tests.support import processes, scenarios, traffic
from tests.support.network import Network

SECONDS = 30
IN_GUEST = ["python", "-P", "-m", "tests.bench.scenarios"]

_STEPS_PER_SECOND, _PACKETS_PER_SECOND = 100, 1000
# Each step has a rate of its own, by which the kernel's notice of it is known.
_FIRST_RATE_BYTES = 12_500_000
_RTMGRP_TC = 8


def _noticed(notices: socket.socket, until_ns: int) -> dict[int, int]:
    """When each step's class was heard of. The class is the last thing that a step writes."""
    heard: dict[int, int] = {}
    while (left_ns := until_ns - time.time_ns()) > 0 and select.select([notices], [], [], left_ns / 1e9)[0]:
        at_ns, data = time.time_ns(), notices.recv(65536)
        if struct.unpack_from("=4xH", data)[0] == tc.NEW_CLASS:
            rate = htb.decode_class(messages.Reply(tc.MESSAGE, data[messages.HEADER.size :]).get("TCA_OPTIONS"))[0]
            heard.setdefault(rate - _FIRST_RATE_BYTES, at_ns)
    return heard


def _print_lateness(what: str, with_delay: bool) -> None:
    count, step_ns = SECONDS * _STEPS_PER_SECOND, 10**9 // _STEPS_PER_SECOND
    steps = [
        {"at": f"{step * step_ns}ns", "rate": f"{_FIRST_RATE_BYTES + step}B/s", "delay": with_delay * (20 + step % 9)}
        for step in range(count)
    ]
    with Network() as network:
        link = network.direct()
        with link.client.entered(), traffic.Flow(link) as flow:
            notices = flow.enter_context(socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE))
            started_ns = scenarios.start_ns(api.scenario(interface="eth0", steps=steps, duration="1m"))
            notices.bind((0, _RTMGRP_TC))
            with flow.streaming(_PACKETS_PER_SECOND):
                heard = _noticed(notices, started_ns + (count + _STEPS_PER_SECOND) * step_ns)
            report, own_worst_ns = flow.report(), scenarios.state()["worst_lateness_ns"]
            api.clear()
    # A step that was skipped is as late as the next one that was written.
    late_ms, landed_ns = [], time.time_ns()
    for step in range(count - 1, 0, -1):
        landed_ns = heard.get(step, landed_ns)
        late_ms.append((landed_ns - started_ns - step * step_ns) / 1e6)
    percentiles = statistics.quantiles(late_ms, n=100, method="inclusive")
    punctual = sum(late <= 5 for late in late_ms) / len(late_ms)
    print(
        f"{what}: {punctual:.2%} within 5 ms; median {percentiles[49]:.2f} ms,",
        f"99th percentile {percentiles[98]:.2f} ms, worst {max(late_ms):.1f} ms (facts: {own_worst_ns / 1e6:.1f} ms);",
        f"{len(report.lost)} of {report.sent} packets lost, {len(report.overtaken)} reordered",
    )


def _replayed() -> dict[str, list[int]]:
    """The times of the trace's packets and of those that arrived."""
    times_ms = scenarios.cellular(SECONDS)
    with Network() as network, tempfile.TemporaryDirectory() as directory:
        link = network.direct()
        with link.client.entered():
            arrived_ns = scenarios.replay(link, Path(directory, "cellular"), times_ms)
    return {"asked": scenarios.opportunities_ns(times_ms), "measured": arrived_ns}


def fidelity(asked_ns: Sequence[int], measured_ns: Sequence[int]) -> str:
    asked, measured = (scenarios.per_window(times, 10**9, SECONDS) for times in (asked_ns, measured_ns))
    close = sum(abs(got - wanted) <= 0.05 * wanted for got, wanted in zip(measured, asked, strict=True))
    return f"{sum(measured) / sum(asked):.1%} of the bytes; {close} of {SECONDS} one-second windows within 5%"


def in_guest(*arguments: str) -> None:
    if kernels.named("6.1").run([*IN_GUEST, *arguments]):
        raise LabError("The measurement in the guest failed.")


def print_steps(_rounds: int) -> None:
    print(f"\n{_STEPS_PER_SECOND} steps a second for {SECONDS} s")
    _print_lateness("rate", with_delay=False)
    in_guest("steps")


def print_trace(_rounds: int) -> None:
    print(f"\nA generated cellular trace of {SECONDS} s")
    in_guest("trace")


def _print_load(path: Path, label: str) -> None:
    before_kb, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    with script.reading({"interface": "eth0", "trace": path}):
        grown_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kb
    print(f"{label:30} {time.process_time() - began:6.2f} s of processor time, {grown_kb / 1024:5.1f} MB more memory")


def print_loading(_rounds: int) -> None:
    print("\nLoading a trace")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "trace")
        for kind in ("mahimahi", "csv"):
            for lines in (100_000, 1_000_000):
                with path.open("w") as file:
                    file.writelines(scenarios.trace_lines(kind, lines))
                with processes.child(_print_load, path, f"{kind}, {lines:,} lines") as child:
                    child.join(300)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=("steps", "trace"))
    parser.add_argument("--save", type=Path, help="write the times of the trace's packets to this file")
    arguments = parser.parse_args()
    if arguments.row == "steps":
        _print_lateness("rate and delay, in a guest", with_delay=True)
        return
    times = _replayed()
    print(fidelity(times["asked"], times["measured"]))
    if arguments.save:
        arguments.save.write_text(json.dumps(times))


if __name__ == "__main__":
    main()
