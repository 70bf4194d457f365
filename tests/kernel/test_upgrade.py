"""What the first release left on a host, in the hands of this one. The first release's runner is still alive."""

import json
import time

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import host_files, processes, results, scenarios, traffic, witness
from tests.support.first_release import FirstRelease
from tests.support.host_files import TABLE_SCALE
from tests.support.network import CLIENT_IPV4, SERVER_IPV4, SERVER_IPV6
from tests.support.scenarios import SECOND

own = pytest.mark.own

ONWARD = {SERVER_IPV4: [22]}
JITTER = {"delay": "5ms", "jitter": "1ms"}
EVERY_DROP = {
    "nth": 7,
    "quota": {"bytes": "1GB", "percent": 50},
    "window": {"start": "1h", "outage": "1s", "period": "10s", "jitter": "100ms", "percent": 80},
    "flow": {"one_in": 1000, "fields": ["proto", "dst_port"]},
    "filter": ["tcp port 9", "icmp"],
}
# The first rule of each takes the probes, and loses few of them.
KINDS = {
    "netem": [{"delay": "5ms", "loss": "1%"}],
    "rate": [{"rate": "10mbit"}],
    "burst, and a queue in time": [{"rate": "10mbit", "burst": "32kB", "queue": "80ms"}],
    "burst, and a queue in packets": [{"rate": "10mbit", "burst": "32kB", "queue": 70}],
    "rate and netem": [{**JITTER, "rate": "10mbit", "queue": "90ms", "keep_order": False}],
    "correlated loss": [{"loss": "1%", "loss_correlation": "25%", "ecn": True, "limit": 500}],
    "gemodel and slot": [
        {
            "gemodel": {"p": 1, "r": 70, "bad_loss": 90, "good_loss": 0.1},
            "slot": {"min_delay": "1ms", "max_delay": "2ms", "packets": 30, "bytes": 40000},
        }
    ],
    "seed": [{"loss": "1%", "seed": 42}],
    "reorder, duplicate and corrupt": [
        {
            "delay": "5ms",
            "reorder": "2%",
            "reorder_correlation": "20%",
            "reorder_gap": 3,
            "duplicate": "3%",
            "duplicate_correlation": "10%",
            "corrupt": "1%",
            "corrupt_correlation": "5%",
        }
    ],
    "built-in table": [{**JITTER, "distribution": "paretonormal"}],
    "operator's table": [{**JITTER, "distribution": "early"}],
    "scopes": [
        {"match": {"proto": "udp", "dst_port": "5200-5210"}, "exclude": [{"port": 5202}], "priority": 3, "delay": 5},
        {"match": {"dst": ["fd77::/64", "10.9.0.0/16"], "src_port": [80, 443]}, "layer": "wan", "rate": "5mbit"},
        {"match": {"vlan": [7, "20-29"]}, "layer": "lab", "priority": -1, **JITTER, "distribution": "normal"},
        {"match": {"host": "10.8.0.1"}, **JITTER, "distribution": "early", "rate": "2mbit", "queue": 9},
    ],
    "spared peers": [{"delay": "5ms", "management": "spare"}],
    "impaired management": [{"delay": "5ms", "management": "impair", "expire": "10m"}],
    "ingress": [{"direction": "ingress", "delay": "5ms", "rate": "10mbit"}],
    "scoped ingress": [
        {"direction": "ingress", "match": {"dst_port": 5201}, "delay": "5ms"},
        {"direction": "both", "match": {"src": SERVER_IPV6}, "drop": {"nth": 2}},
    ],
    "every drop mode": [{"drop": EVERY_DROP, "seed": 3}],
    "single window": [{"drop": {"window": {"start": "1h", "outage": "1s"}}, "rate": "10mbit"}],
    "no txqueuelen": [{"rate": "10mbit"}, {"direction": "ingress", "match": {"port": 80}, "rate": "1mbit"}],
}
EACH_KIND = [pytest.param(kind, marks=[pytest.mark.smoke] if kind == "seed" else []) for kind in KINDS]
NEWCOMER = {"layer": "new", "match": {"port": 7}, "rate": "3mbit"}
FIRST_CALLS = {
    "read": api.read,
    "joined": lambda interface: api.impair(interface=interface, **NEWCOMER),
}


