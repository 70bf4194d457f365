"""Links on hosts of the machine's own kernel, over SSH. They use rates, which need no netem."""

import sys
from pathlib import Path

import pytest

from tests.e2e.guides import Guide
from tests.lab.controller import play, task
from tests.lab.fleet import extra, job, playbook, reports, surviving


def test_repair_of_all_goes_on_past_a_dead_host_and_status_tells_the_states_apart(fleet):
    fleet.add("a", ansible_user="tester")
    fleet.add("b", ansible_python_interpreter="auto_silent")
    fleet.controller.add("dead", "10.77.0.99")
    fleet.cut_off("dead")
    for host in fleet.hosts.values():
        host.add_interfaces("eth2")
    fleet.hosts["b"].tc("qdisc add dev eth2 root handle 7: pfifo")
    fleet.link("broken", "dead", "a", interface="eth2")
    fleet.link("edge", "a", "b")
    fleet.link("theirs", "a", "b", interface="eth2")
    fleet.link("management", "a", "b", interface="eth0")
    jobs = [
        job("link", link="edge", rate="2mbit", match={"dst_port": 80}),
        surviving(job("link", link="management", rate="2mbit")),
        job("status", link="all"),
    ]

    run = fleet.run([play("all", jobs)])

    impaired, refused, status = reports(run)
    assert impaired["changed_hosts"] == ["a", "b"]
    assert sum("discovered_interpreter_python" in result.get("ansible_facts", ()) for result in run.results) == 1
    assert (fleet.rates(), fleet.rates("eth0")) == ({"a": [2], "b": [2]}, {"a": [], "b": []})
    assert "a@eth0 carries Ansible's own connections" in refused["failure"]
    assert {link["name"]: [way["state"] for way in link["directions"]] for link in status["links"]} == {
        "broken": ["unreachable", "clean"],
        "edge": ["scoped", "scoped"],
        "theirs": ["clean", "foreign"],
        "management": ["not-applicable", "not-applicable"],
    }
    assert "  b->a  src_port 80  rate 2mbit" in status["lines"]
    assert "[WARNING]: Partial scan. Could not fully read broken." in run.output

    repair = fleet.attempt(playbook("repair"), "-e", "chaos_link=all")

    assert repair.process.returncode != 0
    (result,) = reports(repair)
    assert [failure.split(":")[:2] for failure in result["failures"]] == [["Link broken", " dead"]]
    assert list(result["skipped_links"]) == ["management"]
    assert fleet.rates() == {"a": [], "b": []}


@pytest.fixture
def routed(fleet):
    """`a` sends to `b` through the router, and `b` answers through something else."""
    fleet.add("a", "b", "router")
    a, b, router = fleet.hosts.values()
    for number, (name, host) in enumerate((("a", a), ("b", b)), 1):
        router.ip(
            f"link add to-{name} up type veth peer name eth2 netns {host.name}",
            f"address add 10.9.{number}.1/24 dev to-{name}",
        )
        host.ip("link set eth2 up", f"address add 10.9.{number}.2/24 dev eth2")
    a.ip("route add 10.9.2.0/24 via 10.9.1.1")
    b.ip("route add 10.9.1.0/24 via 10.9.2.77")
    fleet.link("routed", "a", "b", interface="eth2", via="router")


@pytest.mark.slow
def test_a_middlebox_that_forwards_ansibles_connections_is_refused(fleet, routed):
    fleet.controller.add("behind", "10.9.2.50")
    fleet.here.ip(f"route add 10.9.2.0/24 via {fleet.address('router')}")

    (refused,) = reports(fleet.attempt(playbook("impair"), *extra(link="routed", rate="1mbit")))

    assert "router@to-b leads to 10.9.2.50" in refused["failure"]


def test_a_middlebox_is_impaired_only_if_it_is_in_the_path(fleet, routed):
    jobs = [
        surviving(job("link", link="routed", rate="1mbit")),
        job("link", link="routed", rate="3000001bit", **{"from": "a"}),
    ]

    bypassed, impaired = reports(fleet.run([play("all", jobs)]))

    assert "router is not in the path of routed: b does not send to a (10.9.1.2)" in bypassed["failure"]
    assert (fleet.rates("to-b")["router"], fleet.rates("to-a")["router"]) == ([3], [])
    assert fleet.rates("eth2") == {"a": [], "b": [], "router": []}
    assert impaired["notes"] == ["On router, rate '3000001bit' became '3mbit' (kernel-rounded)."]


@pytest.fixture
def mixed(fleet):
    """`b` has an impairer that knows only rates."""
    fleet.add("a")
    fleet.add("b", chaos_impairer="acme.shaper")
    fleet.controller.environment["ANSIBLE_COLLECTIONS_PATH"] += f":{Path(__file__).parent / 'collections'}"
    fleet.link("edge", "a", "b")
    return fleet


