"""Requests to chaosd, as a client on the same host sees them."""

import tempfile
import time
from pathlib import Path

from tests.bench.figures import print_table
from tests.lab.errors import LabError
from tests.support.appliance import Daemon, bind
from tests.support.network import Network

_SAMPLES_IN_A_ROUND = 20


def _seconds(daemon: Daemon, method: str, path: str, body: object = None) -> float:
    started = time.monotonic()
    answer = daemon.call(method, path, body)
    seconds = time.monotonic() - started
    if answer.status != 200 or answer.json.get("changed") is False:
        raise LabError(f"{method} {path} did nothing: {answer.json}")
    return seconds


def _round(daemon: Daemon) -> dict[str, float]:
    first, second = ({"impairment": {"rate": {"bits_per_second": bits}}} for bits in (10**7, 2 * 10**7))
    return {
        "http-apply-new": _seconds(daemon, "PUT", "/v1/ports/port1", first),
        "http-apply": _seconds(daemon, "PUT", "/v1/ports/port1", second),
        "http-stats": _seconds(daemon, "GET", "/v1/stats"),
        "http-clear": _seconds(daemon, "DELETE", "/v1/ports/port1"),
    }


def print_requests(rounds: int) -> None:
    with Network() as network, tempfile.TemporaryDirectory(dir="/run") as directory:
        host = network.bridged().bridge
        bind(host)
        with Daemon(host, Path(directory)) as daemon:
            _round(daemon.start())
            taken = [_round(daemon) for _ in range(rounds * _SAMPLES_IN_A_ROUND)]
    print_table("Request to chaosd", {row: [sample[row] for sample in taken] for row in taken[0]})
