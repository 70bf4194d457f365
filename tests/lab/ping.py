"""Round trips, as ping(8) measures them."""

import re
import subprocess

from tests.support.network import Namespace


def round_trips_ms(namespace: Namespace, address: str, count: int, within_s: int = 20) -> list[float]:
    """Ping until `count` replies are in or the time is up, and return the replies' times."""
    command = ["ping", "-n", "-i", "0.05", "-c", str(count), "-w", str(within_s), address]
    with namespace.entered():
        replies = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=within_s + 30, check=False).stdout
    return [float(time) for time in re.findall(r"time=([\d.]+)", replies)]
