"""A scenario's life beside other writers. These use rates, which need no netem."""

import os
import re
import sys
import time

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._engine.writer import Writer
from tests.support import processes, results, scenarios, traffic, witness
from tests.support.scenarios import SECOND

pytestmark = pytest.mark.own

SLOW = [{"at": 0, "rate": "1mbit"}, {"at": "10m", "rate": "2mbit"}]
BRIEF = [{"at": 0, "rate": "1mbit"}, {"at": "150ms", "rate": "2mbit"}]
RESTLESS = {"steps": [{"at": f"{step}ms", "rate": f"{1 + step}mbit"} for step in range(10)], "repeat": "forever"}


def summaries(interface="eth0"):
    return [state["summary"] for state in results.held(interface)]


def class_rates(host):
    words = host.tc("class show dev eth0").split()
    return [words[at + 1] for at, word in enumerate(words) if word == "rate" and words[at + 1].endswith("Mbit")]


def test_steps_follow_each_other_and_leave_the_interface_as_it_was(host):
    clean = witness.snapshot(host)

    result = api.scenario(interface="eth0", direction="both", steps=[*BRIEF[:1], {"at": "500ms", "rate": "2mbit"}])

    assert result["changed"]
    assert [state["summary"] for state in result["applied"]] == ["scenario: rate 1mbit"] * 2
    assert [(item["state"], item["step"], item["steps"]) for item in result["scenarios"]] == [("playing", 1, 2)] * 2
    processes.wait_until(lambda: class_rates(host) == ["2Mbit"])
    assert time.time_ns() >= scenarios.start_ns(result) + SECOND // 2
    processes.wait_until(lambda: not processes.runners(host))
    assert witness.snapshot(host) == clean
    facts = api.read("eth0")["eth0"]["scenarios"]
    assert [(item["state"], item["step"], item["failure"]) for item in facts] == [("finished", 2, None)] * 2
    assert all(item["worst_lateness_ns"] > 0 for item in facts)
    assert not api.clear()["changed"]
    assert api.read("eth0")["eth0"]["scenarios"] == []


def test_the_default_queue_holds_its_time_of_small_packets(link):
    api.scenario(interface="eth0", steps=SLOW)

    # 50 ms at this rate are five full frames, or 62 of these.
    assert traffic.probe(link, 60, frame_bytes=100).lost == []


def test_the_earlier_rule_holds_until_the_first_step_and_comes_back_after_the_last(host):
    api.impair(interface="eth0", rate="5mbit", queue=30, priority=3, exclude=[{"port": 22}])
    earlier = results.lasting(results.held())

    result = api.scenario(interface="eth0", steps=BRIEF, repeat=2, start_at="+1s")

    assert result["applied"][0]["summary"] == "scenario: rate 5mbit queue 30"
    assert result["scenarios"][0]["state"] == "waiting"
    (resting,) = api.read("eth0")["eth0"]["rules"]
    assert [{"match": {}, "exclude": [], "expire": "never", **resting}] == result["before"]
    assert scenarios.wait_for({"state": "finished"})["round"] == 2
    processes.wait_until(lambda: results.lasting(results.held()) == earlier)


def test_repeating_the_task_restarts_nothing_and_other_steps_do(host):
    first = api.scenario(interface="eth0", steps=SLOW)
    time.sleep(0.2)

    with witness.untouched(host):
        again = api.scenario(interface="eth0", steps=SLOW, start_at="+5s")
    other = api.scenario(interface="eth0", steps=SLOW, repeat=2)

    assert (again["changed"], scenarios.start_ns(again)) == (False, scenarios.start_ns(first))
    assert "start_at has no effect" in again["warnings"][0]
    assert other["changed"]
    assert scenarios.state()["start_wall_clock_ns"] > scenarios.start_ns(first)


def test_check_mode_predicts_the_diff_and_starts_nothing(host):
    with witness.untouched(host):
        rehearsal = api.scenario(interface="eth0", steps=SLOW, check_mode=True)

    assert not processes.runners(host)
    assert rehearsal["changed"]
    assert rehearsal["scenarios"][0]["predicted"]
    assert rehearsal["diff"] == api.scenario(interface="eth0", steps=SLOW)["diff"]


def test_clear_stops_it_for_good(host):
    clean = witness.snapshot(host)
    api.impair(interface="eth0", rate="5mbit")
    api.scenario(interface="eth0", **RESTLESS)

    assert api.clear(interface="eth0")["changed"]

    processes.wait_until(lambda: not processes.runners(host))
    assert witness.snapshot(host) == clean
    assert api.read("eth0")["eth0"]["scenarios"] == []


