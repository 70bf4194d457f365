"""The files that the first release left on an appliance, in the hands of this one."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._appliance import bridge, stored
from tests.support import processes, traffic, witness
from tests.support.appliance import Daemon, Programs, bind
from tests.support.first_release import FirstPrograms, FirstRelease

PORTS = ["eth1", "eth2"]
PROFILES = {"office": {"down": "8mbit", "up": "2mbit"}}
DECLARED = [
    {"interface": "port1", "profile": "office"},
    {"interface": "port2", "match": {"port": 80}, "layer": "web", "rate": "3mbit"},
]


@pytest.fixture
def old(bridged):
    with FirstRelease() as release:
        yield release
    shutil.rmtree(stored.BRIDGE.parent, ignore_errors=True)


def settings(namespace):
    """With the offloads and altnames that a snapshot leaves out."""
    offloads = [namespace.run("ethtool", "-k", name) for name in PORTS]
    altnames = {name: link.get("altnames") for name, link in witness.links(namespace).items()}
    return witness.snapshot(namespace), offloads, altnames


@pytest.mark.own
def test_the_bridge_is_recognised_built_at_boot_and_removed(bridged, old):
    host = bridged.bridge
    host.ip("link del br0", "link set eth1 mtu 1400")
    start = settings(host)
    built = old.build_bridge(PORTS, 9000)

    assert api.ports() == built["ports"]
    with witness.untouched(host):
        assert not bridge.build(PORTS, 9000, False, api.Controller())["changed"]

    host.ip("link del chaos-bridge", "link set eth1 down mtu 1400", "link set eth2 down mtu 1500")
    host.run(*Programs().command("boot"), "--wait", "0")
    assert [witness.links(host)[name]["mtu"] for name in PORTS] == [9000, 9000]
    processes.wait_until(lambda: traffic.loss_percent(bridged) == 0)

    assert bridge.remove(check_mode=False)["changed"]
    assert (settings(host), stored.BRIDGE.exists()) == (start, False)


def summaries(daemon):
    ports = daemon.call("GET", "/v1/ports").json
    return {port: sorted(rule["summary"] for rule in state["applied"]) for port, state in ports.items()}


def stop(daemon):
    daemon.process.terminate()
    assert daemon.process.wait(processes.TIMEOUT_S) == 0


@pytest.mark.own
def test_the_daemon_takes_over_declared_rules_later_changes_and_deadlines(bridged, old, tmp_path_factory):
    host = bridged.bridge
    bind(host)
    start = witness.snapshot(host)
    # A socket's path must be short.
    directory = tmp_path_factory.mktemp("d")
    with Daemon(host, directory, FirstPrograms()) as earlier, Daemon(host, directory) as daemon:
        earlier.configuration.write_text(old.service_configuration(DECLARED, PROFILES))
        changes = [{**DECLARED[1], "rate": "4mbit"}, {"interface": "port2", "rate": "5mbit", "expire": "3s"}]
        assert earlier.start().call("POST", "/v1/impair", {"rules": changes}).status == 200
        stop(earlier)
        assert processes.runners(host)

        daemon.start()

        processes.wait_until(lambda: not processes.runners(host))
        assert summaries(daemon) == {"port1": ["rate 2mbit", "rate 8mbit"], "port2": ["rate 4mbit"]}
        with witness.untouched(host):
            assert not daemon.call("POST", "/v1/impair", DECLARED[0]).json["changed"]

        stop(daemon)
        daemon.configuration.write_text(old.service_configuration([], {}))
        assert summaries(daemon.start()) == {"port1": [], "port2": []}
    assert witness.snapshot(host) == start


# Only a guest has a private /opt.
@pytest.mark.old
def test_the_installer_removes_all_that_the_manifest_lists(bridged, old, tmp_path):
    program, unit = Path("/opt/chaos/service/lib/program.py"), tmp_path / "units" / "chaosd.service"
    old.install("service", {str(program): "program", str(unit): "unit"})
    assert (program.read_text(), unit.read_text()) == ("program", "unit")
    arguments = tmp_path / "arguments.json"
    arguments.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": {"name": "service", "state": "absent"}}))

    module = "ansible_collections.chaos.network.plugins.modules.chaos_files"
    result = json.loads(bridged.bridge.run(sys.executable, "-m", module, str(arguments)))

    assert result["changed"]
    assert (Path("/opt/chaos").exists(), unit.parent.exists()) == (False, False)
