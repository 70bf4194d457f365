"""A target with Python and nothing else borrows the controller's pyroute2, and keeps none of it."""

import pytest

from tests.e2e.checks import PING, interfaces, python_processes, rate_mbit
from tests.lab import pythons
from tests.lab.controller import play, task
from tests.lab.hosts import Remote
from tests.lab.processes import wait_until
from tests.support import witness
from tests.support.network import SERVER_IPV4

IMPAIR = {"interface": "eth1", "rate": "10mbit"}


@pytest.fixture
def bare(controller, target):
    python = str(pythons.bare())
    for variables in controller.inventory.values():
        variables["ansible_python_interpreter"] = python
    host = Remote(controller, SERVER_IPV4)
    assert host.run(python, "-c", "import importlib.util as u; print(u.find_spec('pyroute2'))") == "None\n"
    return host


def files_left(host):
    """Everything with content in the places that start out empty. Empty directories and locks cost nothing."""
    places = ["/run", "/tmp", "/var/tmp", "/var/lib", "/dev/shm"]
    return host.run("find", *places, "-type", "f", "-size", "+0", "-not", "-path", "/run/logins/*").split()


@pytest.mark.parametrize(
    ("host", "keywords"),
    [
        pytest.param("target", {}, id="root"),
        pytest.param("unprivileged", {"become": True}, id="sudo"),
        pytest.param("unprivileged", {"become": True, "vars": {"ansible_pipelining": False}}, id="sudo-from-a-file"),
    ],
)
def test_every_module_works_and_leaves_no_file(controller, target, bare, host, keywords):
    start = witness.snapshot(target)

    _, facts = controller.run([play(host, [task("impair", IMPAIR), task("facts", {})], **keywords)]).results
    assert rate_mbit(target, "eth1") == 10
    assert interfaces(facts)["eth1"]["status"] == "impaired"

    controller.run([play(host, [task("clear", {})], **keywords)])
    assert witness.snapshot(target) == start
    assert files_left(bare) == []


def test_drop_works_and_is_expired_by_a_timer_that_a_plain_task_started(controller, target, bare):
    start = witness.snapshot(target)
    drop = {"nth": 3, "flow": {"fields": ["src"], "one_in": 2}, "filter": ["vlan 7"]}
    tasks = [
        task("impair", {**IMPAIR, "expire": "1h"}),
        task("impair", {"interface": "eth1", "drop": drop, "expire": 2}),
    ]

    _, dropping = controller.run([play("unprivileged", tasks, become=True)]).results

    assert dropping["applied"][0]["impairment"] == {"drop": drop}
    wait_until(lambda: witness.snapshot(target) == start, "the rule to expire")


def test_an_async_task_works(controller, target, bare):
    controller.run([play("target", [task("impair", IMPAIR, **{"async": 60, "poll": 1})])])

    assert rate_mbit(target, "eth1") == 10


def test_nothing_is_left_once_the_last_timer_has_fired(controller, target, bare):
    start = witness.snapshot(target)
    tasks = [
        task("impair", {**IMPAIR, "expire": 4}),
        task("impair", {**IMPAIR, "interface": "eth2", "expire": 5}),
        PING,
    ]

    results = controller.run([play("unprivileged", tasks, become=True)]).results
    controller.disconnect()

    assert [result["changed"] for result in results] == [True, True, False]
    wait_until(lambda: witness.snapshot(target) == start, "the rules to expire")
    wait_until(lambda: not python_processes(bare), "the timer to exit")
    assert files_left(bare) == []
