"""Ports on QEMU's network cards: an e1000 in slot 0a, and virtio cards in 0b and 0c."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.chaos.network.appliance import boot
from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._appliance import bridge
from tests.lab.processes import output_of
from tests.support.appliance import Programs

pytestmark = pytest.mark.cards

LOW, MIDDLE, HIGH = (f"0000:00:{slot}.0" for slot in ("0a", "0b", "0c"))


def name_of(bdf):
    card = Path("/sys/bus/pci/devices", bdf)
    (found,) = [*card.glob("net/*"), *card.glob("virtio*/net/*")]
    return found.name


def load_drivers(*drivers):
    """The first one's cards get the first names."""
    output_of(["modprobe", "--all", "--remove", *drivers])
    output_of(["modprobe", "--all", *drivers])


def build(*cards):
    return bridge.build(list(map(name_of, cards)), None, False, api.Controller())


@pytest.fixture(autouse=True)
def _cards_named_against_their_order():
    load_drivers("virtio_net", "e1000")
    assert [name_of(bdf) for bdf in (LOW, MIDDLE, HIGH)] == ["eth2", "eth0", "eth1"]
    yield
    bridge.remove(check_mode=False)


def test_the_role_wants_the_lower_address_first():
    with pytest.raises(api.RefusedError, match=rf"port1 \(eth0, {MIDDLE}\) must sort below port2 \(eth2, {LOW}\)"):
        build(MIDDLE, LOW)
    assert api.ports() == {}

    assert [port["bdf"] for port in build(LOW, MIDDLE)["ports"].values()] == [LOW, MIDDLE]
    assert not build(LOW, MIDDLE)["changed"]
    for name in ("eth0", "eth2"):
        offloads = output_of(["ethtool", "--show-offload", name]).splitlines()
        assert not [
            line
            for line in offloads
            if ": on" in line and ("segmentation" in line or ("-offload" in line and "vlan" not in line))
        ]


def test_the_daemon_refuses_ports_in_the_wrong_order(tmp_path):
    for bdf, port in ((HIGH, "port1"), (MIDDLE, "port2")):
        output_of(["ip", "link", "property", "add", "dev", name_of(bdf), "altname", port, "altname", f"chaos-{port}"])
    command = [*Programs().command("chaosd"), "--socket", tmp_path / "socket"]

    daemon = subprocess.run(command, capture_output=True, text=True, timeout=200, check=False)

    assert daemon.returncode == os.EX_CONFIG
    assert "must sort below" in daemon.stderr


def test_a_port_follows_its_card_when_the_names_change(monkeypatch):
    build(LOW, MIDDLE)
    load_drivers("e1000", "virtio_net")
    monkeypatch.setattr(sys, "argv", ["chaos-bridge"])

    assert boot.main() == 0

    assert [(port["interface"], port["bdf"]) for port in api.ports().values()] == [("eth0", LOW), ("eth1", MIDDLE)]
