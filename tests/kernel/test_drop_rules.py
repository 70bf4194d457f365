"""`drop` as part of a rule: its state, its neighbours, its privileges and its end."""

import subprocess
import sys

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import faults, gates, processes, results, traffic, users, witness

EVERY_MODE = {
    "nth": 4,
    "quota": {"bytes": 10**9, "percent": "12.5%"},
    "window": {"start": "1d", "outage": "2s", "percent": "50%", "period": "10s", "jitter": "500ms"},
    "flow": {"fields": ["src", "dst", "src_port", "dst_port", "proto"], "one_in": 10**9},
    "filter": ["udp[8:4] = 0", "vlan 7"],
}


def lost(link, count, **options):
    return traffic.probe(link, count, quiet_s=0.1, **options).lost


def facts():
    return api.read("eth0")["eth0"]


@pytest.mark.own
def test_counters_and_windows_outlast_every_change_but_their_own(link):
    drop = {"nth": 4, "window": {"start": "1h", "outage": "1s"}}
    api.impair(interface="eth0", drop=drop)
    origin_ns = gates.window_origin_ns(link.client)
    changes = [
        {"drop": drop},
        {"drop": drop, "rate": "1gbit"},
        {"drop": drop, "expire": "1h", "priority": 3, "exclude": [{"port": 22}], "seed": 9},
        {"match": {"port": 80}, "rate": "1mbit", "direction": "both"},
        {"state": "merged", "drop": {"filter": "tcp", "quota": {"bytes": "1GB"}}},
        {"state": "merged", "drop": {"quota": 0}},
        {"state": "overridden", "drop": drop},
    ]

    assert lost(link, 2) == []
    for change in changes:
        api.impair(interface="eth0", **change)
        assert lost(link, 4) == [1], change
        assert gates.window_origin_ns(link.client) == origin_ns
    assert api.read_stats("eth0")["eth0"][0]["dropped"] == len(changes)

    api.impair(interface="eth0", drop={"nth": 3, "window": {"start": "2h", "outage": "1s"}})
    assert lost(link, 4) == [2]
    assert gates.window_origin_ns(link.client) > origin_ns


def test_drops_come_before_the_delay_and_the_queue(link):
    api.impair(interface="eth0", drop={"nth": 2}, delay="20ms", limit=10)

    report = traffic.probe(link, 20, quiet_s=0.3)

    assert report.lost == list(range(1, 20, 2))
    assert min(report.delays_ms) >= 20


def test_no_packet_escapes_the_pattern_while_the_rule_changes_shape(link):
    api.impair(interface="eth0", drop={"nth": 5})

    with traffic.Flow(link) as flow:
        with flow.streaming(per_second=1000):
            for options in ({"delay": "20ms"}, {"delay": "10ms", "rate": "10mbit"}, {"rate": "10mbit"}, {}):
                api.impair(interface="eth0", drop={"nth": 5, "filter": f"tcp port {len(options)}"}, **options)
        report = flow.report(quiet_s=0.3)

    assert report.lost == list(range(4, report.sent, 5)) != []


@pytest.mark.old
@pytest.mark.modern
def test_a_seed_is_kept_for_drop_where_netem_ignores_it(host):
    task = {"interface": "eth0", "drop": {"quota": {"bytes": 1, "percent": 5}}, "loss": 1, "seed": 7}
    expected = [] if api.capabilities()["seed"] else [("seed", "unsupported-by-backend")]

    outcomes = [api.impair(**task, check_mode=check_mode) for check_mode in (True, False, True, False)]

    assert [results.reasons(outcome) for outcome in outcomes] == [expected] * 4
    assert [outcome["changed"] for outcome in outcomes] == [True, True, False, False]
    assert results.impairment()["seed"] == 7


