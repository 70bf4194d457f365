"""The monitor's picture, drawn with Rich."""

from __future__ import annotations

import collections
import math
import time
from collections.abc import Iterator, Sequence

from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from ...plugins.module_utils._model.ports import PORTS
from . import lines, rates
from .rates import Sample

_BARS, _ASCII_BARS = " ▁▂▃▄▅▆▇█", " ..::++##"
_COLOURS = {"throughput": "green", "packets": "cyan", "drops": "red", "backlog": "yellow"}
_LONGEST_HISTORY = 600
_MOST_RULES = 3
_TALLEST_GRAPH = 4


class _Graph:
    """A bar graph of as many of the latest values as fit, newest on the right. None is a sample that was missed."""

    def __init__(self, values: Sequence[float | None], unit: str, height: int, colour: str) -> None:
        self._values = values
        self._unit = unit
        self._height = height
        self._colour = colour

    def __rich_console__(self, _console: Console, options: ConsoleOptions) -> Iterator[Text]:
        label_width = 17
        width = max(options.max_width - label_width, 1)
        shown = [value or 0 for value in self._values[-width:]]
        peak = max(shown, default=0)
        bars = _ASCII_BARS if options.ascii_only else _BARS
        levels = [math.ceil(8 * self._height * value / peak) if peak else 0 for value in shown]
        for row in reversed(range(self._height)):
            drawn = "".join(bars[min(max(level - 8 * row, 0), 8)] for level in levels)
            label = f"peak {rates.scaled(peak, self._unit)}" if row == self._height - 1 else ""
            yield Text.assemble((drawn.rjust(width), self._colour), (label.rjust(label_width), "dim"), no_wrap=True)


def _rules(port: str, sample: Sample) -> list[Text]:
    acting = rates.on_the_way_to(port, (rule for state in sample.ports.values() for rule in state["applied"]))
    listed = [lines.of_rule(rule) for rule in acting] or ["no rules" if sample.ports else "unknown"]
    if len(listed) > _MOST_RULES:
        listed[_MOST_RULES - 1 :] = [f"and {len(listed) - _MOST_RULES + 1} more rules"]
    return [Text(lines.printable(line), no_wrap=True, overflow="ellipsis") for line in listed]


def _panel(port: str, history: Sequence[rates.Rates | None], sample: Sample, height: int, arrow: str) -> Panel:
    table = Table.grid(padding=(0, 1), expand=True)
    table.add_column(width=10)
    table.add_column(width=11, justify="right", style="bold")
    table.add_column(ratio=1)
    for name, (field, unit) in rates.ROWS.items():
        values = [found and getattr(found, field) for found in history]
        latest = "-" if not values or values[-1] is None else rates.scaled(values[-1], unit)
        table.add_row(name, latest, _Graph(values, unit, height, _COLOURS[name]))
    sides = sorted(PORTS, key=lambda side: side == port)
    names = (f"{side} ({sample.ports[side]['interface']})" if sample.ports else side for side in sides)
    title = Text(lines.printable(f" {arrow} ".join(names)), "bold")
    return Panel(Group(*_rules(port, sample), table), title=title, title_align="left")


class _Picture:
    def __init__(self, ports: Sequence[str], interval_s: float, sample: Sample) -> None:
        self._interval_s = interval_s
        self._sample = sample
        self._history: dict[str, collections.deque[rates.Rates | None]] = {
            port: collections.deque(maxlen=_LONGEST_HISTORY) for port in ports
        }

    def add(self, sample: Sample) -> None:
        self._sample = sample
        for port, history in self._history.items():
            history.append(sample.rates.get(port))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        sample = self._sample
        spare = console.height - 1 - sum(2 + len(_rules(port, sample)) for port in self._history)
        height = min(max(spare // (len(rates.ROWS) * len(self._history)), 1), _TALLEST_GRAPH)
        for port, history in self._history.items():
            yield _panel(port, list(history), sample, height, "->" if options.ascii_only else "→")
        usual = f" {time.strftime('%H:%M:%S')}  One column is {self._interval_s:g} s. Ctrl-C ends."
        yield Text(sample.trouble or usual, "bold red" if sample.trouble else "dim", no_wrap=True, end="")


def draw(samples: Iterator[Sample], ports: Sequence[str], interval_s: float) -> None:
    """Redraws the screen for each sample. The last picture stays on the terminal."""
    console, picture = Console(), _Picture(ports, interval_s, next(samples))
    try:
        with Live(picture, console=console, screen=True, auto_refresh=False) as live:
            live.refresh()
            for sample in samples:
                picture.add(sample)
                live.refresh()
    finally:
        console.print(picture, "")
