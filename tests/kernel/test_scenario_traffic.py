"""What packets get from steps and traces."""

import time

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import processes, results, scenarios, traffic, witness
from tests.support.scenarios import SECOND
from tests.support.traffic import FULL_FRAME_BYTES


@pytest.mark.parametrize("seconds", [1.5, pytest.param(30, marks=pytest.mark.slow)])
def test_a_hundred_steps_a_second_lose_and_reorder_nothing(link, seconds):
    steps = [
        {"at": f"{10 * step}ms", "delay": 10 + step % 7 * 5, "rate": f"{(200, 900, 0, 500)[step % 4]}mbit"}
        for step in range(100)
    ]
    api.scenario(interface="eth0", steps=steps, repeat="forever")

    report = traffic.probe(link, round(1000 * seconds), per_second=1000)

    assert (report.lost, report.overtaken) == ([], [])
    assert min(report.delays_ms) >= 10
    assert max(report.delays_ms) >= 40
    assert scenarios.state()["round"] > 1


def test_many_changes_do_not_speed_the_rate_up(link):
    steps = [{"at": 0, "rate": "1mbit"}, {"at": "10ms", "rate": "1.001mbit"}]
    api.scenario(interface="eth0", steps=steps, repeat="forever", queue=100)

    report = traffic.probe(link, 80, frame_bytes=FULL_FRAME_BYTES)

    assert report.lost == []
    assert report.bits_per_second(10) == pytest.approx(1e6, rel=0.05)


def test_a_gap_of_over_a_second_in_a_trace_stalls_the_link(link, tmp_path):
    trace = tmp_path / "drive.mahi"
    trace.write_text("".join(f"{time}\n" for time in (*range(1, 801), *range(2000, 3001))))

    with traffic.Flow(link, frame_bytes=FULL_FRAME_BYTES) as flow:
        started = scenarios.start_ns(api.scenario(interface="eth0", trace=trace, repeat="forever"))
        flow.send(250, per_second=100)
        report = flow.report()

    arrived_s = [(arrival.at_ns - started) / SECOND for arrival in report.arrivals]
    assert (report.lost, report.overtaken) == ([], [])
    assert [time for time in arrived_s if 1.1 < time < 1.95] == []
    assert max(report.delays_ms) > 850


@pytest.mark.slow
def test_a_generated_cellular_trace_is_delivered_within_five_percent(link, tmp_path):
    times_ms = scenarios.cellular(20)

    arrived_ns = scenarios.replay(link, tmp_path / "cellular", times_ms)

    asked = scenarios.per_window(scenarios.opportunities_ns(times_ms), SECOND, 20)
    measured = scenarios.per_window(arrived_ns, SECOND, 20)
    assert sum(measured) == pytest.approx(sum(asked), rel=0.05)
    assert sum(got == pytest.approx(wanted, rel=0.05) for got, wanted in zip(measured, asked, strict=True)) > 10


def test_a_csv_trace_sets_each_figure_and_rate_zero_stalls(host, tmp_path):
    trace = tmp_path / "drive.csv"
    trace.write_text("time (s),delay_ms,jitter,loss %,rate\n0,20,2ms,0.5,8 Mbit/s\n60,30,,0,0\n120,40,0,,1mbit\n")
    seen = []

    for minutes in range(3):
        api.clear()
        api.scenario(interface="eth0", trace=trace, queue=50, start_at=time.time() - 60 * minutes - 1)
        seen.append((results.held()[0]["summary"], witness.options(host, "eth0", "netem")["delay"]["delay"]))

    assert seen == [
        ("scenario: delay 20ms jitter 2ms loss 0.5% rate 8mbit queue 50", pytest.approx(0.02)),
        ("scenario: stalled", pytest.approx(0.03)),
        ("scenario: delay 40ms rate 1mbit queue 50", pytest.approx(0.04)),
    ]


def test_steps_of_profiles_give_each_direction_its_half(host):
    api.scenario(interface="eth0", steps=[{"at": 0, "profile": "lte"}, {"at": "300ms", "profile": "3g"}], duration="1m")

    expected = ["scenario: delay 150ms rate 768kbit", "scenario: delay 150ms rate 1.6mbit"]
    processes.wait_until(lambda: [state["summary"] for state in results.held()] == expected)


def test_a_frame_at_a_very_low_rate_does_not_hold_up_the_next_step(link):
    steps = [{"at": 0, "rate": "1kbit"}, {"at": "500ms", "rate": "10mbit"}]
    started = scenarios.start_ns(api.scenario(interface="eth0", steps=steps, duration="1m", queue=20))
    scenarios.sleep_until(started + SECOND // 10)

    report = traffic.probe(link, 10, frame_bytes=FULL_FRAME_BYTES, quiet_s=3)

    assert report.lost == []
    assert sum(arrival.at_ns < started + 0.45 * SECOND for arrival in report.arrivals) <= 2


def test_a_shrinking_queue_keeps_what_was_already_on_its_way(link):
    steps = [{"at": 0, "delay": "600ms", "rate": "100mbit"}, {"at": "500ms", "delay": 1, "rate": "10mbit"}]
    api.scenario(interface="eth0", steps=steps, duration="1m")

    report = traffic.probe(link, 300, frame_bytes=FULL_FRAME_BYTES)

    assert report.lost == []
    processes.wait_until(lambda: results.impairment()["queue"]["size"] == 42)


def test_the_end_lets_out_what_a_stall_holds(link):
    api.scenario(interface="eth0", steps=[{"at": 0, "stall": True, "delay": "100ms"}], duration="600ms")

    report = traffic.probe(link, 20)

    assert report.lost == []
    assert min(report.delays_ms) > 200


@pytest.mark.own
def test_a_bundle_is_cut_into_frames_that_each_wait_for_the_rate(link):
    api.scenario(interface="eth0", steps=[{"at": 0, "rate": "1mbit"}], duration="1m", queue=50)

    with traffic.Flow(link, frame_bytes=FULL_FRAME_BYTES) as flow:
        flow.send_bundled(40)
        report = flow.report()

    assert report.lost == []
    assert report.bits_per_second(4) == pytest.approx(1e6, rel=0.05)


@pytest.mark.old
def test_a_step_that_the_kernel_refuses_ends_the_scenario_and_is_in_the_facts(host):
    steps = [{"at": 0, "delay": 5}, {"at": "1s", "duplicate": 1}]
    api.scenario(interface="eth0", steps=steps)
    api.impair(interface="eth0", match={"port": 1}, delay=9)

    assert "duplicating" in scenarios.wait_for({"state": "failed"})["failure"]
    processes.wait_until(lambda: [state["summary"] for state in results.held()] == ["delay 9ms"])
    with pytest.raises(api.UnsupportedError, match="duplicate"):
        api.scenario(interface="eth0", steps=steps)


@pytest.mark.no_netem
def test_a_later_step_that_needs_netem_is_refused_at_the_start(host):
    with witness.untouched(host), pytest.raises(api.UnsupportedError, match="sch_netem"):
        api.scenario(interface="eth0", steps=[{"at": 0, "rate": "1mbit"}, {"at": "1h", "delay": 5}])
