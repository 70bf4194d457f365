"""How time, memory and the cost per packet grow with the size of the job."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.bench.workloads import Options, add_interfaces, addresses, scoped, whole
from tests.support import traffic
from tests.support.network import Network

_MODULE = "ansible_collections.chaos.network.plugins.modules.chaos_impair"
# A child inherits its parent's peak of memory, so a small process stands between this one and the module.
_MEASURE = """
import resource, subprocess, sys, time
started = time.monotonic()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_SIZES: dict[str, tuple[tuple[int, ...], Callable[[int], tuple[int, Options]]]] = {
    "interfaces": ((1, 250, 500, 1000), lambda count: (count, whole(0))),
    "rules": ((128, 256, 512), lambda count: (1, scoped(0, count))),
    "addresses": ((1000, 4000, 16000), lambda count: (1, addresses(0, count))),
}


def _first_apply(interfaces: int, options: Options) -> tuple[float, float]:
    """The seconds and megabytes of the module's whole process."""
    with Network() as network, tempfile.NamedTemporaryFile("w", encoding="utf-8") as arguments:
        host = network.namespace()
        add_interfaces(host, interfaces)
        json.dump({"ANSIBLE_MODULE_ARGS": options}, arguments)
        arguments.flush()
        with host.entered():
            command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", _MODULE, arguments.name]
            seconds, kilobytes = subprocess.check_output(command, timeout=600).split()
    return float(seconds), int(kilobytes) / 1000


def print_growth(_rounds: int) -> None:
    print(f"\n{'The module alone, median of 3':30}{'ms':>10}{'peak MB':>10}")
    for name, (sizes, job) in _SIZES.items():
        for size in sizes:
            seconds, megabytes = map(statistics.median, zip(*(_first_apply(*job(size)) for _ in range(3)), strict=True))
            print(f"{f'{size} {name}':30}{1000 * seconds:10.0f}{megabytes:10.0f}", flush=True)


def print_bystanders(rounds: int) -> None:
    """The set-ups take turns on one link. Full frames without offloads make the classifier's share far larger."""
    neighbours = {"1 rule": scoped(0, 1), "256 rules": scoped(0, 256), "4000 addresses": addresses(0, 4000)}
    print(f"\n{'Unmatched TCP beside':30}{'Gbit/s':>10}{'of 1 rule':>10}")
    for offloads in ("on", "off"):
        samples: dict[str, list[float]] = {name: [] for name in neighbours}
        with Network() as network:
            link = network.direct()
            link.client.run("ethtool", "--offload", "eth0", "tso", offloads, "gso", offloads)
            link.client.ip(f"link set eth0 gso_max_segs {65535 if offloads == 'on' else 1}")
            for _round in range(rounds):
                for name, options in neighbours.items():
                    api.impair(**{**options, "interface": "eth0"}, netns=link.client.name, state="overridden")
                    samples[name].append(traffic.tcp_throughput(link, seconds=0.6, interval_s=0.2))
        for name, rates in samples.items():
            rate, reference = statistics.median(rates), statistics.median(samples["1 rule"])
            print(f"{f'{name}, offloads {offloads}':30}{rate / 1e9:10.2f}{rate / reference:10.0%}", flush=True)