def test_another_impairer_takes_its_hosts_tasks_and_fails_loudly_where_it_cannot(mixed):
    lacking = [
        task("impair", {"interface": "eth1", "rate": "1mbit", "match": {"port": 80}}),
        task("clear", {"interface": "eth1"}, check_mode=True),
    ]
    plays = [
        play("all", [job("link", link="edge", rate="5mbit")]),
        play("b", lacking[:1], ignore_errors=True),
        play("a", [{**lacking[1], "delegate_to": "b"}], ignore_errors=True),
        play("a", [task("facts", {})], ignore_errors=True, vars={"chaos_impairer": "acme.absent"}),
    ]

    run = mixed.run(plays)

    assert mixed.rates() == {"a": [5], "b": [5]}
    assert "tbf ac:" in mixed.hosts["b"].run("tc", "qdisc", "show", "dev", "eth1")
    assert "will not go back by itself" in reports(run)[0]["notes"][0]
    option, check_mode, module = (outcome.result["msg"] for outcome in run.outcomes if outcome.failed)
    assert option.startswith("acme.shaper, the chaos_impairer of b, could not do this: Unsupported parameters")
    assert "acme.shaper, the chaos_impairer of b" in check_mode
    assert "check mode" in check_mode
    assert "acme.absent, the chaos_impairer of a, has no module chaos_facts" in module


@pytest.mark.slow
def test_another_impairer_is_taken_back_read_and_repaired(mixed):
    mixed.run(playbook("impair"), *extra(link="edge", rate="5mbit"))

    with mixed.held("Verify", "a", playbook("impair"), *extra(link="edge", rate="9mbit")) as (_run, finish):
        assert mixed.rates() == {"a": [9], "b": [9]}
        mixed.cut_off("a")
        assert finish() != 0
    assert mixed.rates()["b"] == [5]

    mixed.bring_back("a")
    status, _ = reports(mixed.run([play("all", [job("status"), job("link", link="edge", link_state="absent")])]))
    assert status["lines"][0].endswith("a->b: rate 9mbit [unconfirmed]  b->a: rate 5000000bit")
    assert mixed.rates() == {"a": [], "b": []}


def test_cached_facts_group_hosts_and_ansible_runner_gets_the_status(fleet):
    fleet.add("web1", "db1")
    Guide(fleet, "guides/links.md", fleet.controller.directory / "examples")
    guide = Guide(fleet, "fleets.md", fleet.controller.directory / "examples")
    guide.run("ansible db1 -i inventory.yml -m chaos.network.chaos_impair -a 'interface=eth1 rate=1mbit'")

    guide.run_next()
    assert guide.run_next().split() == ["hosts", "(1):", "db1"]
    assert guide.run_next() == "edge impaired\n"
    assert not guide.commands


def test_a_request_that_cannot_work_is_refused_before_any_host_is_contacted(fleet):
    for name in ("a", "b"):
        fleet.controller.add(name, "10.77.0.99")
    fleet.link("edge", "a", "b")
    typed = ["-e", "chaos_link=edge", "-e", "chaos_delay=1 s"]
    impair = surviving(job("link", link="edge", delay="1s"))
    plays = [play("all", [impair], serial=1), play("all", [impair], strategy="free")]

    (unitless,) = reports(fleet.attempt(playbook("impair"), *typed))
    run = fleet.run(plays)

    assert unitless["failure"].startswith("chaos_delay: '1' needs a unit")
    parted, _, free, *_ = reports(run)
    assert "The change needs b" in parted["failure"]
    assert "strategy: linear" in free["failure"]
    assert "Survey" not in run.output


@pytest.mark.slow
def test_links_may_be_defined_for_a_group_and_the_controller_is_no_endpoint(fleet):
    fleet.controller.add("other", "10.77.0.99")
    fleet.controller.add("here", "", ansible_connection="local", ansible_python_interpreter=sys.executable)
    fleet.add("a", "b")
    fleet.link("edge", "a", "b")
    fleet.link("own", "here", "a")
    fleet.controller.inventory["b"]["chaos_links"] = fleet.variables.pop("chaos_links")
    fleet.hosts["b"].ip("link property add dev eth1 altname uplink")
    fleet.controller.inventory["b"]["chaos_links"][0]["endpoints"][1]["interface"] = "{{ 'uplink' }}"
    role = {"role": "chaos.network.chaos_link", "vars": {"chaos_link": "edge", "chaos_rate": "1mbit"}}
    plays = [play("all", [surviving(job("link", link="own", rate="1mbit"))]), play("all", [], roles=[role])]

    refused, _ = reports(fleet.run(plays))

    assert "here is the controller" in refused["failure"]
    assert fleet.rates() == {"a": [1], "b": [1]}
