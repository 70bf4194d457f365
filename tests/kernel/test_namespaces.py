"""Impairing another network namespace."""

import os
import time

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import processes, results, traffic, witness


@pytest.fixture
def container(network):
    """A link whose client is another namespace than the test's, and the id of a process in it."""
    link = network.direct()
    with link.client.entered():
        process = network.enter_context(processes.child(time.sleep, processes.TIMEOUT_S))
    return link, process.pid


@pytest.mark.parametrize("spelling", [pytest.param("name", marks=pytest.mark.smoke), "path", "process id"])
def test_a_rule_lands_in_the_named_namespace_only(host, container, spelling):
    link, process_id = container
    netns = {"name": link.client.name, "path": str(link.client.path), "process id": str(process_id)}[spelling]
    start = witness.snapshot(link.client)

    with witness.untouched(host):
        result = api.impair(netns=netns, interface="eth0", direction="both", delay="20ms")
        assert traffic.least_delay_ms(link) >= 20
        assert [state["netns"] for state in result["applied"]] == [netns, netns]
        assert results.status(netns=netns) == "impaired"
        assert api.read_stats("eth0", netns=netns)["eth0"][0]["tx_packets"] == 10
        api.clear(netns=netns)

    assert witness.snapshot(link.client) == start
    assert host.path.samefile("/proc/thread-self/ns/net")


def test_spellings_of_one_namespace_are_one_place(host, container):
    link, process_id = container
    api.impair(netns=link.client.name, interface="eth0", delay="20ms")

    assert not api.impair(netns=process_id, interface="eth0", delay="20ms")["changed"]


def test_before_restores_rules_in_several_namespaces(host, container):
    netns = container[0].client.name
    api.impair(netns=netns, interface="eth0", delay="20ms")
    earlier = results.impairment(netns=netns)

    result = api.impair(interface="eth0", loss="5%", rules=[{"netns": netns}, {"delay": "1ms"}])
    api.impair(rules=result["before"], state="overridden")

    assert (results.impairment(netns=netns), results.status()) == (earlier, "clean")


def test_a_missing_namespace_is_an_error_and_is_not_created(host):
    name = f"absent-{os.getpid()}"

    with witness.untouched(host), pytest.raises(api.ChaosError, match=name):
        api.impair(netns=name, interface="eth0", delay="20ms")

    assert not (host.path.parent / name).exists()


def test_a_path_that_is_no_namespace_is_an_error(host, tmp_path):
    (tmp_path / "plain-file").touch()

    with witness.untouched(host), pytest.raises(api.ChaosError, match="plain-file"):
        api.impair(netns=str(tmp_path / "plain-file"), interface="eth0", delay="20ms")


def test_clearing_a_vanished_namespace_warns(host, network):
    gone = network.namespace()
    gone.remove()

    result = api.clear(netns=gone.name)

    assert not result["changed"]
    assert gone.name in " ".join(result["warnings"])
