"""From site tables and sides to each host's rules."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.chaos.network.plugins.module_utils._model import request
from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.plugin_utils.fleet.site_jobs import Partition, Removal, Wan
from tests.support.fleet_inputs import answer, context, rules, surveys

GROUPS = {"eu": ["e"], "us": ["u"], "ap": ["p"], "empty": [], "others": ["x"]}
HOSTS = {name: answer(eth0=f"10.0.0.{2 * number + 1}/24") for number, name in enumerate("eupx")}
E, U, P = "10.0.0.1", "10.0.0.3", "10.0.0.5"
TABLE = [{"between": ["eu", "us"], "rtt": "80ms"}]


def planned(job, errors=None, **hosts):
    return job.plan(surveys(errors, **{name: got for name, got in {**HOSTS, **hosts}.items() if got}))


def wan(*table, **variables):
    return Wan(context(GROUPS, wan_paths=list(table), **variables))


def toward(plan):
    """Each host's impairments, by destination."""
    settings = ("match", "priority", "management")
    return {
        host: {rule["match"]["dst"]: {k: v for k, v in rule.items() if k not in settings} for rule in listed}
        for host, listed in rules(plan).items()
    }


def test_each_host_gets_half_the_round_trip_to_each_site_and_one_way_entries_overlay():
    plan = planned(
        wan(
            {"from": "us", "to": "eu", "delay": "70ms", "loss": 0},
            {"between": "eu, us", "rtt": "81 ms", "loss": "0,5 %"},
            None,
            {"from": ["eu"], "to": "ap", "rtt": "200ms", "rate": "1mbit"},
        )
    )

    assert toward(plan) == {
        "e": {U: {"delay": "40.5ms", "loss": "0.5%"}, P: {"delay": "100ms", "rate": "1mbit"}},
        "u": {E: {"delay": "70ms"}},
        "p": {},
    }
    change = plan.host_plans["e"]["change"]
    assert (change["state"], change["layer"]) == ("overridden", "wan")
    assert {(rule["priority"], rule["management"]) for rule in change["rules"]} == {(-100, "spare")}


def test_a_profile_between_sites_has_its_client_first():
    found = toward(planned(wan({"between": ["us", "eu"], "profile": "3g"})))

    assert found == {"u": {E: {"delay": "150ms", "rate": "768kbit"}}, "e": {U: {"delay": "150ms", "rate": "1.6mbit"}}}


@given(st.lists(st.integers(1, 4), min_size=2, max_size=6), st.data())
def test_every_pair_of_hosts_adds_up_to_its_round_trip(sizes, data):
    groups = {f"s{site}": [f"h{site}-{number}" for number in range(size)] for site, size in enumerate(sizes)}
    address = {host: f"10.0.0.{2 * number + 1}" for number, host in enumerate(itertools.chain(*groups.values()))}
    round_trips_us = {pair: data.draw(st.integers(1, 10**6)) for pair in itertools.combinations(groups, 2)}
    table = [{"between": list(pair), "rtt": f"{us}us"} for pair, us in round_trips_us.items()]

    answers = {host: answer(eth0=f"{own}/24") for host, own in address.items()}
    found = rules(Wan(context(groups, wan_paths=table)).plan(surveys(**answers)))

    def delay_ns(sender, receiver):
        (rule,) = (rule for rule in found[sender] if address[receiver] in rule["match"]["dst"].split(","))
        return request.read_impair({**rule, "interface": "eth0"}).entries[0][1][0].given["delay"]

    assert {len(listed) for listed in found.values()} == {len(groups) - 1}
    for (one, other), us in round_trips_us.items():
        for there, back in itertools.product(groups[one], groups[other]):
            assert delay_ns(there, back) + delay_ns(back, there) == 1000 * us


def test_addresses_that_several_sites_have_stand_for_none():
    def docker_host(own, public):
        return answer(eth0=f"{own}/24 fe80::{own[-1]}/64", docker0="172.17.0.1/16", more={"ssh_host": public})

    found = toward(planned(wan(*TABLE), e=docker_host(E, "192.0.2.1"), u=docker_host(U, "us.example")))

    assert (list(found["e"]), list(found["u"])) == ([U], [f"{E},192.0.2.1"])
    with pytest.raises(InputError, match="No address tells e, u from"):
        planned(wan(*TABLE), u=HOSTS["e"])


def test_neighbours_stay_apart_so_that_a_hosts_own_address_does_not_hide_the_route_to_the_other():
    job = Wan(context({"eu": ["e", "f"]}, wan_paths=[{"between": ["eu", "eu"], "rtt": "2ms"}]))

    plan = job.plan(surveys(e=answer(eth0="10.0.0.2/24"), f=answer(eth0="10.0.0.3/24")))

    assert toward(plan)["e"] == {"10.0.0.2,10.0.0.3": {"delay": "1ms"}}


def test_a_host_may_name_its_interface_or_its_addresses():
    named = answer(eth0=f"{E}/24", eth1="10.5.0.1/24", more={"given_interface": "eth1", "ssh_host": E})

    found = toward(planned(wan(*TABLE), e=named, u={**HOSTS["u"], "given_addresses": ["10.7.0.0/16"]}))

    assert found == {"e": {"10.7.0.0/16": {"delay": "40ms", "interface": "eth1"}}, "u": {"10.5.0.1": {"delay": "40ms"}}}


def test_a_host_outside_the_sites_is_changed_only_if_it_holds_the_layer():
    plan = planned(wan(*TABLE), {"p": "It is unreachable."}, p=None, x=answer(layers=["wan"]))

    assert (list(plan.host_plans), rules(plan)["x"]) == (["e", "u", "x"], [])
    assert plan.warnings == ["Could not look for old rules of layer wan on p."]


