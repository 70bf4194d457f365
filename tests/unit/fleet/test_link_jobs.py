"""From links and variables to each host's plan, and to the status table."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils._model import options
from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.plugin_utils.fleet import variables
from ansible_collections.chaos.network.plugins.plugin_utils.fleet.link_jobs import Impair, Repair
from ansible_collections.chaos.network.plugins.plugin_utils.fleet.status import Status
from tests.support.fleet_inputs import answer, context, rules, surveys

ENDS = [{"host": "a", "interface": "eth1"}, {"host": "b", "interface": "eth2"}]
EDGE = {"name": "edge", "endpoints": ENDS}
ROUTED = {**EDGE, "via": "box"}
A, B = answer(eth1="10.1.0.2/24"), answer(eth2="10.2.0.2/24")
BOX = answer(wide="10.0.0.1/8", left="10.1.0.1/24 fe80::1/64", right="10.2.0.1/24")


def job(kind, *links, **given):
    return kind(context({"lab": ["a", "b", "box"]}, **{"links": list(links or [EDGE]), "link": "edge", **given}))


def planned(kind, *links, hosts=None, errors=None, routed=(), **given):
    answers = {name: got for name, got in {"a": A, "b": B, "box": BOX, **(hosts or {})}.items() if got}
    return job(kind, *links, **given).plan(surveys(errors, routed, **answers))


def test_every_option_of_the_model_is_a_variable():
    assert {*options.OPTIONS, "profile", "match", "expire"} <= set(variables.LINK_OPTIONS)


def test_both_directions_merge_the_options_and_the_match_swaps_on_the_way_back():
    plan = planned(Impair, delay="5ms", loss="0", expire="1m", match="{dst_port: 80}", exclude=[{"src": "10.0.0.1"}])

    shared = {"delay": "5ms", "loss": "0", "expire": "1m"}
    assert rules(plan) == {
        "a": [{"interface": "eth1", "match": {"dst_port": 80}, "exclude": [{"src": "10.0.0.1"}], **shared}],
        "b": [{"interface": "eth2", "match": {"src_port": 80}, "exclude": [{"dst": "10.0.0.1"}], **shared}],
    }
    assert plan.host_plans["a"]["change"]["state"] == "merged"


def test_from_keeps_to_one_direction_and_its_match_is_as_written():
    plan = planned(Impair, drop={"nth": 3}, match={"dst_port": 80}, link=" EDGE ", **{"from": "b"})

    assert rules(plan) == {"b": [{"interface": "eth2", "match": {"dst_port": 80}, "drop": {"nth": 3}}]}


@pytest.mark.parametrize(("uplink", "rates"), [(None, ["768kbit", "1.6mbit"]), ("ingress", ["1.6mbit", "768kbit"])])
def test_each_direction_takes_half_of_a_profile_once(uplink, rates):
    (there,), (back,) = rules(planned(Impair, profile="3g", uplink=uplink, loss="1%")).values()

    assert [(rule["delay"], rule["loss"]) for rule in (there, back)] == [("150ms", "1%")] * 2
    assert [there["rate"], back["rate"]] == rates
    assert not (there.keys() | back.keys()) & {"direction", "profile", "uplink"}


def test_a_profile_may_be_the_users_own():
    found = rules(planned(Impair, profile="ship", profiles={"ship": {"rtt": "1s"}}))

    assert found["a"][0]["delay"] == "500ms"


def test_a_middlebox_takes_each_direction_on_the_interface_that_faces_the_receiver():
    plan = planned(Impair, ROUTED, delay="5ms", match={"dst_port": 80})

    assert [(rule["interface"], rule["match"]) for rule in rules(plan)["box"]] == [
        ("right", {"dst_port": 80}),
        ("left", {"src_port": 80}),
    ]
    (check,) = plan.host_plans["a"]["routes"]
    assert (check["toward"], check["gateways"]) == ("10.2.0.2", ["10.1.0.1", "fe80::1"])


def test_a_middlebox_needs_no_managed_endpoint_if_it_is_told_what_faces_it():
    ends = [{"host": "camera", "address": "10.1.0.7"}, "phone"]
    link = {"name": "edge", "endpoints": ends, "via": {"host": "box", "interfaces": {"phone": "wide"}}}

    assert list(job(Impair, link, delay="5ms").queries) == ["box"]
    assert [rule["interface"] for rule in rules(planned(Impair, link, delay="5ms"))["box"]] == ["wide", "left"]


@pytest.mark.parametrize(
    ("link", "world", "message"),
    [
        (EDGE, {"hosts": {"b": None}, "errors": {"b": "It is unreachable."}}, "b: It is unreachable."),
        (EDGE, {"hosts": {"b": answer(eth9="")}}, "b has no interface eth2. Use one of eth9."),
        (EDGE, {"hosts": {"b": answer(eth2="", management=["eth2"])}}, "b@eth2 carries Ansible's own"),
        (EDGE, {"hosts": {"a": answer(eth1="", foreign=["eth1"])}}, "a@eth1 has a root qdisc"),
        (EDGE, {"hosts": {"b": {**B, "is_controller": True}}}, "b is the controller"),
        (ROUTED, {"hosts": {"box": answer(left="10.1.0.1/24")}}, "box is not in the path: it is not on the subnet"),
        (ROUTED, {"hosts": {"box": answer(br0="10.0.0.1/8")}}, "both endpoints are behind its br0"),
        (ROUTED, {"hosts": {"b": answer(eth2="10.2.0.2/24", management=["eth2"])}}, "b@eth2 carries"),
        (ROUTED, {"routed": ["10.2.0.50"]}, "box@right leads to 10.2.0.50"),
    ],
)
def test_a_link_that_is_unsafe_or_unknown_gives_no_host_a_plan(link, world, message):
    plan = planned(Impair, link, delay="5ms", **world, **{"from": "a"})

    assert message in " ".join(plan.failures)
    assert not plan.host_plans


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"link": None}, "chaos_link is missing"),
        ({"link": "egde"}, "'egde' is no link. Use one of edge."),
        ({"link": "all"}, "only for repair and status"),
        ({"delay": None, "expire": "1m"}, "no impairment to set"),
        ({"delay": 50}, "chaos_delay: '50' needs a unit"),
        ({"expire": "30"}, "chaos_expire: '30' needs a unit"),
        ({"rate": "10"}, "chaos_rate: '10' needs a unit of rate"),
        ({"match": "{port:"}, "ends a value at a space"),
        ({"match": {"prot": "tcp"}}, "chaos_match: 'prot' is not a known key"),
        ({"profile": "6g"}, "chaos_profile: '6g' is no profile"),
        ({"uplink": "egress"}, "chaos_uplink does nothing without"),
        ({"from": "box"}, "'box' is no endpoint of the link. Use one of a, b."),
        ({"playing": ["a"]}, "The change needs b"),
        ({"links": EDGE}, "chaos_links is not a list"),
        ({"links": [EDGE, ROUTED]}, "two different links are called 'edge'"),
        ({"links": [{**EDGE, "via": "a"}]}, "is an endpoint"),
        ({"links": [{**EDGE, "via": "nobody"}]}, "nobody is not in the inventory"),
        ({"links": [{**EDGE, "endpoints": ENDS[:1]}]}, "not a list of two"),
        ({"links": [{**EDGE, "endpoints": [ENDS[0], "b"]}]}, "b names no interface"),
        ({"links": [{**EDGE, "endpoints": [ENDS[0], "localhost"]}]}, "localhost is the controller"),
        ({"links": [{**EDGE, "endpoints": [ENDS[0], {"host": "b", "interface": "eth*"}]}]}, "is a glob"),
        ({"links": [{**EDGE, "name": "\x1b[2J"}]}, "is no valid name"),
    ],
)
def test_bad_input_names_the_variable(given, message):
    with pytest.raises(InputError) as raised:
        job(Impair, **{"delay": "5ms", **given})

    assert message in str(raised.value)


@pytest.mark.parametrize(
    "name", ["chaos_los", "chaos_port", "chaos_direction", "Chaos_Delay", "chaos_partition_oneway"]
)
def test_a_slip_among_the_extra_variables_is_refused(name):
    variables.refuse_slips(["chaos_delay", "chaos_bridge_ports", "chaos_service_state", "loss"])

    with pytest.raises(InputError, match=name):
        variables.refuse_slips([name])


def test_repair_of_all_skips_what_can_never_be_impaired_and_clears_what_it_can_reach():
    other = {"name": "other", "endpoints": [{"host": "a", "interface": "eth3"}, {"host": "box", "interface": "gone"}]}
    vague = {"name": "vague", "endpoints": ["a", "b"]}
    hosts = {"a": answer(eth1="", eth3="", applied={"eth1": [{"layer": "wan"}]}), "b": None}

    plan = planned(Repair, EDGE, other, vague, link="all", hosts=hosts, errors={"b": "It is unreachable."})

    assert plan.host_plans["a"]["clear"] == [{"layer": "default", "direction": "both", "interface": ["eth1", "eth3"]}]
    assert plan.failures == ["Link edge: b: It is unreachable."]
    assert list(plan.data["skipped_links"]) == ["vague"]
    assert plan.warnings[0] == "a@eth1 keeps the rules of other layers: wan."
    assert plan.warnings[1].startswith("Link other: box has no interface gone.")
    assert "can never be impaired" in planned(Repair, vague, link="vague").failures[0]


def test_repair_narrows_to_a_match_or_a_direction():
    both = planned(Repair, match={"dst_port": 80}).host_plans
    one = planned(Repair, **{"from": "b"}).host_plans

    assert [host_plan["clear"][0]["match"] for host_plan in both.values()] == [{"dst_port": 80}, {"src_port": 80}]
    assert {host: host_plan["clear"][0]["direction"] for host, host_plan in one.items()} == {"b": "egress"}


def test_status_has_a_line_for_each_link_and_scoped_rule():
    whole = {"direction": "egress", "layer": "default", "summary": "delay 5ms", "expires_in_ns": 1_500_000_000}
    scoped = {"direction": "ingress", "layer": "wan", "summary": "loss 1%", "match": {"port": [80, 443]}}
    waiting = {"unconfirmed": [{"interface": "eth1", "layer": "default"}]}

    plan = planned(Status, link=None, hosts={"a": answer(eth1="", applied={"eth1": [whole, scoped]}, more=waiting)})

    assert plan.data["lines"] == [
        "edge  a@eth1 <-> b@eth2  a->b: delay 5ms (expires in 2s) [unconfirmed]  b->a: scoped (1)",
        "  b->a  port 80,443  loss 1% (layer wan, on ingress of a)",
        "layer wan  a: loss 1%",
        "layer wan  b, box: clean",
    ]
    assert (plan.data["links"][0]["state"], plan.data["partial"], plan.warnings) == ("impaired", False, [])


def test_status_never_calls_a_host_clean_that_it_did_not_read():
    plan = planned(Status, playing=["a"], hosts={"b": None})

    assert plan.data["lines"] == ["edge  a@eth1 <-> b@eth2  a->b: clean  b->a: unreachable"]
    assert plan.warnings == ["Partial scan. Could not fully read edge."]


@pytest.mark.parametrize(
    ("given", "option", "value"),
    [
        ({"link": "egde"}, "chaos_link", "egde"),
        ({"delay": 50}, "chaos_delay", 50),
        ({"delay": None}, None, None),
        ({"uplink": "egress"}, "chaos_uplink", "egress"),
        ({"from": "box"}, "chaos_from", "box"),
        ({"match": "{port:"}, "chaos_match", "{port:"),
        ({"links": [{**EDGE, "via": "a"}]}, "chaos_links[0].via", "a"),
        ({"links": [EDGE, {**EDGE, "endpoints": ENDS[:1]}]}, "chaos_links[1].endpoints", ENDS[:1]),
    ],
)
def test_an_error_carries_its_variable_and_value(given, option, value):
    with pytest.raises(InputError) as raised:
        job(Impair, **{"delay": "5ms", **given})

    assert (raised.value.option, raised.value.value) == (option, value)
