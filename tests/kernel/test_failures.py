"""A task that fails leaves everything as it found it."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import faults, results, witness

INTERFACES = ["eth0", "eth1", "eth2", "eth3"]
EARLIER_RULES = [
    {"interface": "eth1", "delay": "10ms", "jitter": "2ms", "distribution": "normal"},
    {"interface": "eth2", "delay": "20ms", "rate": "5mbit"},
    {"interface": "eth3", "match": {"port": 80}, "loss": "1%"},
    {"interface": "eth3", "direction": "ingress", "rate": "1mbit"},
]
TASKS = {
    "whole interfaces": lambda: api.impair(interface=INTERFACES, delay="30ms", rate="10mbit"),
    "scopes and ingress": lambda: api.impair(
        interface=["eth0", "eth3"], state="overridden", direction="both", match={"port": 443}, delay="5ms"
    ),
    "a first scope": lambda: api.impair(interface=["eth1", "eth2"], match={"port": 443}, delay="5ms"),
    "clear": lambda: api.clear(interface=INTERFACES),
}


def rules():
    return {name: results.lasting(facts["applied"]) for name, facts in api.read(INTERFACES).items()}


def set_the_scene():
    api.clear()
    api.impair(rules=EARLIER_RULES)


@pytest.fixture
def scene(host):
    host.add_interfaces("eth2", "eth3")
    host.ip("link set eth0 txqueuelen 0")
    set_the_scene()
    return host


@pytest.mark.parametrize("task", TASKS)
def test_a_failure_at_any_write_leaves_all_as_it_was(scene, task):
    start = rules(), witness.outline(scene)
    writes = faults.count_calls("write", TASKS[task])
    assert writes >= len(INTERFACES)
    set_the_scene()

    for write in range(writes):
        with faults.failing("write", at=write), pytest.raises(api.ChaosError, match=faults.MESSAGE):
            TASKS[task]()
        assert (rules(), witness.outline(scene)) == start, f"write {write} of {writes}"


def test_a_failure_at_any_dump_leaves_the_rules_as_they_were(scene):
    task, start = TASKS["scopes and ingress"], rules()
    dumps = faults.count_calls("dump", task)
    assert dumps >= 2
    set_the_scene()

    for dump in range(dumps):
        with faults.failing("dump", at=dump), pytest.raises(api.ChaosError, match=faults.MESSAGE):
            task()
        assert rules() == start, f"dump {dump} of {dumps}"


@pytest.mark.parametrize("task", ["whole interfaces", "clear"])
def test_a_failed_first_reading_is_an_error_and_writes_nothing(scene, task):
    dumps = faults.count_calls("dump", lambda: api.clear(check_mode=True, interface=INTERFACES))
    assert dumps >= 2

    with witness.untouched(scene):
        for dump in range(dumps):
            with faults.failing("dump", at=dump), pytest.raises(api.ChaosError, match=faults.MESSAGE):
                TASKS[task]()


@pytest.mark.parametrize("read", [api.read, api.read_stats])
def test_a_failed_dump_is_never_read_as_clean(scene, read):
    dumps = faults.count_calls("dump", read)
    assert dumps >= 2

    for dump in range(dumps):
        with faults.failing("dump", at=dump), pytest.raises(api.ChaosError, match=faults.MESSAGE):
            read()


def test_a_failure_still_returns_what_was_there(scene):
    with faults.failing("write", at=0), pytest.raises(api.ChaosError) as failure:
        api.impair(interface="eth1", delay="50ms")

    assert failure.value.result["divergences"] == []
    assert [rule["delay"] for rule in failure.value.result["before"]] == ["10ms"]


def test_a_foreign_root_is_taken_only_after_the_other_interfaces_have_worked(host):
    host.tc("qdisc add dev eth0 root fq_codel")
    start = witness.snapshot(host)
    writes_for_one = faults.count_calls("write", lambda: api.impair(interface="eth1", rate="1mbit"))
    api.clear(interface="eth1")

    with faults.failing("write", at=writes_for_one - 1), pytest.raises(api.ChaosError):
        api.impair(interface=["eth0", "eth1"], rate="1mbit", force=True)

    assert witness.snapshot(host) == start