@pytest.fixture
def table():
    with host_files.table("early", [-TABLE_SCALE] * 8) as path:
        yield path


@pytest.fixture(scope="module")
def release():
    with FirstRelease() as started:
        yield started


@pytest.fixture
def old(link, release):
    """The first release on the client. Its runner waits for the end of a rule on eth1."""
    link.client.add_interfaces("eth1")
    release.enter(str(link.client.path))
    release.impair(interface="eth1", rate="1mbit", expire="10m")
    assert len(processes.runners(link.client)) == 1
    return release


def without(found, *keys):
    return {key: value for key, value in found.items() if key not in keys}


def steady(facts):
    """An interface's facts as they go over JSON, without what moves with the clock."""
    clocks = ("monotonic_ns", "wall_clock_ns", "expires_in_ns")
    found = {
        "status": facts["status"],
        "divergences": facts["divergences"],
        "rules": [{**rule, "expire": "expire" in rule} for rule in facts["rules"]],
        "applied": [without(state, *clocks) for state in facts["applied"]],
        "scenarios": [without(state, "worst_lateness_ns") for state in facts["scenarios"]],
    }
    return json.loads(json.dumps(found))


def deadlines_s(facts):
    return [(state["monotonic_ns"] + state["expires_in_ns"]) / 1e9 for state in facts if "expires_in_ns" in state]


def assert_read_whole(old):
    reported, found = old.read("eth0")["eth0"], api.read("eth0")["eth0"]
    assert steady(found) == steady(reported)
    assert found["divergences"] == []
    assert deadlines_s(found["applied"]) == pytest.approx(deadlines_s(reported["applied"]), abs=1)


def rules(interface="eth0"):
    facts = steady(api.read(interface)[interface])
    assert facts["divergences"] == []
    return facts["rules"]


def earlier_rules(interface="eth0"):
    return [rule for rule in rules(interface) if rule["layer"] != NEWCOMER["layer"]]


def netem_delays_ms(namespace):
    netems = (qdisc["options"] for qdisc in witness.qdiscs(namespace) if qdisc["kind"] == "netem")
    return [round(1000 * options.get("delay", {}).get("delay", 0)) for options in netems]


def assert_no_runner_is_left(namespace):
    """Once the rule on eth1, which must still have its deadline, is gone."""
    assert [(rule["rate"], rule["expire"]) for rule in rules("eth1")] == [("1mbit", True)]
    api.clear(interface="eth1")
    processes.wait_until(lambda: not processes.runners(namespace))


def snapshot(namespace):
    """Without eth1, whose rule is there from the start."""
    found = witness.snapshot(namespace)
    devices = without(found["links"], "eth1")
    qdiscs = [qdisc for qdisc in found["qdiscs"] if qdisc["dev"] in devices]
    return devices, qdiscs


def assert_cleared(namespace, start, interface="eth0"):
    api.clear(interface=interface)
    assert_no_runner_is_left(namespace)
    assert snapshot(namespace) == start


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("kind", EACH_KIND)
def test_a_rule_is_read_repeated_changed_and_cleared(link, old, kind):
    if kind == "no txqueuelen":
        link.client.ip("link set eth0 txqueuelen 0")
    start, first = snapshot(link.client), KINDS[kind][0]
    onward = ONWARD if "management" in first else {}
    controller = api.Controller(onward=onward)
    old.impair(interface="eth0", rules=KINDS[kind], onward=onward)

    with witness.watching(link.client) as written:
        assert_read_whole(old)
        assert not written()
        assert not api.impair(interface="eth0", rules=KINDS[kind], controller=controller)["changed"]
        # Restarting a countdown takes a write.
        assert "expire" in first or not written()

    held = rules()
    place = {key: first[key] for key in ("direction", "match", "management", "expire") if key in first}
    assert api.impair(interface="eth0", **place, state="merged", delay="80ms", controller=controller)["changed"]

    assert [without(rule, "delay") for rule in rules()] == [without(rule, "delay") for rule in held]
    assert netem_delays_ms(link.client).count(80) == 1
    path, address = (link.reversed(), CLIENT_IPV4) if first.get("direction") == "ingress" else (link, SERVER_IPV4)
    assert traffic.probe(path, 30, quiet_s=0.3, address=address).median_delay_ms > 70
    assert_cleared(link.client, start)


