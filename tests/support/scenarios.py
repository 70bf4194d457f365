"""Generated traces, and what packets make of a scenario."""

import bisect
import itertools
import math
import random
import time

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import processes, traffic

SECOND = 10**9


def cellular(seconds, seed=1, gap=(0.5, 1.4)):
    """The milliseconds of a mahimahi trace that wanders between about 1 and 12 Mbit/s, and comes in clumps.

    `gap` is where a silence begins, as a share of the whole, and how many seconds it lasts.
    """
    draw, level, times = random.Random(seed), 0.0, []
    silent_from_ms = gap[0] * seconds * 1000
    for millisecond in range(1, seconds * 1000):
        if millisecond % 200 == 0:
            level = min(max(0.9 * level + draw.gauss(0, 0.3), -1.4), 1.1)
        if not 0 <= millisecond - silent_from_ms < gap[1] * 1000 and draw.random() < 0.17 * math.exp(level):
            times += [millisecond] * draw.randint(1, 3)
    return [*times, seconds * 1000]


def trace_lines(kind, count, step_ms=1):
    """A long trace, `csv` or `mahimahi`, in which few rows are alike."""
    if kind == "mahimahi":
        yield from (f"{(row + 1) * step_ms}\n" for row in range(count))
        return
    yield "time (s),delay (ms),jitter (ms),loss (%),rate (kbit/s)\n"
    yield from (
        f"{row * step_ms / 1000},{20 + row % 997 / 10},2,{row % 7 / 10},{900 + row % 9973}\n" for row in range(count)
    )


def state(interface="eth0", **options):
    """The facts of an interface's only scenario."""
    (found,) = api.read(interface, **options)[interface]["scenarios"]
    return found


def wait_for(wanted, interface="eth0", timeout_s=15, **options):
    """Until the scenario's facts include these."""
    processes.wait_until(lambda: wanted.items() <= state(interface, **options).items(), timeout_s)
    return state(interface, **options)


def start_ns(result):
    return result["scenarios"][0]["start_wall_clock_ns"]


def sleep_until(wall_clock_ns):
    time.sleep(max(wall_clock_ns - time.time_ns(), 0) / SECOND)


def opportunities_ns(times_ms):
    """A line of a mahimahi trace names the millisecond that ends there."""
    return [millisecond * 10**6 - 1 for millisecond in times_ms]


def per_window(times_ns, window_ns, windows):
    """How many of the sorted times fall in each window from zero."""
    edges = [bisect.bisect_left(times_ns, number * window_ns) for number in range(windows + 1)]
    return [later - earlier for earlier, later in itertools.pairwise(edges)]


def replay(link, path, times_ms):
    """Plays a mahimahi trace under more load than it carries. Returns when full frames arrived, from its start."""
    path.write_text("".join(f"{millisecond}\n" for millisecond in times_ms))
    per_second, seconds = 1200, times_ms[-1] / 1000
    with traffic.Flow(link, frame_bytes=traffic.FULL_FRAME_BYTES) as flow:
        started = start_ns(api.scenario(interface="eth0", trace=path, start_at="+2s"))
        sleep_until(started)
        flow.send(round(per_second * seconds), per_second)
        wait_for({"state": "finished"})
        return [arrival.at_ns - started for arrival in flow.report(quiet_s=0.1).arrivals]
