"""A scenario in a namespace that only a process keeps alive."""

import time

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import processes, witness

pytestmark = pytest.mark.own


@pytest.mark.parametrize("direction", ["egress", "both"])
@pytest.mark.parametrize("step", ["10ms", "10m"])
def test_the_namespace_goes_with_its_process(host, network, step, direction):
    container = network.namespace("container")
    host.ip(f"link add outside type veth peer name eth0 netns {container.name}")
    with container.entered():
        process = network.enter_context(processes.child(time.sleep, processes.TIMEOUT_S))
    container.remove()
    steps = [{"at": 0, "rate": "1mbit"}, {"at": step, "rate": "2mbit"}]
    api.scenario(interface="eth0", direction=direction, netns=process.pid, steps=steps, repeat="forever")
    # By now the runner has been inside.
    time.sleep(0.3)
    assert {state["state"] for state in api.read("eth0", process.pid)["eth0"]["scenarios"]} == {"playing"}

    process.kill()

    # A veth goes with the namespace of its other end.
    processes.wait_until(lambda: "outside" not in witness.links(host), timeout_s=10)
    processes.wait_until(lambda: not processes.runners(host))


def test_an_endless_ingress_scenario_and_its_ifb_go_with_their_interface(host):
    steps = [{"at": 0, "rate": "1mbit"}, {"at": "100ms", "rate": "2mbit"}]
    api.scenario(interface="eth0", direction="ingress", steps=steps, repeat="forever")
    time.sleep(0.3)

    host.ip("link del eth0")

    processes.wait_until(lambda: not processes.runners(host))
    assert not [name for name in witness.links(host) if name.startswith("chaos-")]
