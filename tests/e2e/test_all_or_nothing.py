"""A host or the controller is lost at each step of a change. Hosts take turns, so `a` is always a step ahead of `b`."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.lab.controller import play
from tests.lab.fleet import extra, job, playbook, reports
from tests.support import processes

OLD, NEW = {"a": [1], "b": [1]}, {"a": [9], "b": [9]}
CHANGE = extra(link="edge", rate="9mbit", confirm_within="6s")
STEPS = ("Survey", "Rehearse", "Apply", "Verify", "Confirm")


def cases(*quick, but=()):
    every = [(step, host) for step in STEPS for host in "ab" if (step, host) not in but]
    return [pytest.param(*case, marks=() if case in quick else pytest.mark.slow) for case in every]


@pytest.fixture
def pair(fleet):
    fleet.add("a", "b")
    fleet.link("edge", "a", "b")
    for host in fleet.hosts.values():
        api.impair(netns=host.name, interface="eth1", rate="1mbit")
    return fleet


def settled(fleet):
    """The rates once no host has a countdown."""
    processes.wait_until(lambda: not any(map(processes.runners, fleet.hosts.values())), timeout_s=60)
    return fleet.rates()


@pytest.mark.parametrize(("step", "host"), cases(("Confirm", "b")))
def test_a_lost_host_leaves_every_host_as_it_was(pair, step, host):
    other = "b" if host == "a" else "a"
    with pair.held(step, host, playbook("impair"), *CHANGE) as (run, finish):
        pair.cut_off(host)
        assert finish() != 0

    assert pair.rates()[other] == OLD[other]
    assert f"{host}: It is unreachable." in reports(run)[0]["failure"]
    assert settled(pair) == OLD


@pytest.mark.parametrize(("step", "host"), cases(("Apply", "b"), but=[("Confirm", "b")]))
def test_a_killed_controller_leaves_every_host_as_it_was(pair, step, host):
    with pair.held(step, host, playbook("impair"), *CHANGE):
        applied = (STEPS.index(step), host) >= (STEPS.index("Apply"), "b")
        assert pair.rates()["a"] == (NEW if applied else OLD)["a"]

    assert settled(pair) == OLD


@pytest.mark.slow
def test_a_controller_that_is_killed_between_confirmations_leaves_a_state_that_status_shows(pair):
    with pair.held("Confirm", "b", playbook("impair"), *CHANGE):
        pass
    assert settled(pair) == {"a": NEW["a"], "b": OLD["b"]}

    (status,) = reports(pair.run(playbook("status")))
    assert status["lines"] == ["edge  a@eth1 <-> b@eth1  a->b: rate 9mbit  b->a: rate 1mbit"]
    pair.run(playbook("impair"), *extra(link="edge", rate="9mbit"))
    assert settled(pair) == NEW


def test_a_host_that_fails_takes_the_others_back_and_the_play_can_rescue_them_all(pair):
    rescued = {"block": [job("link", link="edge", rate="9mbit")], "rescue": [{"name": "Rescue", "debug": {}}]}
    plays = [play("all", [rescued], any_errors_fatal=True), play("all", [{"name": "Later", "debug": {}}])]

    with pair.held("Apply", "b", plays) as (run, finish):
        assert pair.rates()["a"] == NEW["a"]
        pair.hosts["b"].tc("qdisc replace dev eth1 root handle 7: pfifo")
        assert finish() == 0

    assert pair.rates()["a"] == OLD["a"]
    assert reports(run)[0]["failure"].startswith("The step apply failed. b: eth1 has a root qdisc that someone else")
    assert [outcome.name for outcome in run.outcomes[-4:]] == ["Rescue", "Rescue", "Later", "Later"]


@pytest.mark.slow
def test_a_host_that_falls_silent_runs_out_of_time(pair):
    with pair.held("Verify", "b", playbook("impair"), *CHANGE, *extra(step_timeout=5)) as (run, finish):
        pair.hosts["b"].ip("link set eth0 down")
        assert finish() != 0

    assert "b: It gave no answer in time. b will go back" in reports(run)[0]["failure"]
    assert settled(pair) == OLD