@pytest.fixture
def every_rule(link, table):
    """The rules of every kind, each kind for an interface `lanN` of its own."""
    names = {kind: f"lan{number}" for number, kind in enumerate(KINDS)}
    link.client.add_interfaces(*names.values())
    link.client.ip(f"link set {names['no txqueuelen']} txqueuelen 0")
    return [{**rule, "interface": name} for kind, name in names.items() for rule in KINDS[kind]]


def lan_rules(reader=api):
    """By interface, and with the newcomer last."""
    found = {name: steady(facts) for name, facts in reader.read("lan*").items()}
    assert [facts["divergences"] for facts in found.values()] == [[]] * len(KINDS)
    return {
        name: sorted(facts["rules"], key=lambda rule: rule["layer"] == NEWCOMER["layer"])
        for name, facts in found.items()
    }


def test_every_rule_is_cleared_by_the_first_call(link, old, every_rule):
    start = snapshot(link.client)
    old.impair(rules=every_rule)

    assert_cleared(link.client, start, "lan*")


def test_every_rule_stays_whole_when_another_joins_it(link, old, every_rule):
    start = snapshot(link.client)
    old.impair(rules=every_rule)
    reported = lan_rules(old)

    api.impair(interface="lan*", **NEWCOMER)

    assert {name: held[:-1] for name, held in lan_rules().items()} == reported
    assert_cleared(link.client, start, "lan*")


def test_every_rule_comes_back_from_an_unconfirmed_change(old, every_rule):
    old.impair(rules=every_rule)
    reported = lan_rules(old)
    old.change(step="apply", name="trial", state="overridden", rules=[{"interface": "lan*", "rate": "9mbit"}])

    assert api.change(step="revert", name="trial")["changed"]

    assert lan_rules() == reported


@pytest.mark.parametrize("first_call", FIRST_CALLS)
def test_every_rule_expires_and_nothing_else_goes(link, old, every_rule, first_call):
    start = snapshot(link.client)
    deadline_s = max(deadlines_s(old.impair(rules=[{**rule, "expire": "2s"} for rule in every_rule])["applied"]))

    FIRST_CALLS[first_call]("lan*")

    time.sleep(max(deadline_s - time.monotonic(), 0))
    # Not through the API, which would start another runner.
    processes.wait_until(lambda: not netem_delays_ms(link.client))
    left = [[NEWCOMER["layer"]] if first_call == "joined" else []] * len(KINDS)
    processes.wait_until(lambda: [[s["layer"] for s in f["applied"]] for f in api.read("lan*").values()] == left)
    api.clear(interface="lan*", layer=NEWCOMER["layer"])
    assert_cleared(link.client, start)


@own
def test_a_cut_still_spares_its_peers_and_its_exclusions_after_a_change(link, old):
    old.impair(interface="eth0", drop={"nth": 1}, exclude=[{"port": 5202}], management="spare", onward=ONWARD)

    result = api.impair(interface="eth0", **NEWCOMER)

    assert [(peer["address"], peer["port"]) for peer in result["spared"]] == [(SERVER_IPV4, 22)]
    assert [traffic.loss_percent(link, port=port) for port in (5201, 5202)] == [100, 0]
    with traffic.tcp_connection(link, port=22):
        pass


LATER_TASKS = {"merged": {"state": "merged", "rate": "50mbit"}, "joined": NEWCOMER}


@own
@pytest.mark.parametrize("task", LATER_TASKS)
@pytest.mark.parametrize(
    ("drop", "lost"),
    [({"nth": 5}, [4, 9]), ({"quota": {"bytes": 1000}}, [10, 11])],
    ids=["nth", "quota"],
)
def test_a_drop_counter_goes_on(link, old, drop, lost, task):
    old.impair(interface="eth0", drop=drop)

    with traffic.Flow(link) as flow:
        flow.send(7)
        api.impair(interface="eth0", **LATER_TASKS[task])
        flow.send(5)

        assert flow.report(quiet_s=0.2).lost == lost
    assert sum(counters["dropped"] for counters in api.read_stats("eth0")["eth0"]) == len(lost)


