"""The management path. The test's namespace plays a host that its link's server has logged in to."""

import os

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import faults, frames, results, traffic, witness
from tests.support.network import CLIENT_IPV4, CLIENT_IPV6, SERVER_IPV4, SERVER_IPV6

ADDRESS = f"address add {CLIENT_IPV4}/24 dev top"
UNDERLAY_ADDRESS = "address add 192.0.2.1/24 dev eth0"
BRIDGE = ["link add top up type bridge", "link set eth0 master top", ADDRESS]
VXLAN = [UNDERLAY_ADDRESS, "link add top up type vxlan id 7 remote 192.0.2.2 dstport 4789", ADDRESS]

# Each carries the session over `top` and, below it, eth0. eth1 has no part in it.
PATHS = {
    "bridge": BRIDGE,
    "bond": ["link add top type bond", "link set eth0 down", "link set eth0 master top", "link set top up", ADDRESS],
    "vlan": ["link add link eth0 name top up type vlan id 7", ADDRESS],
    "macvlan": ["link add link eth0 name top up type macvlan", ADDRESS],
    "vxlan": VXLAN,
    "gre": [UNDERLAY_ADDRESS, "link add top up type gre remote 192.0.2.2", ADDRESS],
    "bridge on vlan on bond": [
        "link add bond0 type bond",
        "link set eth0 down",
        "link set eth0 master bond0",
        "link set bond0 up",
        "link add top up type bridge",
        "link add link bond0 name tagged up master top type vlan id 7",
        ADDRESS,
    ],
}
CUT = {"interface": "eth0", "direction": "both", "loss": "100%", "management": "spare"}


@pytest.fixture
def log_in(monkeypatch):
    def set_session(peer=SERVER_IPV4, local=CLIENT_IPV4, port=22):
        monkeypatch.setenv("SSH_CONNECTION", f"{peer} 40000 {local} {port}")

    return set_session


def ssh(link, address=CLIENT_IPV4, port=22, **options):
    return traffic.tcp_connection(link.reversed(), address, port, **options)


def round_trip(connection):
    peer, host = connection
    peer.sendall(b"?")
    host.sendall(host.recv(1))
    return peer.recv(1) == b"?"


def management_interfaces():
    return {name for name, facts in api.read().items() if facts["management"]}


@pytest.mark.smoke
@pytest.mark.parametrize("extra", [{}, {"direction": "ingress"}, {"force": True}, {"check_mode": True}], ids=str)
def test_the_sessions_interface_is_refused_unchanged(link, log_in, extra):
    log_in()

    with witness.untouched(link.client), pytest.raises(api.ChaosError, match=r"(?s)eth0.*management: spare"):
        api.impair(interface="eth*", loss=80, **extra)


@pytest.mark.parametrize("path", PATHS)
def test_the_path_is_followed_down_to_the_port(host, log_in, path):
    host.ip(*PATHS[path])
    log_in()

    for interface in ("top", "eth0"):
        with pytest.raises(api.ChaosError, match="management"):
            api.impair(interface=interface, loss=80)
    assert {"top", "eth0"} <= management_interfaces()
    assert api.impair(interface="eth1", loss=80)["changed"]


def test_the_path_is_the_route_back_and_not_the_interface_with_the_address(host, log_in):
    host.ip(
        f"address add {CLIENT_IPV4}/24 dev eth1", UNDERLAY_ADDRESS, "route add 198.51.100.0/24 via 192.0.2.2 dev eth0"
    )

    log_in(peer="198.51.100.7")

    assert "eth0" in management_interfaces()


def test_a_container_on_the_hosts_network_gets_the_hosts_check(link, log_in):
    log_in()

    with pytest.raises(api.ChaosError, match="management"):
        api.impair(netns=str(os.getpid()), interface="eth0", loss=80)


def test_another_namespace_with_the_same_addresses_is_not_the_path(link, network, log_in):
    log_in()

    assert api.impair(netns=network.direct().client.name, interface="eth0", loss=80)["changed"]


@pytest.mark.own
def test_drop_is_refused_on_the_path_and_spares_it_on_request(link, log_in):
    log_in()
    outage = {"interface": "eth0", "direction": "both", "drop": {"window": {"outage": "1h"}}}

    with pytest.raises(api.RefusedError):
        api.impair(**outage)
    api.impair(**outage, management="spare")

    with ssh(link) as connection:
        assert round_trip(connection)
    assert traffic.loss_percent(link) == 100


def test_clearing_is_never_refused(link, log_in):
    api.impair(interface="eth0", delay="10ms")
    log_in()

    assert api.clear(interface="eth0")["changed"]


def test_impairing_the_session_needs_an_expiry(link, log_in):
    log_in()
    task = {**CUT, "management": "impair"}
    with witness.untouched(link.client), pytest.raises(api.ChaosError, match="expire"):
        api.impair(**task)

    api.impair(**task, expire="1m")

    with pytest.raises(TimeoutError), ssh(link, timeout_s=0.3):
        pass


