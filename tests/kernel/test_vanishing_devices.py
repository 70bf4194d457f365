"""Other devices are deleted while a task reads.

A dump of qdiscs resumes by a device's position, so it skips some when an earlier device goes, and the kernel does not
flag that.
"""

import contextlib
import os
import socket
import struct
import time
from unittest import mock

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import processes, results, witness

pytestmark = pytest.mark.old

RTM_DELLINK, RTM_NEWQDISC = 17, 36
NLM_F_REQUEST, NLM_F_MULTI = 1, 2
GROUP = 7
# The kernel has filled the second part of a dump by the time that the first is received. These take more than two.
EARLIER_DEVICES = [f"gone{number}" for number in range(700)]
RULES = [{"match": {"port": port}, "delay": "5ms", "rate": "1mbit"} for port in range(1, 61)]


@pytest.fixture
def crowded(network, enter):
    """A namespace whose eth0 has a higher ifindex than all the devices that are to go."""
    namespace = enter(network.namespace())
    namespace.ip(*(f"link add {name} up group {GROUP} type ifb" for name in EARLIER_DEVICES))
    namespace.add_interfaces("eth0")
    return namespace


def delete_one_by_one():
    """Each deletion interrupts the reader, wherever that is."""
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        for index in map(socket.if_nametoindex, EARLIER_DEVICES):
            time.sleep(0.002)
            kernel.send(struct.pack("=IHH8x4xi8x", 32, RTM_DELLINK, NLM_F_REQUEST, index))


@contextlib.contextmanager
def deleting():
    """Yield a function that says whether devices are still being deleted."""
    with processes.child(delete_one_by_one) as process:
        yield process.is_alive
    assert not any(name in EARLIER_DEVICES for _index, name in socket.if_nameindex())


def test_changing_one_rule_keeps_all_the_others(crowded):
    api.impair(interface="eth0", rules=RULES)
    counts = []

    with deleting() as goes_on:
        while goes_on():
            result = api.impair(interface="eth0", **{**RULES[0], "delay": 10 + len(counts)})
            counts.append((len(result["before"]), len(results.held())))

    assert set(counts) == {(60, 60)}
    assert [qdisc["kind"] for qdisc in witness.qdiscs(crowded, "eth0")].count("netem") == 60


@contextlib.contextmanager
def deleted_within_a_dump(namespace):
    """Delete them all once the first part of a dump of qdiscs has been received, if there is such a dump."""
    real, pending = socket.socket.recv, [f"link delete group {GROUP}"]

    def recv(self, *arguments):
        data = real(self, *arguments)
        if pending and self.family == socket.AF_NETLINK:
            kind, flags = struct.unpack_from("=4xHH", data)
            if kind == RTM_NEWQDISC and flags & NLM_F_MULTI:
                namespace.ip(pending.pop())
        return data

    with mock.patch.object(socket.socket, "recv", recv):
        yield


def test_facts_show_every_rule(crowded):
    api.impair(interface="eth0", rules=RULES)

    with deleted_within_a_dump(crowded):
        facts = api.read("eth0")["eth0"]

    assert (len(facts["rules"]), facts["divergences"]) == (60, [])


def test_clear_finds_the_rule(crowded):
    api.impair(interface="eth0", rate="1mbit")

    with deleted_within_a_dump(crowded):
        assert api.clear()["changed"]

    assert witness.kinds(crowded, "eth0") == ["noqueue"]