@pytest.mark.parametrize(
    ("state", "summary"), [("replaced", "rate 77mbit"), ("merged", "rate 77mbit queue 30")], ids=["replaced", "merged"]
)
def test_a_new_rule_stops_it_and_is_never_written_over(host, state, summary):
    api.impair(interface="eth0", rate="5mbit", queue=30)
    api.scenario(interface="eth0", **RESTLESS)
    scenarios.wait_for({"state": "playing"})

    api.impair(interface="eth0", rate="77mbit", state=state)

    with witness.untouched(host):
        processes.wait_until(lambda: not processes.runners(host))
    assert summaries() == [summary]
    assert scenarios.state()["state"] == "stopped"


def test_a_thousand_steps_a_second_leave_room_for_other_writers(host):
    api.scenario(interface="eth0", direction="both", **RESTLESS)

    for port in range(1, 6):
        api.impair(interface="eth0", match={"port": port}, rate="3mbit")
    api.clear(interface="eth0", match={"port": 1})

    facts = api.read("eth0")["eth0"]
    assert (len(facts["applied"]), facts["divergences"]) == (6, [])
    reached = facts["scenarios"][0]["round"]
    processes.wait_until(lambda: api.read("eth0")["eth0"]["scenarios"][0]["round"] > reached)


def test_a_clean_step_passes_packets_on_to_the_next_rule(link):
    api.impair(interface="eth0", drop={"nth": 1}, priority=-1, layer="below")
    steps = [{"at": 0, "rate": 0}, {"at": "700ms", "rate": "9mbit"}, {"at": "1.4s", "rate": 0}, {"at": "1m"}]
    api.scenario(interface="eth0", steps=steps)
    losses = []

    for step in (1, 2, 3):
        scenarios.wait_for({"step": step})
        losses.append(traffic.loss_percent(link))

    assert losses == [100, 0, 100]


def test_a_step_can_drop(link):
    api.scenario(interface="eth0", steps=[{"at": "500ms", "drop": {"nth": 2}}], duration="1m")

    assert traffic.loss_percent(link) == 0
    scenarios.wait_for({"step": 1})
    assert traffic.loss_percent(link) == 50


def test_expire_ends_it_early(host):
    api.impair(interface="eth0", rate="5mbit")

    api.scenario(interface="eth0", steps=SLOW, expire="1s")

    processes.wait_until(lambda: summaries() == ["rate 5mbit"])
    assert scenarios.state()["state"] == "finished"


def test_a_start_in_the_past_joins_at_the_step_that_is_due(host):
    result = api.scenario(interface="eth0", steps=SLOW, start_at=time.time() - 700)

    assert (result["scenarios"][0]["step"], class_rates(host)) == (2, ["2Mbit"])
    with witness.untouched(host), pytest.raises(api.InputError, match="the scenario is over"):
        api.scenario(interface="eth1", steps=SLOW, start_at=time.time() - 1300)


def test_the_successor_of_a_killed_runner_joins_in_and_owns_up(host):
    steps = [{"at": f"{step * 100}ms", "rate": f"{1 + step}mbit"} for step in range(100)]
    started = scenarios.start_ns(api.scenario(interface="eth0", steps=steps))
    scenarios.wait_for({"step": 2})
    processes.kill_runners(host)
    time.sleep(0.5)

    api.read("eth0")
    processes.wait_until(lambda: scenarios.state()["skipped_steps"] >= 3)

    facts = scenarios.state()
    assert facts["worst_lateness_ns"] >= 0.4 * SECOND
    assert (facts["state"], facts["start_wall_clock_ns"]) == ("playing", started)


