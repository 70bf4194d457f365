"""Times, rates, sizes and percentages are read as people type them, and written back exactly."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.chaos.network.plugins.module_utils._model import units, values
from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError

delay = units.duration(units.DAY, units.MILLISECOND)
time = units.duration(units.DAY)
size = units.size(2**31)


@pytest.mark.parametrize(
    ("reader", "clean", "spellings"),
    [
        (delay, 50_000_000, [50, 50.0, "50", " 50 MS ", "+50ms", "0.05s", "0,05 s", ".05sec", "5e1ms", "50\u00a0ms"]),
        (delay, 250_000, [0.25, "250us", "250\u00b5s", "250 \u03bcs", "0,250", "250000ns"]),
        (time, 90 * 10**9, ["90s", "1.5m", "1m30s", "1 min 30 s", "1 minute 30 seconds"]),
        (time, 0, [0, "0", "0ms", 0.0]),
        (units.rate, 10**7, ["10mbit", "10 Mbit/s", "10Mbps", "1.25MB/s", "1,25 MBps", "10MBIT", "10 Mb/s", "1e7bit"]),
        (units.rate, 8192, ["8kibit", "1KiB/s", "1024 bytes/sec"]),
        (units.rate, 400 * 10**9, ["400gbit", "0.4Tbps"]),
        (units.rate, 0, [0, "0", "0mbit", "0mbps"]),
        (units.percent, 0.5, [0.5, "0.5", "0.5%", "0,5 %", ".5 Percent", "5e-1"]),
        (units.percent, 100, [100, "100%", "100.0"]),
        (size, 32000, [32000, "32k", "32kB", "32 KB", "32kb", "256kbit", "32000 bytes"]),
        (size, 2**20, ["1MiB", "1024Ki"]),
        (values.flag, True, [True, "yes", " On ", "TRUE", 1]),
        (values.flag, False, [False, "No", "off", 0]),
        (values.integer(-9, 9), 5, [5, 5.0, " +5 "]),
        (values.items, ["a", "b"], ["a,b", " a , b, ", ["a", "b"], ("a,b",)]),
    ],
)
def test_spellings_of_one_value_agree(reader, clean, spellings):
    assert [reader(written) for written in spellings] == [clean] * len(spellings)


@pytest.mark.parametrize(
    ("reader", "written", "remedy"),
    [
        (delay, "1,000", "Write 1000 or 1.000"),
        (delay, -5, "negative"),
        (delay, "\u22125ms", "negative"),
        (delay, True, "YAML boolean"),
        (delay, float("nan"), "like 50ms"),
        (delay, float("inf"), "like 50ms"),
        (delay, "50ms 10", "needs a unit"),
        (delay, "10-20ms", "like 50ms"),
        (delay, "5 parsecs", "Use ns, us, ms"),
        (delay, "25h", "at most 1d"),
        (delay, "0.1ns", "0 for none"),
        (delay, "", "leave the option out"),
        (delay, [50], "Give one number"),
        (time, 5, "Write 5ms or 5s"),
        (units.rate, 1000, "like 10mbit"),
        (units.rate, "10M", "like 10mbit"),
        (units.rate, "10MB", "like 10mbit"),
        (units.rate, "10k\u0131bit", "like 10mbit"),
        (units.rate, "10mbps", "10mbit for bits or 10MB/s for bytes"),
        (units.rate, "10MBPS", "10mbit for bits or 10MB/s for bytes"),
        (units.rate, "800bps", "800bit for bits or 800B/s for bytes"),
        (units.rate, "1bit", "minimum is 100bit"),
        (units.rate, "11tbit", "maximum 10tbit"),
        (units.percent, "100.1%", "0 to 100"),
        (units.percent, "5ms", "like 0.5%"),
        (size, "32Kb", "32KB or 32kbit"),
        (size, "3kB/s", "like 3000"),
        (size, "3GB", "at most 2147483648"),
        (values.flag, "maybe", "true nor false"),
        (values.integer(0, 9), 1.5, "from 0 to 9"),
        (values.items, " , ", "Give a value"),
    ],
)
def test_an_error_names_the_option_the_value_and_the_remedy(reader, written, remedy):
    with pytest.raises(InputError) as caught:
        values.read("rules[2].option", written, reader)
    assert str(caught.value).startswith(f"rules[2].option: {written!r} ")
    assert remedy in str(caught.value)


def test_a_huge_value_gives_a_short_error():
    with pytest.raises(InputError) as caught:
        values.read("delay", "9" * 100_000 + "\x1b", delay)
    assert len(str(caught.value)) < 200
    assert str(caught.value).isprintable()


@given(st.integers(0, units.DAY), st.integers(units.MIN_RATE_BPS, units.MAX_RATE_BPS), st.floats(1e-9, 100))
def test_what_we_write_reads_back_exactly(ns, bps, percent):
    assert time(units.format_duration(ns)) == ns
    assert units.rate(units.format_rate(bps)) == bps
    assert units.percent(units.format_percent(percent)) == percent


def test_values_are_written_in_the_largest_handy_unit():
    assert list(map(units.format_duration, (1_500_000_000, 1_234_000, units.DAY))) == ["1.5s", "1234us", "1d"]
    assert list(map(units.format_rate, (1_250_000, 1001))) == ["1.25mbit", "1001bit"]
    assert list(map(units.format_percent, (100.0, 1e-7))) == ["100%", "0.0000001%"]
