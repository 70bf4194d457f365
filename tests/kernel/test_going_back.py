"""A cut ends on time, though the rule that it replaced can no longer be built from its options."""

import time

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import host_files, processes, results, scenarios, traffic
from tests.support.host_files import TABLE_SCALE
from tests.support.network import SERVER_IPV4

CUT_S = 2
GRACE_S = 3
PLACE = {"interface": "eth0", "match": {"port": "5201-5202"}}
CUT = {"drop": {"nth": 1}}
CUTTERS = {
    "scenario": lambda: api.scenario(**PLACE, steps=[{"at": 0, **CUT}], duration="1h", expire=CUT_S),
    "unconfirmed change": lambda: api.change(step="apply", name="trial", within=f"{CUT_S}s", rules=[{**PLACE, **CUT}]),
}
each_cutter = pytest.mark.parametrize("cutter", CUTTERS)


@pytest.fixture
def hosts_file(link, tmp_path):
    """It stands in for /etc/hosts. The link has no route to a name server."""
    path = tmp_path / "hosts"
    path.touch()
    link.client.run("mount", "--bind", str(path), "/etc/hosts")
    yield path
    link.client.run("umount", "/etc/hosts")


def as_task(action):
    """In a process of its own, so that no later call remembers what it looked up."""
    assert processes.exit_codes(action) == [0]


def cut(link, cutter):
    """Returns when the cut is to end."""
    as_task(CUTTERS[cutter])
    deadline = time.monotonic() + CUT_S
    assert traffic.loss_percent(link, port=5202) == 100
    return deadline


def wait_for_the_end(link, deadline):
    """Only packets are asked, since a call might do the runner's work."""
    time.sleep(max(deadline - time.monotonic(), 0))
    processes.wait_until(lambda: traffic.loss_percent(link, port=5202) == 0, GRACE_S)
    processes.wait_until(lambda: not processes.runners(link.client))


def assert_whole(earlier, cutter):
    facts = api.read("eth0")["eth0"]
    assert (results.lasting(facts["applied"]), facts["divergences"]) == (earlier, [])
    ended = [(state["state"], state["failure"]) for state in facts["scenarios"]]
    assert ended == ([("finished", None)] if cutter == "scenario" else [])


@pytest.mark.own
@each_cutter
def test_a_filter_comes_back_though_its_name_no_longer_resolves(link, hosts_file, cutter):
    hosts_file.write_text(f"{SERVER_IPV4} database.test\n")
    as_task(lambda: api.impair(**PLACE, drop={"filter": "host database.test and port 5201"}))
    earlier = results.lasting(results.held())
    deadline = cut(link, cutter)

    hosts_file.write_text("")

    wait_for_the_end(link, deadline)
    assert traffic.loss_percent(link, port=5201) == 100
    assert_whole(earlier, cutter)


@each_cutter
def test_a_table_comes_back_though_its_file_was_edited(link, cutter):
    with host_files.table("shift", [-TABLE_SCALE] * 8) as path:
        as_task(lambda: api.impair(**PLACE, delay="100ms", jitter="60ms", distribution="shift"))
        earlier = results.lasting(results.held())
        deadline = cut(link, cutter)

        host_files.write_table(path, [TABLE_SCALE] * 8)

        wait_for_the_end(link, deadline)
        # The first table takes the whole jitter off every delay.
        report = traffic.probe(link, 30, per_second=250)
        assert min(report.delays_ms) > 39
        assert report.median_delay_ms < 70
        assert_whole(earlier, cutter)


@pytest.mark.old
@each_cutter
def test_facts_tell_of_a_duplicate_that_the_kernel_no_longer_takes(link, cutter):
    api.impair(**PLACE, duplicate="10%")
    deadline = cut(link, cutter)

    # This kernel refuses a netem that duplicates in a tree with another netem.
    api.impair(interface="eth0", layer="other", match={"port": 5300}, delay="20ms")

    wait_for_the_end(link, deadline)
    facts = api.read("eth0")["eth0"]
    assert [(state["layer"], state["summary"]) for state in facts["applied"]] == [("other", "delay 20ms")]
    assert traffic.least_delay_ms(link, port=5300) > 19
    assert "rule" in [divergence["field"] for divergence in facts["divergences"]]
    if cutter == "scenario":
        assert scenarios.state()["state"] == "failed"
        assert "duplicat" in scenarios.state()["failure"]
