"""Steps and traces, from what users write to the timeline that is played."""

import itertools
import re
import time
import tracemalloc
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.chaos.network.plugins.module_utils._model import options
from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.module_utils._scenario import mahimahi, script, traces
from tests.support import scenarios

SECOND = 10**9


def played(upload=True, **written):
    """Each step's second and what it does, and then the second at which a round ends."""
    with script.reading({"interface": "eth0", **written}) as parsed:
        timeline = parsed.parts[upload].timeline
        steps = [(timeline[number] / SECOND, timeline.step(number)) for number in range(len(timeline))]
    shown = [(at, "stall" if step.stalled else options.words(options.formatted(step.impairment))) for at, step in steps]
    return [*shown, timeline.round_ns / SECOND]


@pytest.fixture
def trace(tmp_path):
    def write(text):
        path = tmp_path / "trace"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def test_each_step_replaces_the_one_before_over_the_tasks_defaults():
    steps = [{"at": 0, "loss": 1}, {"at": "1s", "delay": 0, "rate": "1mbit"}, {"at": "3s"}, {"at": "4s", "stall": True}]

    assert played(steps=steps, delay=5) == [
        (0, "delay 5ms loss 1%"),
        (1, "rate 1mbit"),
        (3, "delay 5ms"),
        (4, "stall"),
        5,
    ]


@pytest.mark.parametrize(
    ("more", "ends"),
    [({}, 60), ({"duration": "31s"}, 31), ({"steps": [{"at": "30s", "loss": 100}, {"at": "40s"}]}, 40)],
    ids=["as long as the wait before it", "duration", "a last bare step"],
)
def test_where_a_round_ends(more, ends):
    assert played(**{"steps": [{"at": "30s", "loss": 100}], **more}) == [(30, "loss 100%"), ends]


def test_a_profile_in_a_step_has_two_halves():
    steps = [{"at": 0, "profile": "3g", "loss": 1}, {"at": "1s", "delay": 9}]

    assert played(upload=False, steps=steps) == [(0, "delay 150ms loss 1% rate 1.6mbit"), (1, "delay 9ms"), 2]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({}, "either steps or trace"),
        ({"steps": [], "trace": "x"}, "either steps or trace"),
        ({"steps": []}, "not a list of 1 to"),
        ({"steps": ["x"]}, "steps[0]: 'x' is not a mapping"),
        ({"steps": [{"delay": 1}]}, "steps[0].at is missing"),
        ({"steps": [{"at": 5, "delay": 1}]}, "steps[0].at: 5 needs a unit"),
        ({"steps": [{"at": "1s", "dealy": 1}]}, "Did you mean `delay`"),
        ({"steps": [{"at": "2s", "delay": 1}, {"at": "2s", "delay": 2}]}, "steps[1].at: 2s is not after"),
        ({"steps": [{"at": 0, "delay": 1}]}, "duration is missing"),
        ({"steps": [{"at": "2s", "delay": 1}], "duration": "2s"}, "ends before steps[0]"),
        ({"steps": [{"at": 0}, {"at": "1s"}]}, "No step has an impairment"),
        ({"steps": [{"at": "1s", "queue": 5}]}, "steps[0].queue does nothing without rate"),
        ({"steps": [{"at": "1s", "delay": 1}], "repeat": 0}, "repeat: 0 is not a number of rounds"),
        ({"steps": [{"at": "1d", "delay": 1}], "repeat": 16}, "over 30d"),
        ({"steps": [{"at": "1s", "delay": 1}], "start_at": "2030-01-31 12:00"}, "has no time zone"),
        ({"steps": [{"at": "1s", "delay": 1}], "start_at": "10s"}, "Write it like +10s"),
        ({"steps": [{"at": "1s", "delay": 1}], "start_at": "2030-02-31T12:00Z"}, "no real date"),
        ({"trace": "/absent"}, "trace: '/absent' cannot be read"),
        ({"trace": "/"}, "is not a file"),
    ],
)
def test_bad_options_are_named(written, message):
    with pytest.raises(InputError, match=re.escape(message)):
        played(**written)