@pytest.mark.own
def test_each_rule_counts_only_its_own_packets(link):
    api.impair(
        interface="eth0",
        rules=[
            {"match": {"dst_port": "1-2"}, "exclude": [{"dst_port": 2}], "drop": {"nth": 2}},
            {"match": {"dst_port": 3}, "drop": {"nth": 3}},
            {"direction": "ingress", "drop": {"nth": 5}},
        ],
    )

    assert [lost(link, 5, port=port) for port in (1, 2, 3, 4, 1)] == [[1, 3], [], [2], [], [0, 2, 4]]
    assert lost(link.reversed(), 10, address="10.77.0.1") == [4, 9]
    assert sorted(rule["dropped"] for rule in api.read_stats("eth0")["eth0"]) == [1, 2, 5]


@pytest.mark.own
def test_expiry_removes_one_rule_and_leaves_the_count_of_another_and_other_owners_filters(link):
    link.client.tc("qdisc add dev eth0 clsact", "filter add dev eth0 egress prio 1 bpf bytecode '1,6 0 0 0'")
    start = witness.snapshot(link.client)
    api.impair(interface="eth0", match={"port": 1}, drop={"nth": 4})
    assert lost(link, 2, port=1) == []

    api.impair(interface="eth0", direction="both", drop=EVERY_MODE, expire="300ms")
    processes.wait_until(lambda: len(results.held()) == 1)

    assert (lost(link, 4, port=1), lost(link, 4)) == ([1], [])
    api.clear()
    assert witness.snapshot(link.client) == start


@pytest.mark.own
@pytest.mark.parametrize(
    "task",
    [
        {"drop": {"nth": 9, "window": {"outage": "1s"}, "filter": "tcp"}, "rate": "1mbit"},
        {"state": "overridden", "match": {"port": 1}, "drop": {"nth": 2}},
        {"drop": 0},
    ],
    ids=["change", "move", "remove"],
)
def test_a_failure_at_any_write_brings_back_the_rule_and_its_window(host, task):
    def set_the_scene():
        api.clear()
        api.impair(interface="eth0", drop=EVERY_MODE, seed=3)

    def run():
        api.impair(interface=["eth0", "eth1"], **task)

    set_the_scene()
    writes = faults.count_calls("write", run)
    set_the_scene()
    start = facts()["rules"], gates.window_origin_ns(host)

    for write in range(writes):
        with faults.failing("write", at=write), pytest.raises(api.ChaosError, match=faults.MESSAGE):
            run()
        assert (facts()["rules"], gates.window_origin_ns(host)) == start, f"write {write} of {writes}"
        assert (facts()["divergences"], results.status("eth1")) == ([], "clean")


_OURS = "protocol all handle 0x7ca05 bpf bytecode '1,6 0 0 0'"
TAMPERING = {
    "a program removed": ("filter del dev eth0 parent {gate} prio 2", "quota"),
    "a program swapped": (f"filter replace dev eth0 parent {{gate}} prio 2 {_OURS}", "quota"),
    "an expression swapped": (f"filter replace dev eth0 parent {{gate}} prio 1024 {_OURS}", "filter"),
    "the exit removed": ("filter del dev eth0 parent {gate} prio 65520", "rate"),
    "every program removed": ("filter del dev eth0 parent {gate}", "drop"),
    "the sink swapped": ("qdisc replace dev eth0 parent 7ca3:2000 handle 9: pfifo", "drop"),
    "the sink removed": ("class del dev eth0 classid 7ca3:2000", "drop"),
}


@pytest.mark.own
@pytest.mark.parametrize("how", TAMPERING)
def test_what_tc_changed_reads_as_altered_and_is_mended_by_a_repeat(link, how):
    command, gone = TAMPERING[how]
    task = {"interface": "eth0", "rate": "1gbit", "drop": {"nth": 4, "quota": {"bytes": "1GB"}, "filter": "tcp"}}
    api.impair(**task)
    assert lost(link, 2) == []

    link.client.tc(command.format(gate=gates.classes(link.client)[0]))

    assert results.reasons(facts()) == [("qdisc-tree", "foreign-state")]
    in_force = {name for rule in facts()["rules"] for name in (*rule, *rule.get("drop", ()))}
    assert gone not in in_force
    assert api.impair(**task)["changed"]
    assert facts()["divergences"] == []
    assert lost(link, 4) == ([3] if how == "every program removed" else [1])