@own
@pytest.mark.parametrize("task", LATER_TASKS)
def test_the_clock_of_a_window_goes_on(link, old, task):
    old.impair(interface="eth0", drop={"window": {"start": "700ms", "outage": "1h"}})
    time.sleep(0.7)

    api.impair(interface="eth0", **LATER_TASKS[task])

    assert traffic.loss_percent(link) == 100


@pytest.mark.parametrize("fate", ["edited", "removed"])
def test_a_lone_rule_without_its_table_is_kept_whole_or_the_next_rule_is_refused(link, old, table, fate):
    old.impair(interface="eth0", delay="100ms", jitter="60ms", distribution="early")
    host_files.write_table(table, [TABLE_SCALE] * 8)
    if fate == "removed":
        table.unlink()
    held, start = rules(), witness.snapshot(link.client)

    with witness.watching(link.client) as written:
        try:
            outcome = api.impair(interface="eth0", **NEWCOMER)
        except api.UnsupportedError as error:
            outcome = error
        if isinstance(outcome, api.UnsupportedError):
            assert "Put the file back" in str(outcome)
            assert (written(), witness.snapshot(link.client)) == (False, start)
        else:
            assert len(rules()) == 2

    assert earlier_rules() == held
    # The table that the kernel holds takes the whole jitter off every delay.
    report = traffic.probe(link, 30, per_second=250)
    assert min(report.delays_ms) > 39
    assert report.median_delay_ms < 70


EARLIER = {"interface": "eth0", "delay": "30ms", "rate": "5mbit", "queue": 30, "priority": 3, "exclude": [{"port": 22}]}
SLOW = [{"at": 0, "delay": "10ms", "rate": "1mbit"}, {"at": "10m", "delay": "60ms"}]
SCENARIOS = {
    "playing": {"steps": SLOW, "repeat": 3},
    "stalled": {"steps": [{"at": 0, "stall": True}, {"at": "10m", "rate": "1mbit"}]},
    "waiting": {"steps": SLOW, "start_at": int(time.time()) + 86400},
    "dropping": {"steps": [{"at": 0, "drop": {"nth": 2}}], "duration": "10m", "direction": "both"},
}


@pytest.mark.parametrize(("kind", "ending"), [*((kind, "cleared") for kind in SCENARIOS), ("playing", "changed")])
def test_a_scenario_is_read_repeated_and_stopped(link, old, kind, ending):
    start = snapshot(link.client)
    old.impair(**EARLIER)
    started = scenarios.start_ns(old.scenario(interface="eth0", **SCENARIOS[kind]))
    if kind == "stalled":
        # The player that takes over tells the plug again what it cannot read.
        api.read("eth0")
    # A player writes once when it starts.
    time.sleep(0.3)

    with witness.watching(link.client) as written:
        assert_read_whole(old)
        again = api.scenario(interface="eth0", **SCENARIOS[kind])
        assert not written()
    assert (again["changed"], scenarios.start_ns(again)) == (False, started)

    if ending == "changed":
        (held,) = rules()
        api.impair(interface="eth0", state="merged", delay="80ms")
        assert rules() == [{**held, "delay": "80ms"}]
        assert traffic.least_delay_ms(link) > 79
    assert_cleared(link.client, start)


def assert_went_back(link, held, first_call):
    processes.wait_until(lambda: netem_delays_ms(link.client) == [30])
    assert scenarios.wait_for({"state": "finished"})["failure"] is None
    assert not any("scenario" in state for state in results.held())
    assert (earlier_rules(), len(rules())) == (held, 1 + (first_call == "joined"))
    assert_no_runner_is_left(link.client)


