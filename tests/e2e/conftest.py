"""The topologies of the end-to-end tests. The controller always runs on the machine's own kernel."""

import contextlib

import pytest

from tests.lab.controller import Controller
from tests.lab.fleet import Fleet
from tests.lab.hosts import guest_host, namespace_host
from tests.support.network import CLIENT_IPV4, SERVER_IPV4, Network


@pytest.fixture
def network():
    with Network() as built:
        yield built


@pytest.fixture
def link(network):
    """The controller is its client, and the target its server."""
    return network.direct()


@pytest.fixture
def controller(link):
    with Controller(link.client) as built:
        yield built


@pytest.fixture
def target(controller, link):
    """The namespace of the host `target`, which is managed over eth0 and also has eth1 and eth2.

    The inventory calls it `unprivileged` too, for the login that has only sudo.
    """
    link.server.add_interfaces("eth1", "eth2")
    controller.add("target", SERVER_IPV4)
    controller.add("unprivileged", SERVER_IPV4, ansible_user="tester")
    with namespace_host(controller, link.server):
        yield link.server


@pytest.fixture
def boot_guest(network):
    """Boots the host `guest`, which has netem and one interface, on the controller's bridge `br0`."""

    def boot(systemd=False):
        namespace = network.namespace("controller")
        # A bridge without an address of its own changes it when a port joins.
        namespace.ip(
            "link set lo up",
            "link add br0 up address 02:77:00:00:00:01 type bridge",
            f"address add {CLIENT_IPV4}/24 dev br0",
        )
        controller = stack.enter_context(Controller(namespace))
        controller.add("guest", SERVER_IPV4)
        return stack.enter_context(guest_host(controller, "br0", SERVER_IPV4, systemd))

    with contextlib.ExitStack() as stack:
        yield boot


@pytest.fixture
def guest(boot_guest):
    return boot_guest()


@pytest.fixture
def fleet():
    with Fleet() as built:
        yield built
