"""Changes that go back by themselves, and rules that find their own interfaces."""

import os
import signal
import time

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import faults, processes, results, witness

own = pytest.mark.own


@pytest.fixture(autouse=True)
def _nothing_left_waiting(host):
    """A later namespace may get this one's number, and with it its schedule."""
    yield
    api.clear()


def apply(*rules, name="trial", within="1m", **options):
    return api.change(step="apply", name=name, within=within, rules=list(rules), **options)


def step(which, **options):
    return api.change(step=which, name="trial", **options)


def rule(rate, interface="eth0", **more):
    return {"interface": interface, "rate": rate, **more}


def summaries(interface="eth0"):
    return {state["layer"]: state["summary"] for state in api.read(interface)[interface]["applied"]}


def settle(host):
    processes.wait_until(lambda: not processes.runners(host))


@own
def test_an_unconfirmed_change_goes_back_and_leaves_nothing(host):
    api.impair(rules=[rule("1mbit"), rule("2mbit", match={"port": 80}, priority=3, exclude={"host": "10.0.0.1"})])
    start = witness.outline(host)

    apply(rule("5mbit"), rule("6mbit", "eth1", direction="both"), state="overridden", within="1s")
    assert summaries() == {"default": "rate 5mbit"}

    settle(host)
    assert witness.outline(host) == start


@own
def test_a_confirmed_change_stays_and_can_still_be_undone_by_its_record(host):
    api.impair(**rule("1mbit"))
    apply(rule("5mbit"))
    undo = step("verify")["undo"]
    step("confirm")
    settle(host)
    assert not step("revert")["changed"]
    assert summaries() == {"default": "rate 5mbit"}

    assert step("revert", undo=undo)["changed"]
    assert summaries() == {"default": "rate 1mbit"}


@own
def test_going_back_leaves_other_layers_and_what_a_later_task_decided(host):
    api.impair(rules=[rule("1mbit", match={"port": port}) for port in (1, 2, 3, 4)])
    apply(*(rule(rate, match={"port": port}) for port, rate in {1: "5mbit", 2: "5mbit", 3: "5mbit", 4: 0}.items()))
    api.impair(**rule("7mbit", layer="other"))
    api.impair(**rule("8mbit", match={"port": 2}))
    # Neither of these changes anything, and yet each has the last word.
    api.impair(**rule("5mbit", match={"port": 3}))
    api.clear(match={"port": 4})

    with pytest.raises(api.ChaosError, match="no longer as the change left them"):
        step("confirm")
    step("revert")

    held = {state.get("match", {}).get("port"): state["summary"] for state in results.held()}
    assert held == {1: "rate 1mbit", 2: "rate 8mbit", 3: "rate 5mbit", None: "rate 7mbit"}


@own
def test_clearing_ends_the_countdown_even_of_a_removal(host):
    api.impair(**rule("1mbit"))
    apply(rule(0))

    api.clear()

    settle(host)
    assert not step("revert")["changed"]
    assert summaries() == {}


@own
def test_what_someone_else_wrote_is_not_undone(host):
    apply(rule("5mbit"), rule("5mbit", "eth1"))
    host.tc("qdisc replace dev eth0 root handle 7: pfifo")

    with pytest.raises(api.ChaosError, match="no longer as the change left them"):
        step("verify")
    step("revert")

    assert [witness.kinds(host, name) for name in ("eth0", "eth1")] == [["pfifo"], ["noqueue"]]


@own
def test_an_earlier_rule_comes_back_with_the_time_that_it_has_left(host):
    api.impair(rules=[rule("1mbit", expire="100s"), rule("1mbit", "eth1", expire="500ms")])
    apply(rule("5mbit"), rule("5mbit", "eth1"))
    time.sleep(0.6)

    step("revert")

    (state,) = results.held()
    assert 50e9 < state["expires_in_ns"] < 99.5e9
    assert summaries("eth1") == {}


