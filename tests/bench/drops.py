"""What each mode of `drop` adds to the processor time of sending a packet."""

import ctypes
import socket
import statistics
import struct
import time

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.bench.workloads import Options
from tests.lab.errors import LabError
from tests.support.frames import Packet
from tests.support.network import CLIENT_IPV4, SERVER_IPV4, Network

# Each runs its longest usual path and then lets the packet pass, so that all rows do the same work afterwards.
_MODES: Options = {
    "nth": {"nth": 10**9},
    "quota": {"quota": {"bytes": "1000TB"}},
    "window": {"window": {"outage": "1ns", "period": "1d"}},
    "window with jitter": {"window": {"outage": "1ns", "period": "1ms", "jitter": "1ns", "percent": 1e-7}},
    "flow": {"flow": {"one_in": 10**9}},
    "filter": {"filter": "udp port 53"},
}
_ROWS: dict[str, Options] = {
    "no rule": {"drop": 0},
    "a scoped rate, for comparison": {"rate": "1tbit", "layer": "scoped"},
    **{name: {"drop": drop} for name, drop in _MODES.items()},
    "all five modes": {"drop": {mode: settings for drop in _MODES.values() for mode, settings in drop.items()}},
}
_BATCH, _BATCHES_IN_ROUND = 1000, 20


def _nanoseconds_each(sender: socket.socket) -> float:
    """sendmmsg(2) keeps Python out of the figure."""
    frame = ctypes.create_string_buffer(Packet(CLIENT_IPV4, SERVER_IPV4).ethernet_bytes(0))
    vector = ctypes.create_string_buffer(struct.pack("PN", ctypes.addressof(frame), len(frame) - 1))
    messages = struct.pack("PIPNPNi0PI0P", 0, 0, ctypes.addressof(vector), 1, 0, 0, 0, 0) * _BATCH
    buffer, sendmmsg = ctypes.create_string_buffer(messages), ctypes.CDLL(None).sendmmsg
    started_ns = time.thread_time_ns()
    if sendmmsg(sender.fileno(), buffer, _BATCH, 0) != _BATCH:
        raise LabError("The kernel did not take a whole batch of packets.")
    return (time.thread_time_ns() - started_ns) / _BATCH


def print_costs(rounds: int) -> None:
    """Each row has an interface of its own, and they take turns."""
    samples: dict[str, list[float]] = {name: [] for name in _ROWS}
    with Network() as network:
        host = network.namespace()
        senders = {}
        for number, (name, options) in enumerate(_ROWS.items()):
            host.add_interfaces(f"link{number}")
            api.impair(interface=f"link{number}", netns=host.name, **options)
            senders[name] = network.enter_context(host.socket(socket.AF_PACKET, socket.SOCK_RAW))
            senders[name].bind((f"link{number}", 0))
        for _batch in range(rounds * _BATCHES_IN_ROUND):
            for name, sender in senders.items():
                samples[name].append(_nanoseconds_each(sender))
        if any(rule["dropped"] for rules in api.read_stats(netns=host.name).values() for rule in rules):
            raise LabError("Packets were dropped, which costs less than sending them.")
    print(f"\n{'Sending one packet (ns)':30}{'median':>10}{'quartiles':>12}{'added':>10}")
    for name, found in samples.items():
        low, median, high = statistics.quantiles(found)
        added = median - statistics.median(samples["no rule"])
        print(f"{name:30}{median:10.0f}{f'{low:.0f}-{high:.0f}':>12}{added:10.0f}")
