"""A writer that is killed, and an operator who changes things behind our back or in the middle of a run."""

import contextlib
import os
import signal

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import faults, processes, results, traffic, witness
from tests.support.network import CLIENT_IPV4, SERVER_IPV4

pytestmark = pytest.mark.own

# At this rate a packet that was not spared would take minutes.
CHOKE = {"interface": "eth0", "management": "spare", "rate": "800bit", "queue": 1}
EARLIER = {**CHOKE, "rules": [{}, {"match": {"port": 80}}, {"direction": "ingress"}]}
LATER = {**CHOKE, "state": "overridden", "direction": "both", "rules": [{"rate": "1600bit"}, {"match": {"port": 443}}]}
JOURNEYS = {
    "first rules": (None, lambda: api.impair(**LATER)),
    "other rules": (EARLIER, lambda: api.impair(**LATER)),
    "clear": (EARLIER, lambda: api.clear(interface="eth0")),
}

SCOPED = {
    "interface": "eth0",
    "direction": "both",
    "rules": [{"rate": "1mbit"}, {"match": {"port": 80}, "rate": "2mbit"}],
}
MEDDLING = {
    "root deleted": "tc qdisc del dev eth0 root",
    "filters deleted": "tc filter del dev eth0 parent 7ca3: chain 0",
    "record deleted": "tc filter del dev eth0 parent 7ca3: chain 510469",
    "class deleted": "tc class del dev eth0 classid 7ca3:1",
    "class slowed": "tc class change dev eth0 classid 7ca3:1 htb rate 8kbit",
    "leaf replaced": "tc qdisc replace dev eth0 parent 7ca3:1 handle 9: pfifo",
    "rate changed": "tc qdisc change dev eth0 parent 7ca3:2 tbf rate 9mbit burst 5000 limit 5000",
    "clsact deleted": "tc qdisc del dev eth0 clsact",
    "helper deleted": "ip link del {helper}",
    "helper down": "ip link set {helper} down",
    "mtu raised": "ip link set eth0 mtu 9000",
    "recreated": "ip link del eth0; ip link add eth0 up type veth peer name far-eth0",
    "renamed": "ip link set eth0 down name moved; ip link add eth0 up type veth peer name far-moved",
}


def killed_at(write, action):
    def die(number):
        if number == write:
            os.kill(os.getpid(), signal.SIGKILL)

    def run():
        with faults.before_each("write", die):
            action()

    return processes.exit_codes(run) == [-signal.SIGKILL]


def settled(interface="eth0"):
    facts = api.read(interface)[interface]
    return results.lasting(facts["applied"]), facts["divergences"]


@pytest.mark.parametrize("journey", JOURNEYS)
def test_after_a_kill_at_any_write_the_session_works_a_repeat_converges_and_clear_leaves_nothing(
    link, monkeypatch, journey
):
    monkeypatch.setenv("SSH_CONNECTION", f"{SERVER_IPV4} 40000 {CLIENT_IPV4} 22")
    link.client.ip("link set eth0 txqueuelen 0")
    clean = witness.snapshot(link.client)
    earlier, action = JOURNEYS[journey]

    def interrupted(write):
        if earlier:
            api.impair(**earlier)
        return killed_at(write, action)

    assert not interrupted(None)
    goal = settled()
    api.clear()
    write = 0
    while interrupted(write):
        with traffic.tcp_connection(link.reversed(), CLIENT_IPV4, 22, timeout_s=3) as (peer, host):
            peer.sendall(bytes(1400))
            host.sendall(host.recv(1400) * 8)
            assert len(peer.makefile("rb").read(8 * 1400)) == 8 * 1400, f"write {write}"
        action()
        assert settled() == goal, f"write {write}"
        api.clear()
        interrupted(write)
        api.clear()
        assert witness.snapshot(link.client) == clean, f"write {write}"
        write += 1
    assert write >= 3


def meddle(host, what, check=True):
    helper = f"chaos-{witness.links(host)['eth0']['ifindex']:x}"
    host.run("sh", "-ec", MEDDLING[what].format(helper=helper) + ("" if check else " || true"))


def assert_repaired_and_cleared(host):
    api.impair(**SCOPED)
    assert [state["summary"] for state in results.held()] == ["rate 2mbit", "rate 1mbit"] * 2
    assert settled()[1] == []
    assert not api.impair(**SCOPED)["changed"]
    api.clear()
    assert {qdisc["kind"] for qdisc in witness.qdiscs(host)} <= {"noqueue"}
    assert not any(name.startswith("chaos-") for name in witness.links(host))


@pytest.mark.parametrize("what", MEDDLING)
def test_facts_show_meddling_and_the_next_run_repairs_it(host, what):
    api.impair(**SCOPED)
    intact = settled()

    meddle(host, what)

    assert settled() != intact
    assert api.impair(check_mode=True, **SCOPED)["changed"]
    assert_repaired_and_cleared(host)


@pytest.mark.parametrize("what", ["root deleted", "class deleted", "helper deleted", "recreated", "renamed"])
def test_meddling_before_any_write_of_a_run_is_repaired_by_the_next(host, what):
    writes = faults.count_calls("write", lambda: api.impair(**SCOPED))
    api.clear()

    for write in range(0, writes, 2):

        def interfere(number, write=write):
            if number == write:
                meddle(host, what, check=False)

        with faults.before_each("write", interfere), contextlib.suppress(api.ChaosError):
            api.impair(**SCOPED)
            assert len(results.held("moved" if what == "renamed" else "eth0")) == 4, "it succeeded without its rules"
        assert_repaired_and_cleared(host)
        host.run("sh", "-c", "ip link del moved || true")
        if what == "renamed":
            host.ip("link del eth0", "link add eth0 up type veth peer name far-eth0")