@pytest.mark.parametrize(
    ("peer", "local", "port"),
    [pytest.param(SERVER_IPV4, CLIENT_IPV4, 22, marks=pytest.mark.smoke), (SERVER_IPV6, CLIENT_IPV6, 2222)],
)
def test_sparing_cuts_all_but_a_new_session_and_the_address_resolution_it_needs(
    network, enter, log_in, peer, local, port
):
    link = network.direct(ipv6=True, fixed_neighbours=False)
    enter(link.client)
    log_in(peer, local, port)

    result = api.impair(**CUT)

    assert peer in str(result["spared"])
    with ssh(link, local, port) as connection:
        assert round_trip(connection)
    assert traffic.loss_percent(link, address=peer) == 100
    assert traffic.loss_percent(link.reversed(), address=local, port=port) == 100
    with pytest.raises(TimeoutError), ssh(link, local, port + 1, timeout_s=0.3):
        pass
    assert not api.impair(**CUT)["changed"]


def test_sparing_covers_dhcp_but_not_other_ssh(link, log_in):
    log_in()
    spared = [
        frames.Packet(CLIENT_IPV4, SERVER_IPV4, "tcp", 22, 50000),
        frames.Packet("0.0.0.0", "255.255.255.255", "udp", 68, 67),
    ]
    others = [
        frames.Packet(CLIENT_IPV4, "10.77.0.3", "tcp", 22, 50000),
        frames.Packet(CLIENT_IPV4, SERVER_IPV4, "tcp", 50000, 22),
        frames.Packet(CLIENT_IPV4, SERVER_IPV4, "icmp"),
    ]

    api.impair(**CUT)

    assert frames.dropped(link, spared + others) == others


def test_the_session_works_between_any_two_writes(link, log_in):
    log_in()
    answers = []

    with ssh(link) as connection, faults.before_each("write", lambda _number: answers.append(round_trip(connection))):
        api.impair(**CUT)
        api.impair(**CUT, layer="partition", priority=100, match={"host": SERVER_IPV4})
        api.clear(interface="eth0", layer="default")
        api.clear(interface="eth0")

    assert len(answers) > 4
    assert all(answers)


def test_sparing_works_on_a_port_below_a_bridge(link, log_in):
    link.client.ip("address flush dev eth0", *BRIDGE)
    log_in()

    api.impair(**CUT)

    with ssh(link) as connection:
        assert round_trip(connection)
    assert traffic.loss_percent(link) == 100


def test_facts_of_a_sparing_rule_feed_back_unchanged(link, log_in):
    log_in()
    api.impair(**CUT)

    rules = api.read("eth0")["eth0"]["rules"]

    assert not api.impair(interface="eth0", rules=rules, state="overridden")["changed"]
    assert len(results.held()) == 2


def test_sparing_is_refused_below_a_tunnel(host, log_in):
    host.ip(*VXLAN)
    log_in()

    with witness.untouched(host), pytest.raises(api.ChaosError, match="tunnel"):
        api.impair(**CUT)


def near_management_interfaces(**options):
    found = api.read(**options)
    return {name for name in found if found[name]["management"] and not name.startswith("far-")}


def test_a_link_local_connection_is_on_the_link_that_it_names(network, enter, log_in):
    host = enter(network.namespace(ipv6=True))
    host.add_interfaces("eth0", "eth1", "eth2")
    host.ip(*(f"address add fe80::5/64 dev eth{number} nodad" for number in range(3)))

    assert near_management_interfaces(controller=api.Controller(onward={"fe80::9%eth2": [22]})) == {"eth2"}
    log_in("fe80::9%eth1", "fe80::5%eth1")
    assert near_management_interfaces() == {"eth1"}


@pytest.mark.parametrize(("peer", "own", "other"), [("10.9.0.9", "10.1.0.", "10.2.0."), ("fd09::9", "fd1::", "fd2::")])
def test_a_session_in_a_vrf_leaves_the_main_tables_default_route_free(network, enter, log_in, peer, own, other):
    host = enter(network.namespace(ipv6=True))
    host.add_interfaces("eth0", "eth1")
    host.ip("link set lo up", "link add mgmt up type vrf table 7", "link set eth0 master mgmt")
    for prefix, device, table in ((own, "eth0", 7), (other, "eth1", "main")):
        host.ip(f"address add {prefix}2/24 dev {device}", f"route add default via {prefix}1 table {table}")

    log_in(peer, f"{own}2")

    assert near_management_interfaces() == {"mgmt", "eth0"}


def test_every_port_counts_where_a_bridge_has_not_learnt_the_peer_and_a_guests_tap_is_no_tunnel(host, log_in):
    host.ip(*BRIDGE, "tuntap add vnet0 mode tap vnet_hdr", "link set vnet0 up master top")
    host.ip(f"route add default via {SERVER_IPV4}")
    log_in()

    assert near_management_interfaces() == {"top", "eth0", "vnet0"}
    assert api.impair(**CUT)["changed"]


@pytest.mark.parametrize("mode", ["tun", "tap"])
def test_a_tunnel_that_a_program_drives_leaves_by_the_default_route(host, log_in, mode):
    host.ip(f"tuntap add top mode {mode}", "link set top up", ADDRESS)
    host.ip(UNDERLAY_ADDRESS, "route add default via 192.0.2.2")
    log_in()

    assert near_management_interfaces() == {"top", "eth0"}


@pytest.mark.modern
def test_wireguard_leaves_by_the_route_to_its_endpoint(host, log_in):
    host.ip("link add top up type wireguard", ADDRESS, UNDERLAY_ADDRESS, "route add default dev eth1")
    host.run("wg", "set", "top", "peer", "A" * 42 + "E=", "endpoint", "192.0.2.2:51820")
    log_in()

    assert near_management_interfaces() == {"top", "eth0"}
