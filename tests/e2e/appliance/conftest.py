"""chaosd and chaos run from the role's own bundle, on the oldest Python at hand. Their rules need no netem."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils._appliance.programs import unpacked
from ansible_collections.chaos.network.plugins.plugin_utils import bundle, wheels
from tests.lab import pythons
from tests.lab import wheels as fetched
from tests.support import processes
from tests.support.appliance import Daemon, Programs, bind


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    library = tmp_path_factory.mktemp("library")
    packed = bundle.pack({}, wheels.fetch(fetched.REQUIREMENTS, fetched.DIRECTORY), with_our_code=True)
    for path, file in unpacked(packed, library).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
    return Programs(pythons.bare(), library)


@pytest.fixture
def link(network):
    built = network.bridged()
    bind(built.bridge)
    network.callback(processes.kill_runners, built.bridge)
    return built


@pytest.fixture
def stopped(link, programs, tmp_path_factory):
    # A socket's path must be short.
    with Daemon(link.bridge, tmp_path_factory.mktemp("d"), programs) as built:
        yield built


@pytest.fixture
def daemon(stopped):
    return stopped.start()
