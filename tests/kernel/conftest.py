"""Fresh namespaces for each test. The test's thread runs inside the one that it impairs."""

import shutil

import pytest

from ansible_collections.chaos.network.plugins.module_utils._store import directories
from tests.support import processes
from tests.support.network import Network


@pytest.fixture(autouse=True)
def _no_ssh_session(monkeypatch):
    for variable in ("SSH_CONNECTION", "SSH_CLIENT"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def network():
    with Network() as built:
        yield built


def _remove_schedule(namespace):
    """The next test's namespace may get the same inode, and would take these jobs over."""
    with namespace.entered():
        shutil.rmtree(directories.schedule(), ignore_errors=True)


@pytest.fixture
def enter(network):
    """Move the test into a namespace until it ends."""

    def enter_namespace(namespace):
        network.callback(_remove_schedule, namespace)
        network.callback(processes.kill_runners, namespace)
        return network.enter_context(namespace.entered())

    return enter_namespace


@pytest.fixture
def host(network, enter):
    """A namespace with an idle eth0 and eth1."""
    namespace = enter(network.namespace())
    namespace.add_interfaces("eth0", "eth1")
    return namespace


@pytest.fixture
def link(network, enter):
    """Two hosts on one IPv4 cable, seen from the client."""
    built = network.direct()
    enter(built.client)
    return built


@pytest.fixture
def dual_stack_link(network, enter):
    built = network.direct(ipv6=True)
    enter(built.client)
    return built


@pytest.fixture
def bridged(network, enter):
    """Two hosts with a bridge between them, seen from the bridge. Traffic comes in by eth1 and leaves by eth2."""
    built = network.bridged()
    enter(built.bridge)
    return built
