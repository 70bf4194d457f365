"""replaced, merged, overridden and clearing; check mode; restoring from `before`."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import results, witness

EVERYTHING = {
    "delay": "40ms",
    "jitter": "5ms",
    "distribution": "pareto",
    "loss": "2%",
    "duplicate": "1%",
    "corrupt": "3%",
    "reorder": "4%",
    "ecn": True,
    "slot": {"min_delay": "1ms", "max_delay": "2ms"},
}
TEN_MILLISECONDS = {"latency": {"kind": "constant", "delay_ns": 10_000_000}}


def layers(interface="eth0"):
    return sorted(state["layer"] for state in results.held(interface))


@pytest.mark.smoke
def test_a_result_holds_the_wire_form(host):
    result = api.impair(interface="eth0", delay="50ms", loss="1%", rate="10mbit", queue=83)

    (state,) = result["applied"]
    assert (state["interface"], state["direction"], state["layer"]) == ("eth0", "egress", "default")
    assert state["impairment"] == {
        "latency": {"kind": "constant", "delay_ns": 50_000_000},
        "loss": {"model": "random", "percent": 1.0},
        "rate": {"bits_per_second": 10_000_000, "burst_bytes": 3028},
        "queue": {"unit": "packets", "size": 83},
    }
    assert result["changed"]
    assert result["divergences"] == []


@pytest.mark.parametrize("earlier", [EVERYTHING, {**EVERYTHING, "rate": "10mbit"}], ids=["in place", "under a rate"])
def test_replacing_leaves_nothing_of_the_earlier_rule(host, earlier):
    api.impair(interface="eth0", **earlier)

    api.impair(interface=["eth0", "eth1"], delay="10ms")

    assert results.impairment() == TEN_MILLISECONDS
    assert witness.kinds(host, "eth0") == ["netem"]
    assert witness.options(host, "eth0", "netem") == witness.options(host, "eth1", "netem")


def test_merging_overlays_and_a_zero_clears_one_option(host):
    api.impair(interface="eth0", delay="10ms", loss="5%")

    api.impair(interface="eth0", state="merged", loss=0, corrupt="1%")

    assert results.impairment() == {**TEN_MILLISECONDS, "corrupt": {"percent": 1}}


@pytest.mark.parametrize("state", ["merged", "replaced"])
def test_zeroing_the_last_option_brings_the_default_qdisc_back(host, state):
    start = witness.snapshot(host)
    api.impair(interface="eth0", delay="10ms")

    assert api.impair(interface="eth0", state=state, delay=0)["changed"]
    assert witness.snapshot(host) == start


def test_overriding_removes_other_rules_of_the_named_layer_only(host):
    for layer in ("ours", "theirs"):
        api.impair(interface=["eth0", "eth1"], layer=layer, match={"port": 80}, delay="10ms")

    api.impair(interface="eth0", layer="ours", state="overridden", rules=[])

    assert (layers("eth0"), layers("eth1")) == (["theirs"], ["ours", "theirs"])


def test_overriding_with_no_layer_removes_every_other_rule(host):
    api.impair(interface="eth0", layer="theirs", direction="both", delay="20ms")

    api.impair(interface="eth0", state="overridden", delay="10ms")

    assert results.impairment() == TEN_MILLISECONDS


def test_two_spellings_of_a_match_are_one_place(host):
    api.impair(interface="eth0", match={"port": [81, 80], "host": "192.0.2.1/32"}, delay="10ms")

    again = api.impair(interface="eth0", match={"host": ["192.0.2.1"], "port": "80-81"}, delay=10)

    assert not again["changed"]


def test_a_glob_skips_loopback_and_helper_devices(host):
    api.impair(interface="eth0", direction="ingress", delay="10ms")

    result = api.impair(interface="*", delay="10ms")

    helper = f"chaos-{witness.links(host)['eth0']['ifindex']:x}"
    assert {state["interface"] for state in result["applied"]} == witness.links(host).keys() - {"lo", helper}


def test_an_altname_finds_its_interface(host):
    host.ip("link property add dev eth0 altname towards-the-database")

    api.impair(interface="towards-the-database", delay="10ms")

    assert results.impairment("eth0") == TEN_MILLISECONDS


@pytest.mark.parametrize("missing", ["eth9", "wlan*"])
def test_a_name_that_finds_nothing_lists_what_exists_and_changes_nothing(host, missing):
    with witness.untouched(host), pytest.raises(api.ChaosError, match="eth1"):
        api.impair(interface=["eth0", missing], delay="10ms")


def test_an_interface_that_is_down_takes_a_rule(host):
    host.ip("link add idle type veth peer name far-idle")
    start = witness.snapshot(host)

    api.impair(interface="idle", delay="10ms")
    assert results.impairment("idle") == TEN_MILLISECONDS

    api.clear(interface="idle")
    assert witness.snapshot(host) == start


def test_clearing_a_vanished_interface_warns(host):
    result = api.clear(interface="eth9")

    assert not result["changed"]
    assert "eth9" in " ".join(result["warnings"])


def test_clearing_with_no_interface_clears_all_that_is_ours(host):
    host.tc("qdisc add dev far-eth0 root handle 1: netem delay 5ms")
    start = witness.snapshot(host)
    api.impair(interface="eth*", direction="both", rate="1mbit")

    assert api.clear()["changed"]
    assert witness.snapshot(host) == start


def test_clearing_an_empty_match_takes_only_the_whole_interface_rule(host):
    api.impair(interface="eth0", rules=[{"loss": "1%"}, {"match": {"port": 80}, "delay": "10ms"}])

    api.clear(interface="eth0", match={})

    assert results.impairment() == TEN_MILLISECONDS


def test_check_mode_predicts_a_clear_and_writes_nothing(host):
    api.impair(interface="eth0", direction="both", delay="10ms")

    with witness.untouched(host):
        predicted = api.clear(check_mode=True, interface="eth0")

    assert predicted["changed"]
    assert predicted["diff"] == api.clear(interface="eth0")["diff"]


@pytest.mark.smoke
def test_before_restores_earlier_rules_and_clean_interfaces(host):
    api.impair(interface="eth0", layer="base", match={"port": 80}, priority=3, delay="10ms", rate="1mbit")
    api.impair(interface="eth0", direction="ingress", loss="1%", loss_correlation="25%")
    earlier = results.lasting(results.held())

    result = api.impair(interface=["eth0", "eth1"], state="overridden", delay="99ms")
    api.impair(rules=result["before"], state="overridden")

    assert results.lasting(results.held()) == earlier
    assert witness.kinds(host, "eth1") == ["noqueue"]


def test_before_restores_under_defaults_that_have_a_scope_and_an_expiry(host):
    api.impair(interface="eth0", rate="1mbit")
    earlier = api.read("eth0")["eth0"]["rules"]
    defaults = {"interface": "eth0", "match": {"port": 80}, "exclude": {"host": "10.0.0.1"}, "expire": "10m"}

    result = api.impair(**defaults, rate="2mbit")
    api.impair(**defaults, rules=result["before"], state="overridden")

    assert api.read("eth0")["eth0"]["rules"] == earlier