@own
def test_a_writer_that_is_killed_at_any_write_is_undone(host):
    api.impair(**rule("1mbit"))
    start = api.read()["eth0"]["rules"]
    change = (rule("5mbit"), rule("2mbit", match={"port": 80}), rule("3mbit", "eth1"))
    writes = faults.count_calls("write", lambda: apply(*change))
    step("revert")

    for fatal in range(writes):
        api.clear()
        api.impair(**rule("1mbit"))

        def die(fatal=fatal):
            victim = os.getpid()
            with faults.before_each("write", lambda number: number == fatal and os.kill(victim, signal.SIGKILL)):
                apply(*change)

        assert processes.exit_codes(die) == [-signal.SIGKILL]
        step("revert")
        facts = api.read()
        assert (facts["eth0"]["rules"], facts["eth0"]["divergences"], facts["eth1"]["status"]) == (start, [], "clean")


@own
def test_a_failed_change_leaves_no_countdown(host):
    with faults.failing("write", 1), pytest.raises(api.KernelError):
        apply(rule("5mbit"), rule("5mbit", "eth1"))

    assert api.change(step="survey")["unconfirmed"] == []


@own
def test_a_second_change_of_the_same_layer_waits_its_turn(host):
    apply(rule("5mbit"))

    for check_mode in (True, False):
        with pytest.raises(api.RefusedError, match="not confirmed"):
            apply(rule("5mbit"), name="second", check_mode=check_mode)
    apply(rule("6mbit"), name="elsewhere", layer="other")

    waiting = api.change(step="survey")["unconfirmed"]
    assert [(item["interface"], item["layer"]) for item in waiting] == [("eth0", "default"), ("eth0", "other")]


@own
def test_verifying_restarts_the_countdown_and_a_late_confirmation_fails(host):
    apply(rule("5mbit"), within="1h")
    step("verify", within="1s")
    settle(host)

    with pytest.raises(api.ChaosError, match="no longer waiting"):
        step("confirm")
    assert summaries() == {}


@own
def test_a_change_whose_runner_was_killed_is_undone_before_the_next(host):
    apply(rule("5mbit"), within="1s")
    processes.kill_runners(host)
    time.sleep(1)

    assert apply(rule("5mbit"), name="second", check_mode=True)["writes"]
    assert apply(rule("5mbit"), name="second")["changed"]


@own
def test_a_scenario_that_began_later_plays_on(host):
    apply(rule("5mbit"))
    api.scenario(interface="eth0", steps=[{"at": 0, "rate": "2mbit"}, {"at": "100s", "rate": "3mbit"}])

    step("revert")

    assert len(api.read()["eth0"]["scenarios"]) == 1


@own
def test_a_cut_that_comes_back_spares_whom_it_spared(host):
    host.ip("address add 10.1.0.1/24 dev eth0")
    partition = {"state": "overridden", "layer": "partition", "controller": api.Controller(onward={"10.1.0.9": [22]})}
    apply({"match": {"dst": "10.1.0.9"}, "loss": "100%", "management": "spare"}, **partition)
    step("confirm")
    start = witness.outline(host)

    apply(**partition, within="1s")
    assert summaries() == {}
    settle(host)

    assert witness.outline(host) == start
    assert [peer["address"] for peer in api.clear(interface="eth0", layer="none")["spared"]] == ["10.1.0.9"]


@own
def test_a_cut_that_is_undone_after_its_removal_was_confirmed_spares_whom_it_spared(host):
    host.ip("address add 10.1.0.1/24 dev eth0")
    jump_host = api.Controller(onward={"10.1.0.9": [22]})
    api.impair(interface="eth0", drop={"nth": 1}, management="spare", controller=jump_host)
    apply(state="overridden")
    undo = step("verify")["undo"]
    step("confirm")

    step("revert", undo=undo)

    assert [peer["address"] for peer in api.clear(interface="eth0", layer="none")["spared"]] == ["10.1.0.9"]


