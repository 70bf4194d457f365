"""The eBPF assembler's bytes, and the schedule that a window's program keeps."""

import itertools
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.chaos.network.plugins.module_utils._bpf import drops
from ansible_collections.chaos.network.plugins.module_utils._bpf.extended import assemble
from ansible_collections.chaos.network.plugins.module_utils._model.drop import Window
from tests.support import extended_bpf

BLACKHOLE = 0x7CA32000
YEAR_NS = 365 * 86400 * 10**9


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        ("r6 = r1  ; a comment", "bf16 0000 00000000"),
        ("w0 = 0xFFF00000", "b400 0000 0000f0ff"),
        ("r7 %= r1", "9f17 0000 00000000"),
        ("w0 <<= 3", "6400 0000 03000000"),
        ("r1 = 0x1122334455667788 ll", "1801 0000 88776655 0000 0000 44332211"),
        ("r9 = state", "1829 0000 05000000 0000 0000 00000000"),
        ("r0 = *(u32 *)(r6 + 160)", "6160 a000 00000000"),
        ("*(u64 *)(r10 - 8) = r7", "7b7a f8ff 00000000"),
        ("r0 = *(u16 *)skb[r7 + 2]", "4870 0000 02000000"),
        ("r0 = be16 r0", "dc00 0000 10000000"),
        ("call ktime_get_boot_ns\nexit", "8500 0000 7d000000 9500 0000 00000000"),
        ("if w0 >= 9 goto end\nr1 = 0 ll\nend:", "3600 0200 09000000 1801" + "00" * 14),
        ("if r7 < r2 goto end\nend:", "ad27 0000 00000000"),
    ],
)
def test_opcodes_are_pinned(listing, expected):
    assert assemble(listing, state_fd=5) == bytes.fromhex(expected)


@pytest.mark.parametrize("line", ["r0 = 0x80000000", "w0 = 0x100000000", "r0 += w1", "jump"])
def test_a_line_that_would_not_do_what_it_says_is_refused(line):
    with pytest.raises(ValueError, match=r"fit|instruction|literal"):
        assemble(line)


def schedule(window, origin_ns=0, seed=None):
    code = assemble(drops.window(window, seed, origin_ns, BLACKHOLE))
    return lambda now_ns: {0: False, BLACKHOLE: True}[extended_bpf.run(code, now_ns)]


_times = st.integers(0, YEAR_NS)


@given(_times, _times, _times.filter(bool), st.none() | _times, st.integers(0, 100))
def test_every_edge_is_exact_to_the_nanosecond(origin, start, outage, gap, cycle):
    period = 0 if gap is None else outage + gap
    is_out = schedule(Window(start, outage, period_ns=period), origin)
    first = origin + start
    for now in (origin, *(first + cycle * period + edge for edge in (-1, 0, outage - 1, outage))):
        elapsed = now - first
        if now >= 0:
            assert is_out(now) == (elapsed >= 0 and (elapsed % period if period else elapsed) < outage)


def outages(is_out, first, last, step=1):
    """(start, length) of the whole ones."""
    runs = [(gone, list(run)) for gone, run in itertools.groupby(range(first, last, step), is_out)]
    return [(run[0], len(run) * step) for gone, run in runs[1:-1] if gone]


@pytest.mark.parametrize("silence", [0, YEAR_NS])
def test_jitter_draws_each_outage_and_period_uniformly(silence):
    """160 cycles of 40 ms, sampled each millisecond. A uniform draw within 8 has a deviation of 4.6."""
    ms = 10**6
    is_out = schedule(Window(0, 12 * ms, 100, 40 * ms, 8 * ms), seed=1)
    found = outages(is_out, silence, silence + 6400 * ms, ms)
    periods = [later[0] - earlier[0] for earlier, later in itertools.pairwise(found)]

    for nominal, drawn in ((12, [length / ms for _start, length in found]), (40, [gap / ms for gap in periods])):
        assert nominal - 8 <= min(drawn) <= nominal - 7
        assert nominal + 7 <= max(drawn) <= nominal + 8
        assert statistics.mean(drawn) == pytest.approx(nominal, abs=1)
        assert statistics.stdev(drawn) == pytest.approx(4.6, abs=0.6)


def test_a_jittered_schedule_starts_on_time_and_repeats_only_with_a_seed():
    def pattern(origin, seed):
        is_out = schedule(Window(5, 12, 100, 40, 8), origin, seed)
        return [(start - origin, length) for start, length in outages(is_out, origin, origin + 200)]

    assert pattern(0, 1) == pattern(777, 1) != pattern(0, 2)
    assert pattern(0, None) != pattern(777, None)
    assert pattern(777, None)[0][0] == 5
