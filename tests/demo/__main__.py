"""Impair a bridge between a client and a server with a real playbook, and measure what the packets get."""

import json
import statistics
import subprocess
import sys
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

from tests.lab.ping import round_trips_ms
from tests.support import traffic
from tests.support.network import SERVER_IPV4, Link, Network

PLAYBOOK = Path(__file__).with_name("playbook.yml")


@dataclass(frozen=True)
class Figures:
    round_trip_ms: float
    loss_percent: float
    rate_mbit: float


ASKED = Figures(round_trip_ms=80, loss_percent=2, rate_mbit=10)
OFFERED_MBIT = 50
LABELS = ("Round trip (ms)", "Loss (%)", "Throughput (Mbit/s)")


def run_playbook(link: Link, tag: str) -> None:
    assert link.bridge
    variables = json.dumps({**asdict(ASKED), "ansible_python_interpreter": sys.executable})
    command = ["ansible-playbook", "-i", "bridge,", "-c", "local", "--diff", "-t", tag, "-e", variables, str(PLAYBOOK)]
    with link.bridge.entered():
        subprocess.run(command, stdin=subprocess.DEVNULL, timeout=300, check=True)


def round_trip_ms(link: Link) -> float:
    return statistics.median(round_trips_ms(link.client, SERVER_IPV4, count=20))


def loss_percent(link: Link) -> float:
    return float(traffic.probe(link, count=10_000, per_second=4_000, quiet_s=0.3).loss_percent)


def rate_mbit(link: Link) -> float:
    """Offer more than the rate, in full frames, and time those that arrive."""
    per_second = round(OFFERED_MBIT * 1e6 / (8 * traffic.FULL_FRAME_BYTES))
    report = traffic.probe(link, 2 * per_second, per_second, quiet_s=0.3, frame_bytes=traffic.FULL_FRAME_BYTES)
    return float(report.bits_per_second(frames=200)) / 1e6


def measure(link: Link) -> Figures:
    print("Measuring with ping and numbered UDP packets...")
    return Figures(round_trip_ms(link), loss_percent(link), rate_mbit(link))


def print_table(columns: dict[str, Figures]) -> None:
    print(f"\n{'':20}", *(f"{heading:>10}" for heading in columns))
    for label, *values in zip(LABELS, *map(astuple, columns.values()), strict=True):
        print(f"{label:20}", *(f"{value:10.1f}" for value in values))
    print(f"\nThroughput is what arrives of {OFFERED_MBIT} Mbit/s offered.")


def main() -> None:
    print("client eth0 ---- eth1 [bridge] eth2 ---- eth0 server")
    with Network() as network:
        link = network.bridged()
        run_playbook(link, "impair")
        impaired = measure(link)
        run_playbook(link, "clear")
        print_table({"asked for": ASKED, "measured": impaired, "cleared": measure(link)})


if __name__ == "__main__":
    main()