@pytest.mark.parametrize(
    ("host", "message"),
    [(None, "u: It is gone."), ({"given_interface": "eth9"}, "u has no 'eth9'"), ({"impairer": "a.b"}, "Set its")],
)
def test_a_member_that_cannot_take_part_stops_the_plan(host, message):
    plan = planned(wan(*TABLE), {} if host else {"u": "It is gone."}, u=host and {**HOSTS["u"], **host})

    assert message in plan.failures[0]
    assert not plan.host_plans


def test_an_empty_site_warns_and_matches_nothing():
    job = wan({"between": ["eu", "empty"], "rtt": "80ms"})

    assert job.warnings == ["The site empty has no hosts."]
    assert rules(planned(job)) == {"e": []}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([], "missing or empty"),
        ([{"between": ["eu", "US"], "rtt": "1ms"}], "'US' is no inventory group. Did you mean `us`?"),
        ([{"between": ["eu"], "rtt": "1ms"}], "names one site"),
        ([{"between": ["eu", "us"], "rtt": 80}], "chaos_wan_paths[0].rtt: '80' needs a unit"),
        ([{"between": ["eu", "us"]}], "has no impairment"),
        ([{"between": ["eu", "us"], "rtt": "1ms", "delay": "1ms"}], "Give only one"),
        ([{"between": ["eu", "us"], "RTT": "1ms"}], "Did you mean `rtt`?"),
        ([{"between": ["eu", "us"], "burst": 3000}], "burst does nothing without rate"),
        ([{"from": "eu", "rtt": "1ms"}], "both `from` and `to`"),
        ([*TABLE, {"between": ["us", "eu"], "rtt": "90ms"}], "differ about the way from us to eu"),
        ([{"between": ["eu", "all"], "rtt": "1ms"}], "e is in both 'eu' and 'all'"),
    ],
)
def test_a_bad_table_names_its_entry(table, message):
    with pytest.raises(InputError) as raised:
        wan(*table)

    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("one_way", "expected"),
    [
        (None, {"e": [f"{U},{P}"], "u": [f"{E},{P}"], "p": [f"{E},{U}"]}),
        ("yes", {"e": [f"{U},{P}"], "u": [P], "p": []}),
    ],
)
@pytest.mark.parametrize("sides", [["eu", "us", "ap"], "eu, us, ap", "[eu, us, ap]"])
def test_a_partition_cuts_each_side_from_the_others_or_from_those_after_it(sides, one_way, expected):
    plan = planned(Partition(context(GROUPS, partition_sides=sides, partition_one_way=one_way, partition_expire="5m")))

    assert {host: list(found) for host, found in toward(plan).items()} == expected
    (rule,) = rules(plan)["e"]
    assert (rule["loss"], rule["priority"], rule["management"], rule["expire"]) == ("100%", 100, "spare", "5m")


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"partition_sides": None}, "needs two sides"),
        ({"partition_sides": ["eu", "empty"]}, "'empty' matches no host"),
        ({"partition_sides": ["eu", ["us", "eu"]]}, "e is in both"),
        ({"partition_expire": 60}, "chaos_partition_expire: '60' needs a unit"),
        ({"partition_expire": "soon"}, "chaos_partition_expire: 'soon'"),
        ({"partition_one_way": "eu"}, "neither true nor false"),
        ({"playing": ["e"]}, "The change needs u"),
    ],
)
def test_a_bad_partition_names_its_variable(variables, message):
    with pytest.raises(InputError, match=message):
        Partition(context(GROUPS, **{"partition_sides": ["eu", "us"], **variables}))


def test_a_removal_fails_for_a_silent_host_unless_that_is_known_to_be_outside():
    errors, hosts = {"u": "It is gone.", "p": "It is gone."}, {"u": None, "p": None, "x": answer(layers=["wan"])}

    with_table = planned(Removal(context(GROUPS, wan_paths=TABLE), "wan"), errors, **hosts)
    without = planned(Removal(context(GROUPS), "wan"), errors, **hosts)

    assert with_table.host_plans == {name: {"clear": [{"layer": "wan"}]} for name in "ex"}
    assert with_table.failures == ["u: It is gone."]
    assert (list(without.host_plans), len(without.failures)) == (["x"], 2)


@pytest.mark.parametrize(
    ("kind", "variables", "option", "value"),
    [
        (Wan, {"wan_paths": [{"between": ["eu", "US"], "rtt": "1ms"}]}, "chaos_wan_paths[0].between", "US"),
        (Wan, {"wan_paths": [{"between": ["eu", "us"], "rtt": 80}]}, "chaos_wan_paths[0].rtt", 80),
        (Partition, {"partition_sides": ["eu", "empty"]}, "chaos_partition_sides", "empty"),
        (Partition, {"partition_sides": ["eu", "us"], "partition_expire": 60}, "chaos_partition_expire", 60),
    ],
)
def test_an_error_carries_its_variable_and_value(kind, variables, option, value):
    with pytest.raises(InputError) as raised:
        kind(context(GROUPS, **variables))

    assert (raised.value.option, raised.value.value) == (option, value)


@pytest.mark.parametrize("addresses", [True, ["10.0.0.999"]])
def test_a_hosts_bad_addresses_name_the_host_in_the_message_and_not_in_the_option(addresses):
    with pytest.raises(InputError, match=r"^chaos_host_addresses of u: ") as raised:
        planned(wan(*TABLE), u={**HOSTS["u"], "given_addresses": addresses})

    assert raised.value.option == "chaos_host_addresses"