@pytest.mark.old
@pytest.mark.modern
@pytest.mark.no_netem
def test_it_all_works_with_three_capabilities(link):
    start = witness.outline(link.client)
    task = {"interface": "eth0", "drop": EVERY_MODE, "seed": 5}
    three = (users.BPF, users.NET_ADMIN, users.NET_RAW)

    def apply():
        assert api.impair(**task)["changed"]
        found = api.capabilities()
        assert (found["cbpf"], found["ebpf"], found["ebpf_modes"]) == (True, True, ["nth", "quota", "window", "flow"])

    def repeat():
        assert not api.impair(**task)["changed"]
        assert api.impair(**task, rate="1gbit")["changed"]

    def read():
        (rule,) = facts()["rules"]
        assert (rule["drop"], rule["seed"], facts()["divergences"]) == (EVERY_MODE, 5, [])
        assert api.read_stats("eth0")["eth0"][0]["dropped"] == 5
        assert api.capabilities()["ebpf"] == "unknown"

    users.run_with(three, apply)
    assert lost(link, 6) == [0, 3]
    users.run_with(three, repeat)
    assert lost(link, 6) == [0, 1, 5]
    users.run_with((), read)
    users.run_with(three, api.clear)
    assert witness.outline(link.client) == start


@pytest.mark.own
@pytest.mark.old
def test_without_cap_bpf_only_a_new_ebpf_program_is_refused(host):
    api.impair(interface="eth0", drop={"nth": 3})

    def refused():
        for check_mode in (False, True):
            with pytest.raises(api.UnsupportedError, match=r"drop\.nth needs CAP_BPF.*chaos_setcap"):
                api.impair(interface=["eth1", "eth0"], drop={"nth": 4}, check_mode=check_mode)

    def allowed():
        found = api.capabilities()
        assert (found["cbpf"], found["ebpf"], found["ebpf_modes"]) == (True, False, [])
        assert api.impair(interface="eth0", state="merged", drop={"filter": "vlan 7"}, rate="1mbit")["changed"]
        assert api.impair(interface="eth1", drop={"nth": 1})["changed"]
        assert api.clear()["changed"]

    with witness.untouched(host):
        users.run_with([users.NET_ADMIN], refused)
    users.run_with([users.NET_ADMIN], allowed)


@pytest.mark.old
def test_the_strictest_verifier_takes_every_shape_of_program(network, enter):
    host = enter(network.tun().client)
    host.add_interfaces("eth1")
    shapes = [
        {"quota": {"bytes": 1}, "window": {"outage": "1s"}, "flow": {"one_in": 1, "fields": "proto"}},
        {"window": {"outage": "1s", "period": "2s"}, "flow": {"one_in": 2, "fields": "src, dst_port"}},
        EVERY_MODE | {"filter": 0},
    ]

    def load():
        for drop in shapes:
            assert api.impair(interface=["eth0", "eth1"], drop=drop)["changed"]

    users.run_with([users.BPF, users.NET_ADMIN], load)


_PLAIN_TASKS = f"""
import sys
from {api.__package__}._ansible import quick_start
from {api.__package__} import api
api.impair(interface="eth0", direction="both", match={{"port": 1}}, rate="1mbit")
api.read(stats=True)
api.clear()
print(*(name.rpartition(".")[2] for name in sys.modules if name.startswith("{api.__package__}.")))
"""


@pytest.mark.own
def test_tasks_without_drop_import_none_of_its_code(host):
    imported = subprocess.check_output([sys.executable, "-c", _PLAIN_TASKS], text=True, timeout=60).split()

    assert "classifier" in imported
    assert not {"drops", "drop_class", "expressions", "extended", "bpf_syscall", "pcap"} & set(imported)
