"""Calls of the Python interface in this process, and how late their timers fire."""

import select
import socket
import time
from collections.abc import Callable, Sequence

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.bench.workloads import Options, add_interfaces, scoped, single, whole
from tests.lab.errors import LabError
from tests.support import witness
from tests.support.network import Namespace, Network

# Each row is a number of interfaces, and for a call the options of a round.
CALL_ROWS: dict[str, tuple[int, Callable[[int], Options]]] = {
    "api-one": (1, single),
    "api-hundred": (100, whole),
    "api-scoped": (1, scoped),
}
EXPIRY_ROWS = {"late-one": 1, "late-hundred": 100}

_CALLS_PER_ROUND = 5
_EXPIRE_S = 2
# A deadline is rounded down by up to this much.
_ROUNDING_S = 0.02
_RTMGRP_TC = 0x8


def measure_calls(names: Sequence[str], rounds: int) -> dict[str, list[float]]:
    samples = {}
    for name in names:
        count, options = CALL_ROWS[name]
        with Network() as network, _host(network, count).entered():
            api.impair(**options(0))
            samples[name] = [_seconds_to_impair(options(number + 1)) for number in range(_CALLS_PER_ROUND * rounds)]
    return samples


def measure_expiry(names: Sequence[str], rounds: int) -> dict[str, list[float]]:
    samples = {}
    for name in names:
        with Network() as network:
            host = _host(network, EXPIRY_ROWS[name])
            samples[name] = [_lateness_s(host) for _ in range(rounds)]
    return samples


def _host(network: Network, interfaces: int) -> Namespace:
    namespace: Namespace = network.namespace()
    add_interfaces(namespace, interfaces)
    return namespace


def _seconds_to_impair(options: Options) -> float:
    started = time.monotonic()
    api.impair(**options)
    return time.monotonic() - started


def _lateness_s(host: Namespace) -> float:
    """From the asked time, counted from before the call, to the kernel's last notice of a changed qdisc."""
    with host.entered(), socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as notices:
        deadline = time.monotonic() + _EXPIRE_S
        api.impair(**whole(0), expire=_EXPIRE_S)
        notices.bind((0, _RTMGRP_TC))
        last_notice, patience_s = 0.0, _EXPIRE_S + 10.0
        while select.select([notices], [], [], patience_s)[0]:
            last_notice, patience_s = time.monotonic(), 0.5
            notices.recv(65536)
    if last_notice < deadline - _ROUNDING_S or any(qdisc["kind"] == "tbf" for qdisc in witness.qdiscs(host)):
        raise LabError("The rules did not expire at their deadline.")
    return last_notice - deadline
