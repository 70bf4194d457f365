"""Site tables and partitions on hosts of the machine's own kernel, where a partition may have no netem."""

import socket

import pytest

from tests.lab.controller import play, task
from tests.lab.fleet import extra, job, playbook, reports
from tests.support import processes, witness


def hears(fleet, receiver, sender):
    """Whether a datagram gets there, by either network."""
    with (
        fleet.hosts[receiver].socket(socket.AF_INET, socket.SOCK_DGRAM) as listening,
        fleet.hosts[sender].socket(socket.AF_INET, socket.SOCK_DGRAM) as sending,
    ):
        listening.bind(("", 4000))
        listening.settimeout(0.4)
        for address in (fleet.address(receiver), fleet.data_address(receiver)):
            sending.sendto(b"!", (address, 4000))
        try:
            return bool(listening.recv(1))
        except TimeoutError:
            return False


@pytest.fixture
def sites(fleet):
    fleet.add("a", "b", "c")
    fleet.groups = {"eu": ["a"], "us": ["b", "c"]}
    fleet.variables["chaos_wan_paths"] = [
        {"between": ["eu", "us"], "rate": "5mbit"},
        {"from": "us", "to": "eu", "rate": "2mbit"},
    ]
    return fleet


def test_a_partition_lies_on_a_site_table_and_healing_brings_that_back(sites):
    sites.run([play("all", [job("wan"), job("partition", partition_sides=["eu", "us:!c"], partition_one_way=True)])])

    assert [hears(sites, *pair) for pair in ("ba", "ab", "ca")] == [False, True, True]

    sites.run(playbook("partition"), *extra(partition_state="absent"))

    assert hears(sites, "b", "a")
    assert sites.rates() == sites.rates("eth0") == {"a": [5], "b": [2], "c": [2]}


@pytest.mark.slow
def test_a_rerun_leaves_no_orphan_and_undoing_leaves_other_layers(sites):
    start = {name: witness.snapshot(host) for name, host in sites.hosts.items()}
    own = task("impair", {"interface": "eth1", "rate": "77mbit"})
    first, again = reports(sites.run([play("a", [own]), play("all", [job("wan"), job("wan")])]))
    assert (first["changed_hosts"], again["changed_hosts"]) == (["a", "b", "c"], [])

    sites.groups["us"] = ["b"]
    sites.controller.add("stranger", "10.77.0.99")
    sites.cut_off("stranger")
    run = sites.run(playbook("wan"), "--diff")
    assert witness.snapshot(sites.hosts["c"]) == start["c"]
    assert "+eth1 egress layer wan match dst 10.88.0.11 priority" in run.output
    assert reports(run)[0]["notes"] == ["Could not look for old rules of layer wan on stranger."]

    sites.run(playbook("wan"), *extra(wan_state="absent"))
    assert sites.rates() == {"a": [77], "b": [], "c": []}
    assert witness.snapshot(sites.hosts["b"]) == start["b"]


@pytest.mark.slow
def test_a_partition_cuts_both_ways_and_heals_itself(sites):
    sites.run(playbook("partition"), "-e", "chaos_partition_sides=eu,us", "-e", "chaos_partition_expire=15s")
    assert [hears(sites, *pair) for pair in ("ab", "ba", "ac", "ca", "bc")] == [False, False, False, False, True]

    processes.wait_until(lambda: not any(map(processes.runners, sites.hosts.values())), timeout_s=60)
    assert all(hears(sites, *pair) for pair in ("ab", "ba", "ac", "ca"))


@pytest.mark.slow
def test_healing_goes_on_past_a_dead_host(sites):
    sides = extra(partition_sides=["a", "b", "c"])
    sites.run(playbook("partition"), *sides)
    sites.cut_off("a")

    run = sites.attempt(playbook("partition"), *sides, *extra(partition_state="absent"))

    assert run.process.returncode != 0
    assert reports(run)[0]["failure"].startswith("Not all was repaired. a: It is unreachable.")
    assert hears(sites, "b", "c")
    (status,) = reports(sites.run(playbook("status")))
    assert (status["partial"], list(status["unread_hosts"])) == (True, ["a"])