def test_the_spellings_of_a_timestamp_agree():
    moment = datetime.fromtimestamp(int(time.time()) // 86400 * 86400 + 43200.5, UTC)
    day = f"{moment:%Y-%m-%d}"
    spellings = [
        moment,
        moment.timestamp(),
        f"{day}T12:00:00.5Z",
        f"{day} 14:00:00,500 +02:00",
        f"{day}t08:30:00.5-0330",
    ]

    assert set(map(script.wall_clock_ns, spellings)) == {round(moment.timestamp() * 1000) * 10**6}


@given(st.sets(st.integers(0, 999), min_size=1), st.integers(0, 10**15))
def test_the_position_is_the_step_that_is_due(times_ms, elapsed_ns):
    steps = [{"at": f"{at}ms", "delay": 1} for at in sorted(times_ms)]
    with script.reading({"interface": "eth0", "steps": steps, "duration": "1s", "repeat": True}) as parsed:
        position = parsed.parts[True].timeline.position(elapsed_ns)

    assert position.since_ns <= elapsed_ns < position.until_ns
    assert position.round == elapsed_ns // SECOND
    assert position.step == sum(at * 10**6 <= elapsed_ns % SECOND for at in times_ms) - 1


CLEAN = [(0, "delay 20ms loss 0.5% rate 1.5mbit queue 9"), (1.5, "stall"), (2, "delay 30ms rate 2mbit queue 9"), 2.5]


@pytest.mark.parametrize(
    "text",
    [
        "time (s),delay (ms),loss (%),rate (Mbit/s)\n0,20,0.5,1.5\n1.5,30,0,0\n2,30,0,2\n",
        "time,delay,loss,rate\n0,20ms,0.5%,1.5mbit\n1500 ms,0.03 s,0,0\n2s,30,0,250 kB/s",
        "\ufeffTuesday's drive: time and rate\r\n\r\nZeit;TIME_S;Latency;Loss Rate;bandwidth [Mbps]\r\n"
        "a;0;20;0,5;1,500\r\n;;;;\r\nb;1,5;30;0;0\r\nc;2;;N/A;2\r\n",
        "# t_ms\tdelayMs\tpacket_loss_pct\tDL_bitrate_kbit_s\n7000\t20\t.5\t1\u00a0500\n"
        "# a note\n8500\t30\t0\t0\n9000\t30\t0\t2e3\n",
        '"Timestamp","rtt_us","loss","rate in kbit/s"\n"2019.12.16_13.40.04","40000","0.5","1500"\n'
        '"2019-12-16 13:40:05.5","60000","0","0"\n"2019-12-16T14:40:06+01:00","60000","0","2000"\n',
        "time delay loss rate_mbit\n23:00:00 20 0.5 1.5\n23:00:01.5  30 0 9\n23:00:01.5 30 0 0\n23:00:02 30 0 2\n",
    ],
    ids=["units in the header", "units in the cells", "a spreadsheet's", "tabs", "dates", "clock times"],
)
def test_csv_as_people_save_it(trace, text):
    assert played(trace=trace(text), queue=9) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "neither a mahimahi trace nor CSV"),
        ("0,20\n1,30\n", "neither a mahimahi trace nor CSV"),
        ("delay (ms)\n20\n30\n", "neither a mahimahi trace nor CSV"),
        ("time_s,delay\n0,1\n".encode("utf-16"), "is not UTF-8"),
        ("time_s,delay\n", "has no rows"),
        ("time,delay\n0,1\n1,2\n", "line 3, time: '1' needs a unit"),
        ("time_s,rate\n0,5\n", "line 2, rate: '5' needs a unit"),
        ("time_s,rate_mbps\n0,5\n", "bytes to tc"),
        ("time_s,loss (fraction)\n0,0.1\n", "'fraction' is not a percentage"),
        ("time_s,DL_bitrate_kbit,UL_bitrate_kbit\n", "both give the rate"),
        ("time_s,delay\n0,1\n2,1\n1,1\n", "line 4: its time is before"),
        ("time_s,delay\n0,1\n1,2,5\n", "line 3 has 3 cells"),
        ("time_s,delay\n0,1\nTotal,1\n", "'Total' is not a time"),
        ("time_s,delay\n0,-1\n", "is negative"),
        ("time_s,loss\n0,101\n", "is too large"),
        ("time_s;rate_kbit\n0;1,500\n", "'1,500' is ambiguous"),
        ("time_s;rate_kbit\n0,5;1.500\n", "'1.500' is ambiguous"),
        ("time_s;rate_kbit\n0;1.500\n", "'1.500' is ambiguous"),
        ("time_s,delay\n#REF!,1\n1,1\n", "'#REF!' is not a time"),
        ("time_s,delay\n0,\n1,\n", "has times and no values"),
        ("5\n4\n", "line 2: 4 ms is before 5"),
        ("5\n6.5\n", "line 2: '6.5' is not a whole number"),
        ("0\n0\n", "none after time 0"),
    ],
)
def test_a_bad_trace_is_named(trace, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        played(trace=trace(text))


def test_what_is_passed_over_is_told(trace):
    path = trace("time_s,delay,loss,speed\n0,1,0.01,5\n0,2,0.02,5\n1,2,0,5\n")
    with script.reading({"interface": "eth0", "trace": path, "delay": 7}) as parsed:
        told = " ".join(parsed.warnings)

    assert all(
        words in told for words in ("not used: 'speed'", "1 rows have the time", "column for delay", "as percent")
    )


def test_a_gap_is_a_stall_and_never_a_missing_limit(trace):
    lines = "".join(f"{time}\r\n" for time in (*range(1, 101), *range(1500, 1601)))

    steps = played(trace=trace(f"A short drive\n\n{lines}\n"), queue=9)

    assert [step[0] for step in steps[:-1]] == [0, 0.1, 1.48, 1.58]
    assert (steps[1][1], steps[-1]) == ("stall", 1.6)
    assert all("rate" in what for at, what in steps[:-1] if at != 0.1)


def test_the_shortest_mahimahi_trace_is_a_steady_rate(trace):
    assert played(trace=trace("1\n"), repeat="forever") == [(0, "rate 12112kbit queue 50"), 0.001]


@given(st.lists(st.integers(0, 400), min_size=1).filter(any))
def test_bins_cover_a_mahimahi_trace_and_hold_its_packets(gaps):
    times = list(itertools.accumulate(gaps))

    bins = list(mahimahi._bins(times))

    assert [start for start, _end, _packets in bins] == [0, *(end for _start, end, _packets in bins[:-1])]
    assert all(start < end for start, end, _packets in bins)
    assert bins[-1][1] == times[-1]
    stalls = sum(not packets for _start, _end, packets in bins)
    assert 0.8 * len(times) - stalls / 2 <= sum(packets for _start, _end, packets in bins) <= len(times)


@pytest.mark.parametrize("kind", ["csv", "mahimahi"])
def test_memory_does_not_grow_with_the_trace(trace, kind):
    def peak(lines):
        path = trace("".join(scenarios.trace_lines(kind, lines, step_ms=100)))
        tracemalloc.start()
        with script.reading({"interface": "eth0", "trace": path}) as parsed:
            assert len(parsed.parts[True].timeline) >= lines - 1
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(14_000) < peak(9_000) + 100_000


def test_too_many_rows_are_refused(trace, monkeypatch):
    monkeypatch.setattr(traces, "MAX_ROWS", 5)

    with pytest.raises(InputError, match="more than 5 steps"):
        played(trace=trace("".join(scenarios.trace_lines("csv", 6))))