@own
@pytest.mark.parametrize("write", [0, 1])
def test_a_confirmation_whose_writer_is_killed_is_finished_on_every_interface(host, write):
    def confirm():
        with faults.before_each("write", lambda number: number == write and os.kill(os.getpid(), signal.SIGKILL)):
            step("confirm")

    apply(rule("1mbit"), rule("2mbit", "eth1"), within="3s")

    assert processes.exit_codes(confirm) == [-signal.SIGKILL]

    settle(host)
    assert [summaries(name) for name in ("eth0", "eth1")] == [{"default": "rate 1mbit"}, {"default": "rate 2mbit"}]


@own
def test_taking_a_change_back_leaves_other_interfaces_as_someone_has_changed_them(host):
    api.impair(**rule("1mbit", "eth1"))
    top = witness.stack(host, "eth1")[0]
    host.tc(f"qdisc change dev eth1 parent {top['parent']} handle {top['handle']} tbf rate 5mbit burst 10k limit 10k")

    with witness.untouched(host):
        assert not step("revert")["changed"]


@own
def test_a_bad_rule_is_refused_even_where_its_destination_has_no_route(host):
    with pytest.raises(api.InputError, match="rate: 'fast'"):
        apply({"match": {"dst": "203.0.113.9"}, "rate": "fast"})


@own
def test_a_foreign_root_is_refused(host):
    host.tc("qdisc add dev eth0 root handle 7: pfifo")

    with witness.untouched(host), pytest.raises(api.RefusedError, match="remove_foreign"):
        apply(rule("5mbit"))


def destinations():
    return {
        name: [rule["match"]["dst"] for rule in facts["rules"]] for name, facts in api.read().items() if facts["rules"]
    }


@own
def test_rules_follow_the_routes_and_leave_the_interfaces_that_those_left(host):
    host.ip("address add 10.1.0.1/24 dev eth0", "address add 10.2.0.1/24 dev eth1")
    far = {"match": {"dst": "10.1.0.9,10.2.0.9,10.1.0.1"}, "rate": "1mbit"}
    lost = {"match": {"dst": "10.9.0.9"}, "rate": "1mbit"}

    result = apply(far, lost, state="overridden", layer="wan")
    step("confirm")
    assert destinations() == {"eth0": ["10.1.0.9"], "eth1": ["10.2.0.9"]}
    assert "no route to 10.9.0.9" in result["warnings"][0]

    host.ip("route add 10.2.0.9 via 10.1.0.2")
    apply(far, state="overridden", layer="wan")
    assert destinations() == {"eth0": [["10.1.0.9", "10.2.0.9"]]}


def test_a_tunnel_gets_no_rule_if_its_outer_packets_meet_one(host):
    host.ip(
        "address add 10.1.0.1/24 dev eth0",
        "link add direct up type vxlan id 1 dstport 4789 remote 10.1.0.9",
        "link add gateway up type vxlan id 2 dstport 4789 remote 10.1.0.254",
        "address add 10.5.0.1/24 dev direct",
        "address add 10.6.0.1/24 dev gateway",
    )

    apply({"match": {"dst": "10.1.0.9,10.5.0.9,10.6.0.9"}, "delay": "5ms"}, state="overridden")

    assert destinations() == {"eth0": ["10.1.0.9"], "gateway": ["10.6.0.9"]}


def test_every_option_comes_back(host):
    options = {"delay": "20ms", "jitter": "3ms", "distribution": "normal", "loss": "1%", "rate": "1001bit", "seed": 4}
    api.impair(interface="eth0", **options)
    start = api.read()["eth0"]["rules"]

    apply({"interface": "eth0", "jitter": 0, "corrupt": "2%", "seed": 9}, state="merged")
    step("verify")
    step("revert")

    assert api.read()["eth0"]["rules"] == start
