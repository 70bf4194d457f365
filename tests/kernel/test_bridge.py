"""The appliance's bridge, between a client and a server."""

import json
import socket
import sys

import pytest

from ansible_collections.chaos.network.appliance import boot
from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._appliance import bridge, stored
from ansible_collections.chaos.network.plugins.module_utils._netlink import devices
from tests.support import traffic, witness

pytestmark = pytest.mark.own

PORTS = ["eth1", "eth2"]
SOURCE = bytes.fromhex("027700000001")


@pytest.fixture
def spare(bridged, monkeypatch, tmp_path):
    """eth1 and eth2 lead to the client and the server, and are down. IPv6 is on, as on a stock host."""
    monkeypatch.setattr(stored, "BRIDGE", tmp_path / "chaos" / "bridge.json")
    bridged.bridge.ip("link del br0", "link set eth1 down", "link set eth2 down")
    bridged.bridge.sysctl("ipv6/conf/all/disable_ipv6", 0)
    bridged.bridge.sysctl("ipv6/conf/default/router_solicitations", 3)
    return bridged


def build(ports=PORTS, mtu=None, check_mode=False):
    return bridge.build(ports, mtu, check_mode, api.Controller())


def everything(namespace):
    """With the flags, altnames and offloads that the usual snapshot leaves out."""
    script = "ip -o link; grep . /proc/sys/net/ipv6/conf/*/disable_ipv6; ethtool -k eth1; ethtool -k eth2; tc qdisc"
    return [line.partition(" qdisc ")[0] if "link/" in line else line for line in lines(namespace, script)], {
        name: (link.get("altnames"), link.get("master")) for name, link in witness.links(namespace).items()
    }


def lines(namespace, script):
    return namespace.run("sh", "-c", script).splitlines()


def forwarding(link):
    # The kernel acts on a carrier change up to a second late, unless someone asks for that very link.
    for namespace, name in ((link.bridge, "eth1"), (link.bridge, "eth2"), (link.client, "eth0"), (link.server, "eth0")):
        namespace.ip(f"link show {name}")
    return link


def test_it_is_predicted_built_once_and_removed_without_a_trace(spare):
    start = everything(spare.bridge)
    assert build(mtu=9000, check_mode=True)["changed"]
    assert (everything(spare.bridge), stored.BRIDGE.exists()) == (start, False)

    built = build(mtu=9000)

    assert built["changed"]
    assert built["ports"] == api.ports()
    assert api.ports()["port2"] == {"interface": "eth2", "bdf": None, "ifindex": socket.if_nametoindex("eth2")}
    assert witness.links(spare.bridge)["eth1"]["mtu"] == 9000
    assert not [line for line in lines(spare.bridge, "ethtool -k eth1") if "segmentation" in line and ": on" in line]
    assert traffic.loss_percent(forwarding(spare)) == 0
    assert not build(mtu=9000)["changed"]

    api.impair(interface="port1", direction="both", rate="1mbit")
    assert bridge.remove(check_mode=True)["changed"]
    assert bridge.remove(check_mode=False)["changed"]
    assert (everything(spare.bridge), stored.BRIDGE.parent.exists(), api.ports()) == (start, False, {})
    assert not bridge.remove(check_mode=False)["changed"]


def test_every_link_local_group_but_pause_crosses_and_so_does_a_frame_to_its_own_side(spare):
    build()
    destinations = [bytes.fromhex("0180c20000") + bytes([group]) for group in range(16)] + [SOURCE]
    frames = [destination + SOURCE + b"\x88\xb5" + bytes(46) for destination in destinations]

    assert traffic.carry(forwarding(spare), frames) == [frames[0], *frames[2:]]


def test_it_sends_nothing_and_does_not_answer_for_the_hosts_addresses(spare):
    spare.bridge.add_interfaces("eth0")
    spare.bridge.ip("address add 10.77.0.9/24 dev eth0")
    build()
    addresses = SOURCE + socket.inet_aton("10.77.0.1") + bytes(6) + socket.inet_aton("10.77.0.9")
    who_has = b"\xff" * 6 + SOURCE + bytes.fromhex("0806 0001 0800 06 04 0001") + addresses

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind(("0.0.0.0", 6767))
        with spare.client.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            assert traffic.carry(forwarding(spare), [who_has], quiet_s=1.2) == [who_has]
            sender.sendto(b"anyone?", ("10.77.0.255", 6767))
        listener.settimeout(0.2)
        with pytest.raises(TimeoutError):
            listener.recv(100)

    counters = {link["ifname"]: link["stats64"] for link in json.loads(spare.bridge.run("ip", "-j", "-s", "link"))}
    assert [counters[name]["tx"]["packets"] for name in ("eth1", "eth2", "chaos-bridge")] == [0, 2, 0]


