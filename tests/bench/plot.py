"""Replays a generated cellular trace in a guest, and draws what was asked for beside what arrived."""

import importlib
import json
import sys
import tempfile
from pathlib import Path

from tests.bench import scenarios
from tests.lab.cache import CHECKOUT
from tests.lab.environment import installed_apart
from tests.support.scenarios import per_window
from tests.support.traffic import FULL_FRAME_BYTES

PICTURE = CHECKOUT / "docs" / "images" / "trace.png"

_WINDOWS_PER_SECOND = 4
_LINES = {"asked": {"color": "#9ecae1", "fill": True}, "measured": {"color": "#08306b", "linewidth": 1.1}}


def main() -> None:
    sys.path.append(str(installed_apart("matplotlib")))
    # A guest's writes are kept only in the checkout.
    with tempfile.TemporaryDirectory(dir=CHECKOUT) as directory:
        saved = Path(directory, "times.json")
        scenarios.in_guest("trace", "--save", str(saved))
        times = json.loads(saved.read_text())
    figure = importlib.import_module("matplotlib.figure").Figure(figsize=(9, 3.2), layout="constrained")
    axes, windows = figure.subplots(), scenarios.SECONDS * _WINDOWS_PER_SECOND
    edges = [window / _WINDOWS_PER_SECOND for window in range(windows + 1)]
    for name, style in _LINES.items():
        frames = per_window(times[name], 10**9 // _WINDOWS_PER_SECOND, windows)
        axes.stairs(
            [count * _WINDOWS_PER_SECOND * FULL_FRAME_BYTES * 8e-6 for count in frames], edges, label=name, **style
        )
    axes.set(xlabel="Seconds", ylabel="Mbit/s, in windows of 250 ms", xlim=(0, scenarios.SECONDS))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=110)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()
