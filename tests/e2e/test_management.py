"""Nobody can lock themselves out: the path of the SSH connection is refused, or spared on request."""

import pytest

from tests.e2e.checks import PING, assert_refused, interfaces, rate_mbit
from tests.lab.controller import play, task
from tests.lab.hosts import namespace_host
from tests.lab.ping import round_trips_ms
from tests.support import witness
from tests.support.network import CLIENT_IPV4, CLIENT_IPV6, SERVER_IPV4, SERVER_IPV6

INNER_IPV4 = "10.78.0.2"


def attempt(interface, **keywords):
    return task("impair", {"interface": interface, "rate": "10mbit"}, ignore_errors=True, **keywords)


@pytest.mark.parametrize(
    ("host", "keywords"),
    [
        pytest.param("target", {}, id="root"),
        pytest.param("unprivileged", {"become": True}, id="sudo"),
        pytest.param("unprivileged", {"become": True, "vars": {"ansible_pipelining": False}}, id="sudo-from-a-file"),
        pytest.param("unprivileged", {"become": True, "async": 60, "poll": 1}, id="sudo-async"),
        pytest.param("target", {"check_mode": True}, id="check-mode"),
    ],
)
def test_the_interface_of_the_connection_is_refused_and_no_other(controller, target, host, keywords):
    start = witness.snapshot(target)
    (refusal,) = controller.run([play(host, [attempt("eth*", **keywords)])]).outcomes
    assert_refused(refusal, "eth0")
    assert witness.snapshot(target) == start

    (other,) = controller.run([play(host, [attempt("eth1", **keywords)])]).outcomes
    assert not other.failed
    assert other.result["changed"]


def test_a_connection_over_ipv6_is_refused(controller, link, target):
    for namespace, address in ((link.client, CLIENT_IPV6), (target, SERVER_IPV6)):
        namespace.sysctl("ipv6/conf/eth0/disable_ipv6", 0)
        namespace.ip(f"address add {address}/64 dev eth0 nodad")
    controller.add("target", SERVER_IPV6)

    (refusal,) = controller.run([play("target", [attempt("eth0")])]).outcomes

    assert_refused(refusal, "eth0")


def test_impairing_the_connection_itself_needs_an_expiry(controller, target):
    options = {"interface": "eth0", "rate": "100mbit", "management": "impair"}
    tasks = [task("impair", options, ignore_errors=True), task("impair", {**options, "expire": "5m"})]

    endless, limited = controller.run([play("target", tasks)]).outcomes

    assert endless.failed
    assert "expire" in endless.result["msg"]
    assert limited.result["changed"]
    assert rate_mbit(target, "eth0") == 100


def test_a_jump_host_guards_the_way_to_the_hosts_behind_it(network, controller, target):
    inner = network.namespace("inner")
    target.ip(f"link add lan0 up type veth peer name eth0 netns {inner.name}", "address add 10.78.0.1/24 dev lan0")
    inner.ip("link set lo up", "link set eth0 up", f"address add {INNER_IPV4}/24 dev eth0")
    controller.add("inner", INNER_IPV4, ansible_ssh_common_args=f"-o ProxyJump=root@{SERVER_IPV4}")
    # At this rate a module would take several minutes to arrive.
    choke = task("impair", {"interface": "lan0", "rate": "8kbit", "management": "spare"})

    with namespace_host(controller, inner):
        plays = [
            play("target", [attempt("lan0"), attempt("eth1"), choke]),
            play("inner", [{**PING, "timeout": 60}, attempt("eth0")]),
        ]
        onward, unrelated, spared, _, behind = controller.run(plays).outcomes

    assert_refused(onward, "lan0")
    assert unrelated.result["changed"]
    assert spared.result["changed"]
    assert_refused(behind, "eth0")


def test_the_controller_guards_its_routes_to_the_inventory_and_its_default_route(controller, target):
    here = controller.namespace
    here.add_interfaces("uplink", "other")
    here.ip("address add 10.79.0.2/24 dev uplink", "route add default via 10.79.0.1")

    tasks = [attempt("eth0"), attempt("uplink"), attempt("other")]
    to_inventory, default_route, unrelated = controller.run([play("localhost", tasks)]).outcomes

    assert_refused(to_inventory, "eth0")
    assert_refused(default_route, "uplink")
    assert unrelated.result["changed"]
    assert [witness.kinds(here, name)[0] for name in ("eth0", "uplink", "other")] == ["noqueue", "noqueue", "tbf"]


def test_the_path_is_followed_down_through_a_bridge_a_vlan_and_a_bond(guest):
    # The controller's kernel may have no VLANs, so the guest routes to a second host in a namespace of its own.
    guest.ip(
        "netns add stacked",
        "link add trunk up type veth peer name eth0 netns stacked",
        "link add trunk.7 up link trunk type vlan id 7",
        "address add 10.78.0.1/24 dev trunk.7",
    )
    stack = [
        "link add bond0 up type bond mode active-backup",
        "link set eth0 master bond0",
        "link add bond0.7 up link bond0 type vlan id 7",
        "link add br0 up type bridge",
        "link set bond0.7 master br0",
        "link add other up type veth peer name far-other",
        f"address add {INNER_IPV4}/24 dev br0",
        "route add default via 10.78.0.1",
    ]
    guest.run("ip", "-netns", "stacked", "-batch", "-", stdin="\n".join(stack))
    guest.run("ip", "netns", "exec", "stacked", "/usr/sbin/sshd", "-f", "/run/logins/sshd_config")
    guest.run("sysctl", "net.ipv4.ip_forward=1")
    guest.controller.namespace.ip(f"route add {INNER_IPV4} via {guest.address}")
    guest.controller.add("stacked", INNER_IPV4)
    lossy = task("impair", {"interface": "eth0", "loss": 80}, ignore_errors=True)

    refusal, facts = guest.controller.run([play("stacked", [lossy, task("facts", {})])]).outcomes

    assert_refused(refusal, "eth0")
    seen = interfaces(facts.result)
    assert {name for name in seen if seen[name]["management"]} == {"br0", "bond0.7", "bond0", "eth0"}
    assert {facts["status"] for facts in seen.values()} == {"clean"}


def test_spare_cuts_everything_off_but_ansible(network, guest):
    controller = guest.controller
    peer = network.namespace("peer")
    controller.namespace.ip(f"link add peer0 up master br0 type veth peer name eth0 netns {peer.name}")
    peer.ip("link set eth0 up", "address add 10.77.0.3/24 dev eth0")

    def answers(namespace, wait_s):
        return bool(round_trips_ms(namespace, guest.address, count=1, within_s=wait_s))

    assert answers(peer, 20)
    start = witness.snapshot(guest)
    cut = task("impair", {"interface": "eth0", "loss": "100%", "direction": "both", "management": "spare"})

    result, _ = controller.run([play("guest", [cut, PING])]).results
    assert CLIENT_IPV4 in str(result["spared"])
    assert not answers(peer, 1)
    assert not answers(controller.namespace, 1)

    # A later run starts from nothing: no open connection, and no neighbour known on either side.
    controller.disconnect()
    guest.ip("neighbour flush all")
    controller.namespace.ip("neighbour flush all")
    controller.run([play("guest", [task("clear", {})])])
    assert answers(peer, 20)
    assert witness.snapshot(guest) == start
