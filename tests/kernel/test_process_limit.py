"""The runner in a cgroup that allows few processes. A thread counts as one."""

import time

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import processes, witness

# Only a guest has cgroups of its own.
pytestmark = pytest.mark.old


@pytest.fixture
def cgroup(host, tmp_path):
    host.run("mount", "-t", "cgroup2", "cgroup2", str(tmp_path))
    (tmp_path / "cgroup.subtree_control").write_text("+pids")
    group = tmp_path / "limited"
    group.mkdir()
    yield group
    processes.kill_runners(host)
    processes.wait_until(lambda: "populated 0" in (group / "cgroup.events").read_text())
    group.rmdir()
    host.run("umount", str(tmp_path))


def run_in(cgroup, action):
    """The runner stays in the cgroup of the task that started it."""

    def task():
        (cgroup / "cgroup.procs").write_text("0")
        action()

    assert processes.exit_codes(task) == [0]


def impaired(host):
    """Not through the API, which would start another runner."""
    return {qdisc["dev"] for qdisc in witness.qdiscs(host) if qdisc["kind"] != "noqueue"}


def test_deadlines_outlast_a_time_in_which_no_thread_can_start(host, cgroup):
    rules = [{"interface": "eth0", "expire": "1500ms"}, {"interface": "eth1", "expire": "4s"}]
    run_in(cgroup, lambda: api.impair(rules=rules, rate="1mbit"))

    (cgroup / "pids.max").write_text("1")
    time.sleep(3)
    (cgroup / "pids.max").write_text("max")

    processes.wait_until(lambda: not processes.runners(host))
    assert impaired(host) == set()


def test_a_scenario_plays_on_more_interfaces_than_there_may_be_threads(host, cgroup):
    names = {f"lan{number}" for number in range(24)}
    host.add_interfaces(*names)
    (cgroup / "pids.max").write_text("10")
    steps = [{"at": 0, "delay": "10ms"}, {"at": "500ms", "delay": "20ms"}, {"at": "3s"}]

    run_in(cgroup, lambda: api.scenario(interface="lan*", steps=steps))

    def at_second_step():
        netems = (qdisc for qdisc in witness.qdiscs(host) if qdisc["kind"] == "netem")
        return {qdisc["dev"] for qdisc in netems if qdisc["options"].get("delay", {}).get("delay") == 0.02}

    processes.wait_until(lambda: at_second_step() == names, timeout_s=5)
    processes.wait_until(lambda: not processes.runners(host))
    assert impaired(host) == set()
    assert {state["state"] for facts in api.read("lan*").values() for state in facts["scenarios"]} == {"finished"}
