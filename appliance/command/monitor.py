"""chaos monitor: a sample every so often, on a screen or as lines."""

from __future__ import annotations

import itertools
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence

from ...plugins.module_utils._model.ports import PORTS
from . import rates
from .client import Client, CommandError
from .rates import Sample


def _samples(client: Client, ports: Sequence[str], interval_s: float) -> Iterator[Sample]:
    """Polls chaosd for ever. The first sample has no rates. After it, a daemon that is away is waited for."""
    earlier = client.call("GET", "/v1/stats")
    yield Sample({}, client.call("GET", "/v1/ports"))
    due = time.monotonic()
    while True:
        due += interval_s
        if due < time.monotonic():
            due = time.monotonic() + interval_s
        time.sleep(max(due - time.monotonic(), 0))
        try:
            later, held = client.call("GET", "/v1/stats"), client.call("GET", "/v1/ports")
        except CommandError as error:
            yield Sample({}, {}, str(error))
            continue
        found = {port: rates.between(port, earlier, later) for port in ports}
        yield Sample({port: rate for port, rate in found.items() if rate}, held)
        earlier = later


def _line(port: str, found: rates.Rates) -> str:
    cells = (f"{name} {rates.scaled(getattr(found, field), unit):>11}" for name, (field, unit) in rates.ROWS.items())
    return f"{time.strftime('%H:%M:%S')} {port}  {'  '.join(cells)}"


def _print(samples: Iterable[Sample], as_json: bool) -> None:
    for sample in samples:
        if sample.trouble:
            print(f"chaos: {sample.trouble}", file=sys.stderr)
        for port, found in sample.rates.items():
            record = {"port": port, "wall_clock_ns": time.time_ns(), **found._asdict()}
            print(json.dumps(record) if as_json else _line(port, found), flush=True)


def run(client: Client, ports: Sequence[str], interval_s: float, count: int | None, as_json: bool) -> None:
    shown = ports or PORTS
    samples = itertools.islice(_samples(client, shown, interval_s), count and count + 1)
    if as_json or not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        _print(samples, as_json)
    else:
        # Loading Rich would add a third to the start of every other command.
        from .screen import draw

        draw(samples, shown, interval_s)
