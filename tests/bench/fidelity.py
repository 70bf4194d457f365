"""What packets get from us, tc and tcconfig at their default settings. It runs on a kernel that has netem."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.bench.peers import tcconfig_program
from tests.support import traffic
from tests.support.network import Link, Namespace, Network

TOOLS = ("ours", "tc", "tcconfig")
_PORT = "eth2"

Change = Callable[[int], None]


@dataclass(frozen=True)
class Ask:
    """One impairment in each tool's words. tcconfig has none for a correlation."""

    ours: dict[str, Any]
    tc: str
    tcconfig: str | None


@dataclass(frozen=True)
class Case:
    """`measure` can switch to another of `asks`. Where `asked` is zero, the error is the measured percentage."""

    asks: Sequence[Ask]
    asked: float
    measure: Callable[[Link, Change], float]


def _delay(ms: int) -> Ask:
    return Ask({"delay": ms}, f"delay {ms}ms", f"--delay {ms}ms")


def _loss(count: int, per_second: int | None = None, quiet_s: float = 1.5) -> Callable[[Link, Change], float]:
    return lambda link, _change: float(traffic.probe(link, count, per_second, quiet_s).loss_percent)


def _correlated(percent: int) -> Case:
    ask = Ask({"loss": percent, "loss_correlation": 25}, f"loss {percent}% 25%", None)
    return Case([ask], percent, _loss(100_000, quiet_s=0.2))


def _tcp_mbit(link: Link, _change: Change) -> float:
    """In frames, after two seconds of ramp-up."""
    rates = list(traffic.tcp_rates(link, 8, interval_s=1))[2:]
    return float(sum(rates) / len(rates) / 1e6 * traffic.FULL_FRAME_BYTES / traffic.TCP_PAYLOAD_BYTES)


def _rate(mbit: float) -> Case:
    def overloaded(link: Link, _change: Change) -> float:
        per_second = 1.5e6 * mbit / 8 / traffic.FULL_FRAME_BYTES
        report = traffic.probe(link, math.ceil(4 * per_second), per_second, 0.5, frame_bytes=traffic.FULL_FRAME_BYTES)
        steady = report.arrivals[len(report.arrivals) // 3 :]
        return float((len(steady) - 1) * 8e3 * traffic.FULL_FRAME_BYTES / (steady[-1].at_ns - steady[0].at_ns))

    kbit = round(1000 * mbit)
    ask = Ask({"rate": f"{kbit}kbit"}, f"rate {kbit}kbit", f"--rate {kbit}Kbps")
    return Case([ask], mbit, overloaded if mbit < 1000 else _tcp_mbit)


def _loss_during_changes(link: Link, change: Change) -> float:
    with traffic.Flow(link) as flow:
        with flow.streaming(500):
            for number in range(1, 7):
                time.sleep(0.2)
                change(number % 2)
        return float(flow.report().loss_percent)


_JITTER = Ask(
    {"rate": "100mbit", "delay": 20, "jitter": 5},
    "delay 20ms 5ms rate 100mbit",
    "--rate 100Mbps --delay 20ms --delay-distro 5ms",
)
CASES = {
    "delay 500ms, 3,000 at once: % lost": Case([_delay(500)], 0, _loss(3000)),
    "delay 200ms, 10,000 a second: % lost": Case([_delay(200)], 0, _loss(30_000, 10_000)),
    "loss 1% at 25%: % lost": _correlated(1),
    "loss 10% at 25%: % lost": _correlated(10),
    "100mbit, 20ms, jitter 5ms: TCP Mbit/s": Case([_JITTER], 100, _tcp_mbit),
    **{f"rate {mbit:g}mbit: Mbit/s": _rate(mbit) for mbit in (0.1, 1, 10, 100, 1000)},
    "100ms to 110ms and back: % lost": Case([_delay(100), _delay(110)], 0, _loss_during_changes),
}


def _apply(bridge: Namespace, tool: str, ask: Ask) -> None:
    """Each peer in the way that is kindest to it: both change in place."""
    if tool == "ours":
        api.impair(interface=_PORT, netns=bridge.name, **ask.ours)
    elif tool == "tc":
        bridge.tc(f"qdisc replace dev {_PORT} root netem {ask.tc}")
    else:
        bridge.run(tcconfig_program("tcset"), _PORT, "--change", *str(ask.tcconfig).split())


def _cell(case: Case, tool: str) -> str:
    if tool == "tcconfig" and not case.asks[0].tcconfig:
        return "no such option"
    with Network() as network:
        link = network.bridged()
        _apply(link.bridge, tool, case.asks[0])
        measured = case.measure(link, lambda number: _apply(link.bridge, tool, case.asks[number]))
    return f"{measured:.4g} ({100 * abs(measured / case.asked - 1):.1f}%)" if case.asked else f"{measured:.3g}"


def main() -> None:
    print(f"\n{'Fidelity: measured (error)':40}{'asked':>6}", *(f"{tool:>17}" for tool in TOOLS))
    for name, case in CASES.items():
        print(f"{name:40}{case.asked:6g}", *(f"{_cell(case, tool):>17}" for tool in TOOLS), flush=True)


if __name__ == "__main__":
    main()
