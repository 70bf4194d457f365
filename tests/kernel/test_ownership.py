"""The kernel's default qdiscs, and those that someone else installed."""

from pathlib import Path

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import results, witness

FOREIGN_ROOTS = ["fq_codel", "handle 1: netem delay 5ms", "handle 1: htb"]


@pytest.fixture
def stock_fq_codel():
    """This setting is the whole kernel's, so only tests that always run in a guest may use it."""
    setting = Path("/proc/sys/net/core/default_qdisc")
    earlier = setting.read_text()
    setting.write_text("fq_codel")
    yield
    setting.write_text(earlier)


def assert_default_is_not_foreign(host, device, kind):
    host.ip(f"link add fresh up {device}")
    start = witness.snapshot(host)
    assert witness.kinds(host, "fresh")[0] == kind
    assert results.status("fresh") == "clean"

    with witness.untouched(host):
        result = api.clear(interface="fresh")
    assert (result["changed"], result["divergences"]) == (False, [])

    assert api.impair(interface="fresh", delay="10ms")["divergences"] == []
    api.clear(interface="fresh")
    assert witness.snapshot(host) == start


@pytest.mark.parametrize(("device", "kind"), [("type veth", "noqueue"), ("numtxqueues 4 type ifb", "mq")])
def test_a_default_qdisc_needs_no_clearing_and_comes_back(host, device, kind):
    assert_default_is_not_foreign(host, device, kind)


@pytest.mark.old
def test_a_stock_fq_codel_needs_no_clearing_and_comes_back(stock_fq_codel, host):
    assert_default_is_not_foreign(host, "type ifb", "fq_codel")


@pytest.mark.parametrize("root", FOREIGN_ROOTS)
def test_a_foreign_root_is_refused_and_nothing_changes(host, root):
    host.tc(f"qdisc add dev eth1 root {root}")

    with witness.untouched(host):
        for check_mode in (True, False):
            with pytest.raises(api.ChaosError, match="force"):
                api.impair(check_mode=check_mode, interface=["eth0", "eth1"], delay="10ms")
    assert results.status("eth1") == "foreign"


@pytest.mark.parametrize("root", FOREIGN_ROOTS)
def test_force_takes_a_foreign_root_over(host, root):
    host.tc(f"qdisc add dev eth0 root {root}")

    api.impair(interface="eth0", loss="1%", force=True)

    assert results.impairment() == {"loss": {"model": "random", "percent": 1}}
    assert "delay" not in witness.options(host, "eth0", "netem")


@pytest.mark.smoke
def test_clearing_leaves_a_foreign_root_and_says_so(host):
    host.tc("qdisc add dev eth0 root handle 1: netem delay 5ms")

    with witness.untouched(host):
        result = api.clear(interface="eth0")

    assert not result["changed"]
    assert results.reasons(result) == [("qdisc-root", "foreign-state")]


def test_remove_foreign_brings_the_default_back(host):
    start = witness.snapshot(host)
    host.tc("qdisc add dev eth0 root fq_codel")

    assert api.clear(interface="eth0", remove_foreign=True)["changed"]
    assert witness.snapshot(host) == start


def test_an_ingress_rule_needs_no_force_beside_a_foreign_root(host):
    host.tc("qdisc add dev eth0 root fq_codel")
    start = witness.snapshot(host)

    assert api.impair(interface="eth0", direction="ingress", delay="10ms")["changed"]
    assert witness.kinds(host, "eth0") == ["fq_codel"]

    api.clear(interface="eth0")
    assert witness.snapshot(host) == start


def test_a_rule_edited_with_tc_is_read_as_it_is_and_put_right(host):
    api.impair(interface="eth0", delay="10ms")
    (netem,) = witness.stack(host, "eth0")
    host.tc(f"qdisc change dev eth0 parent {netem['parent']} handle {netem['handle']} netem delay 70ms")

    assert results.impairment()["latency"]["delay_ns"] == 70_000_000
    assert api.impair(interface="eth0", delay="10ms")["changed"]
    assert witness.options(host, "eth0", "netem") == netem["options"]


@pytest.mark.parametrize("rule", [{"delay": "1ms"}, {"rate": "1mbit"}, {"match": {"port": 80}, "loss": 1}], ids=str)
@pytest.mark.parametrize("direction", ["egress", "ingress"])
def test_a_transmit_queue_length_of_zero_comes_back(host, rule, direction):
    host.ip("link set eth0 txqueuelen 0")
    api.impair(interface="eth0", direction=direction, **rule)

    api.clear(interface="eth0")

    assert witness.links(host)["eth0"].get("txqlen", 0) == 0