def test_steps_that_no_one_was_there_to_play_show_as_lateness(host):
    steps = [{"at": 0, "rate": "1mbit"}, {"at": "500ms", "rate": "2mbit"}]
    started = scenarios.start_ns(api.scenario(interface="eth0", steps=steps))
    processes.kill_runners(host)
    scenarios.sleep_until(started + SECOND)

    facts = scenarios.wait_for({"state": "finished"})

    assert (facts["step"], facts["worst_lateness_ns"]) == (1, SECOND // 2)
    processes.wait_until(lambda: results.status() == "clean")


def test_it_fails_and_goes_back_when_someone_takes_its_class_apart(host):
    api.impair(interface="eth0", rate="5mbit")
    api.scenario(interface="eth0", steps=SLOW)
    time.sleep(0.2)

    classid = host.tc("class show dev eth0").split()[2]
    host.tc(f"class change dev eth0 classid {classid} htb rate 3mbit")

    assert "Someone else has changed" in scenarios.wait_for({"state": "failed"})["failure"]
    processes.wait_until(lambda: summaries() == ["rate 5mbit"])


def test_it_does_not_keep_a_deleted_namespace_alive(host, network):
    container = network.namespace("container")
    host.ip(f"link add outside type veth peer name eth0 netns {container.name}")
    api.scenario(interface="eth0", netns=container.name, **RESTLESS)
    processes.wait_until(lambda: scenarios.state(netns=container.name)["round"] > 1)

    container.remove()

    processes.wait_until(lambda: "outside" not in witness.links(host) and not processes.runners(host))


def test_it_ends_with_its_interface(host):
    api.scenario(interface="eth0", **RESTLESS)

    host.ip("link delete eth0")

    processes.wait_until(lambda: not processes.runners(host))


def test_any_user_sees_the_progress(host):
    api.scenario(interface="eth0", steps=SLOW)

    def look_unprivileged():
        os.setuid(65534)
        assert scenarios.state()["step"] == 1

    assert processes.exit_codes(look_unprivileged) == [0]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"loss": "101%"}, r"steps\[2\].loss"),
        ({"rate": "1mbit", "burst": 100}, r"steps\[2\].burst: 100 is smaller than a frame"),
        ({"jitter": 5, "distribution": "absent"}, r"steps\[2\].distribution: 'absent' needs"),
        ({"drop": {"filter": "no such words"}}, "drop.filter"),
    ],
    ids=["value", "link", "table", "expression"],
)
def test_a_bad_last_step_stops_the_first(host, last, message):
    with witness.untouched(host), pytest.raises(api.InputError, match=message):
        api.scenario(interface="eth0", steps=[*SLOW, {"at": "20m", **last}])

    assert not processes.runners(host)


def test_the_management_path_and_foreign_roots_are_guarded(link):
    link.client.add_interfaces("eth1")
    link.client.tc("qdisc add dev eth1 root handle 1: pfifo")
    onward = api.Controller(onward={"10.77.0.2": [22]})
    cut = [{"at": 0, "drop": {"nth": 1}}, {"at": "1m"}]

    with witness.untouched(link.client):
        with pytest.raises(api.RefusedError, match="management: spare"):
            api.scenario(interface="eth0", steps=cut, controller=onward)
        with pytest.raises(api.InputError, match="Add `expire`"):
            api.scenario(interface="eth0", steps=cut, management="impair", controller=onward)
        with pytest.raises(api.RefusedError, match="force: true"):
            api.scenario(interface="eth1", steps=cut)

    assert api.scenario(interface="eth0", steps=cut, management="spare", controller=onward)["spared"]
    assert traffic.loss_percent(link) == 100
    with traffic.tcp_connection(link, port=22):
        pass


def test_the_rule_that_comes_back_still_spares_the_connection(link):
    onward = api.Controller(onward={"10.77.0.2": [22]})
    api.impair(interface="eth0", drop={"nth": 1}, management="spare", controller=onward)

    api.scenario(interface="eth0", steps=BRIEF, management="impair", expire=60, controller=onward)

    processes.wait_until(lambda: summaries() == ["drop nth 1"])
    with traffic.tcp_connection(link, port=22):
        pass


def test_the_clock_starts_after_a_slow_first_write(host, monkeypatch):
    write = Writer.write
    monkeypatch.setattr(Writer, "write", lambda *arguments: (time.sleep(0.1), write(*arguments)))
    began_ns = time.time_ns()

    result = api.scenario(interface="eth0", steps=SLOW)

    assert scenarios.start_ns(result) > began_ns + 0.6 * SECOND
    assert scenarios.state()["start_wall_clock_ns"] == scenarios.start_ns(result)


def test_a_plain_task_imports_nothing_of_profiles_or_scenarios(host):
    program = (
        f"import sys; from {api.__package__}._ansible import quick_start; from {api.__package__} import api;"
        f"from {api.__package__}._store import directories; directories.all_notes = list;"
        "api.impair(interface='eth0', rate='1mbit', match={'port': 1}); api.read(); api.clear(); print(*sys.modules)"
    )

    loaded = host.run(sys.executable, "-c", program).split()

    assert any(name.endswith("._store.record") for name in loaded)
    unneeded = re.compile(r"\.(script|scenario|player|timeline|notes|profiles|profile_halves)\b")
    assert list(filter(unneeded.search, loaded)) == []