def test_meddling_is_repaired_and_rules_stay(spare):
    build()
    api.impair(interface="port1", rate="1mbit")
    built = everything(spare.bridge)
    spare.bridge.run("ethtool", "-K", "eth1", "gro", "on")
    spare.bridge.ip("link set eth2 nomaster", "link set chaos-bridge type bridge stp_state 1")

    assert "eth1: offload.rx-gro False" in build()["diff"]["prepared"]
    assert everything(spare.bridge) == built


def test_ports_can_be_swapped_and_replaced(spare):
    spare.bridge.add_interfaces("eth3")
    start = everything(spare.bridge)
    build(mtu=9000)

    assert build("eth2 eth1")["ports"]["port1"]["interface"] == api.ports()["port1"]["interface"] == "eth2"
    assert witness.links(spare.bridge)["eth1"]["mtu"] == 1500
    build("port1, eth3")
    assert [port["interface"] for port in api.ports().values()] == ["eth2", "eth3"]
    assert "master" not in witness.links(spare.bridge)["eth1"]

    bridge.remove(check_mode=False)
    assert everything(spare.bridge) == start


@pytest.mark.parametrize(
    ("ports", "preparation", "message"),
    [
        (["eth1"], "", "not two interfaces"),
        (["eth1", "eth1"], "", "not two different"),
        (["eth1", "eth9"], "", "names no interface"),
        (["eth1", "lo"], "", "not an Ethernet port"),
        (PORTS, "address add 10.1.0.1/24 dev eth2", "has the address 10.1.0.1"),
        (PORTS, "link add br1 type bridge\nlink set eth1 master br1", "is a port of br1"),
        (PORTS, "link add link eth1 name upper type macvlan", "carries upper"),
        (PORTS, "link add port2 type bridge", "Another interface is called port2"),
    ],
)
def test_an_interface_that_is_not_spare_is_refused(spare, ports, preparation, message):
    spare.bridge.ip(preparation)
    start = witness.links(spare.bridge)

    with pytest.raises(api.ChaosError, match=message):
        build(ports)

    assert (witness.links(spare.bridge), stored.BRIDGE.exists()) == (start, False)


def test_the_management_interface_is_refused(spare, monkeypatch):
    spare.bridge.ip("link set eth1 up", "address add 10.77.0.9/24 dev eth1")
    monkeypatch.setenv("SSH_CONNECTION", "10.77.0.1 40000 10.77.0.9 22")

    with pytest.raises(api.RefusedError, match="eth1 carries this Ansible connection"):
        build()


@pytest.mark.parametrize("was_built", [False, True])
def test_a_failure_half_way_puts_everything_back(spare, monkeypatch, was_built):
    if was_built:
        build()
    start, write = everything(spare.bridge), devices.write

    def refusing(netlink, link, settings):
        write(netlink, link, {"mtu": 1 << 20} if link.name == "eth2" and settings.get("mtu") == 9000 else settings)

    monkeypatch.setattr(devices, "write", refusing)
    with pytest.raises(api.KernelError):
        build(mtu=9000)

    assert (everything(spare.bridge), stored.BRIDGE.exists()) == (start, was_built)


def test_the_first_format_of_the_configuration_builds_the_bridge(spare, monkeypatch, capsys):
    """Every later release must pass this with the text as it stands."""
    stored.BRIDGE.parent.mkdir()
    stored.BRIDGE.write_text("""{"format": 1, "mtu": null, "ports": {
        "port1": {"interface": "eth1", "bdf": null, "earlier": {"up": false, "offload.rx-gro": true}},
        "port2": {"interface": "eth3", "bdf": null, "earlier": {"ipv6.disable_ipv6": 0, "mtu": 1400}}}}""")
    monkeypatch.setattr(sys, "argv", ["chaos-bridge", "--wait", "0"])
    assert boot.main() == 1
    assert "port2 (eth3) is not there" in capsys.readouterr().err

    spare.bridge.ip("link set eth2 name eth3")
    assert boot.main() == 0
    assert [port["interface"] for port in api.ports().values()] == ["eth1", "eth3"]

    bridge.remove(check_mode=False)
    assert witness.links(spare.bridge)["eth3"]["mtu"] == 1400


def test_only_a_bound_port_gives_up_a_foreign_root_unasked(spare):
    spare.bridge.add_interfaces("port1")
    spare.bridge.tc("qdisc add dev port1 root handle 5: pfifo", "qdisc add dev eth1 root handle 5: pfifo")
    with pytest.raises(api.RefusedError, match="force"):
        api.impair(interface="port1", rate="1mbit")
    with pytest.raises(api.InputError, match="chaos_bridge has bound no such port"):
        api.impair(interface="port2", rate="1mbit")

    build(["port1", "eth1"])
    api.impair(interface=["port1", "port2"], rate="1mbit")

    assert [witness.kinds(spare.bridge, name)[0] for name in ("port1", "eth1")] == ["tbf", "tbf"]