@pytest.mark.parametrize("first_call", FIRST_CALLS)
def test_a_scenario_goes_on_stepping_and_then_goes_back(link, old, first_call):
    old.impair(**EARLIER)
    held = steady(old.read("eth0")["eth0"])["rules"]
    steps = [{"at": 0, "delay": "10ms"}, {"at": "200ms", "delay": "60ms"}]
    started = scenarios.start_ns(old.scenario(interface="eth0", steps=steps, repeat="forever", expire="3s"))

    FIRST_CALLS[first_call]("eth0")

    for delay_ms in (60, 10, 60):
        processes.wait_until(lambda delay_ms=delay_ms: delay_ms in netem_delays_ms(link.client))
    assert scenarios.state()["start_wall_clock_ns"] == started
    assert_went_back(link, held, first_call)


def test_a_waiting_scenario_starts_at_its_time(link, old):
    old.impair(**EARLIER)
    held = steady(old.read("eth0")["eth0"])["rules"]
    steps = [{"at": 0, "delay": "60ms"}, {"at": "1s"}]
    started = scenarios.start_ns(old.scenario(interface="eth0", steps=steps, start_at="+1500ms"))

    api.impair(interface="eth0", **NEWCOMER)

    processes.wait_until(lambda: 60 in netem_delays_ms(link.client))
    assert time.time_ns() >= started
    assert_went_back(link, held, "joined")


def test_a_stall_holds_its_packets_and_lets_them_go(link, old):
    steps = [{"at": 0, "stall": True}, {"at": "1500ms", "rate": "10mbit"}, {"at": "10m"}]
    started = scenarios.start_ns(old.scenario(interface="eth0", steps=steps))

    api.impair(interface="eth0", **NEWCOMER)

    report = traffic.probe(link, 10, quiet_s=5)
    assert report.lost == []
    assert report.arrivals[0].at_ns > started + 1.4 * SECOND


CHANGES = {
    "replaces": [{"interface": "eth0", "rate": "9mbit"}, {"interface": "eth0", "match": {"port": 80}, "rate": "8mbit"}],
    "removes": [{"interface": "eth0", "rate": 0}],
}


def propose(old, kind, within):
    """Returns the rules before the change and after it."""
    old.impair(interface="eth0", rate="5mbit", burst="20kB", queue=30, drop={"nth": 9}, exclude=[{"port": 22}])
    before = steady(old.read("eth0")["eth0"])["rules"]
    old.change(step="apply", name="trial", within=within, rules=CHANGES[kind])
    return before, steady(old.read("eth0")["eth0"])["rules"]


@own
@pytest.mark.parametrize("first_call", FIRST_CALLS)
@pytest.mark.parametrize("step", ["confirm", "revert"])
@pytest.mark.parametrize("kind", CHANGES)
def test_an_unconfirmed_change_is_confirmed_or_reverted(link, old, kind, step, first_call):
    start = snapshot(link.client)
    before, after = propose(old, kind, within="10m")
    assert_read_whole(old)
    FIRST_CALLS[first_call]("eth0")
    assert {(item["interface"], item["layer"]) for item in api.change(step="survey")["unconfirmed"]} == {
        ("eth0", "default")
    }

    api.change(step="verify", name="trial")
    api.change(step=step, name="trial")

    assert earlier_rules() == (after if step == "confirm" else before)
    assert api.change(step="survey")["unconfirmed"] == []
    assert_cleared(link.client, start)


@own
@pytest.mark.parametrize("first_call", FIRST_CALLS)
@pytest.mark.parametrize("kind", CHANGES)
def test_an_unconfirmed_change_goes_back_by_itself(link, old, kind, first_call):
    before, _after = propose(old, kind, within="1s")

    FIRST_CALLS[first_call]("eth0")

    # Not through the API, which would start another runner.
    processes.wait_until(lambda: "blackhole" in {qdisc["kind"] for qdisc in witness.qdiscs(link.client, "eth0")})
    processes.wait_until(lambda: not api.change(step="survey")["unconfirmed"])
    assert (earlier_rules(), len(rules())) == (before, 1 + (first_call == "joined"))
    assert_no_runner_is_left(link.client)


@own
def test_a_confirmed_change_is_undone_by_the_text_that_its_release_gave(old):
    before, _after = propose(old, "replaces", within="10m")
    undo = old.change(step="verify", name="trial")["undo"]
    old.change(step="confirm", name="trial")

    assert api.change(step="revert", name="trial", undo=undo)["changed"]

    assert rules() == before
