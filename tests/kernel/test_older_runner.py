"""A runner of the first release is alive while this one writes a rule that it cannot read."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import host_files, processes, results, witness
from tests.support.first_release import FirstRelease

pytestmark = pytest.mark.own

UNREADABLE = {"interface": "eth0", "layer": "new", "match": {"dscp": 46}, "rate": "3mbit"}
LASTING = {"interface": "eth0", "layer": "lasting", "match": {"port": 2}, "rate": "2mbit"}
BRIEF = {"interface": "eth0", "rate": "1mbit", "expire": "1500ms"}
STEPS = [{"at": 0, "rate": "1mbit"}, {"at": "100ms", "rate": "5mbit"}]
# Each ends after 1.5 s. All but the first are beside a lasting rule.
DEADLINES = {
    "lone rule": lambda old: old.impair(**BRIEF),
    "scoped rule": lambda old: old.impair(**BRIEF, match={"port": 1}),
    "scenario": lambda old: old.scenario(interface="eth0", steps=STEPS, repeat="forever", expire="1500ms"),
    "unconfirmed change": lambda old: old.change(
        step="apply", name="trial", within="1500ms", rules=[{"interface": "eth0", "rate": "1mbit"}]
    ),
}


@pytest.fixture
def old(host):
    with host_files.daemon_home(), FirstRelease() as release:
        yield release
        processes.kill_runners(host)


def layers():
    assert api.read("eth0")["eth0"]["divergences"] == []
    return {state["layer"] for state in results.held()}


def wait_for_eth1(host):
    """Not through the API, which would start another runner."""
    processes.wait_until(lambda: witness.kinds(host, "eth1") == ["noqueue"])


def set_deadline(old, kind):
    """Returns the layers that are to stay. A rule on eth1 ends later, and so shows that the deadline has passed."""
    lasting = [] if kind == "lone rule" else [old.impair(**LASTING)["applied"][0]["layer"]]
    DEADLINES[kind](old)
    old.impair(interface="eth1", rate="1mbit", expire="1800ms")
    return {*lasting, UNREADABLE["layer"]}


def test_the_new_rule_expires(host, old):
    old.impair(**LASTING)
    old.impair(interface="eth1", rate="1mbit", expire="1s")

    api.impair(**UNREADABLE, expire="500ms")

    wait_for_eth1(host)
    processes.wait_until(lambda: not processes.runners(host))
    assert len([qdisc for qdisc in witness.qdiscs(host) if qdisc["kind"] == "tbf"]) == 1
    assert layers() == {LASTING["layer"]}


@pytest.mark.parametrize("kind", DEADLINES)
def test_an_earlier_deadline_fires_and_nothing_else_goes(host, old, kind):
    staying = set_deadline(old, kind)

    api.impair(**UNREADABLE)

    wait_for_eth1(host)
    processes.wait_until(lambda: not processes.runners(host))
    assert layers() == staying


@pytest.mark.parametrize("kind", DEADLINES)
def test_the_runner_of_another_user_deletes_no_other_rule(host, old, kind):
    old.become(host_files.DAEMON_ID)
    staying = set_deadline(old, kind)

    api.impair(**UNREADABLE)

    wait_for_eth1(host)
    assert layers() >= staying
    # An unconfirmed change is known only to its own user. The other deadlines are in the kernel.
    if kind != "unconfirmed change":
        processes.wait_until(lambda: layers() == staying)
