"""A writer is killed while it gives a lone rule company."""

import itertools
import os
import signal

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import faults, processes, witness
from tests.support.first_release import FirstRelease

STEPS = [{"at": 0, "rate": "2mbit"}, {"at": "10m", "rate": "3mbit"}]
JOINERS = {
    "rule": lambda place: api.impair(**place, match={"port": 80}, rate="2mbit"),
    "scenario beside it": lambda place: api.scenario(**place, match={"port": 80}, steps=STEPS),
    "scenario over it": lambda place: api.scenario(**place, steps=STEPS),
}


@pytest.fixture(params=["this release", "first release"])
def author(request, host):
    if request.param == "this release":
        yield api
    else:
        with FirstRelease() as release:
            yield release


def killed_at(write, action):
    """Whether the action got as far as that write. A runner that it forks inherits the hook, and is left alive."""

    def run():
        victim = os.getpid()

        def die(number):
            if number == write and os.getpid() == victim:
                os.kill(victim, signal.SIGKILL)

        with faults.before_each("write", die):
            action()

    (code,) = processes.exit_codes(run)
    assert code in (0, -signal.SIGKILL)
    return code != 0


def rules():
    facts = api.read("eth0")["eth0"]
    assert {divergence["applied"] for divergence in facts["divergences"]} <= {"altered"}
    return facts["rules"]


def assert_survives_every_kill(host, author, joiner, direction, impairment):
    clean = witness.snapshot(host)
    place = {"interface": "eth0", "direction": direction}

    def join():
        JOINERS[joiner](place)

    def clear():
        api.clear(interface="eth0")
        # A killed task can leave a job that keeps the runner waiting.
        processes.kill_runners(host)

    author.impair(**place, **impairment)
    earlier = rules()
    join()
    later = rules()
    clear()

    for write in itertools.count():
        author.impair(**place, **impairment)
        if not killed_at(write, join):
            break
        assert rules() in (earlier, later), f"write {write}"
        join()
        assert (rules(), api.read("eth0")["eth0"]["divergences"]) == (later, []), f"write {write}"
        clear()
        assert witness.snapshot(host) == clean, f"write {write}"
    assert write >= 2


@pytest.mark.own
@pytest.mark.parametrize(
    ("joiner", "direction"), [*((joiner, "egress") for joiner in JOINERS), ("rule", "ingress")], ids=str
)
def test_facts_show_the_old_rules_or_the_new_and_a_repeat_has_them_all(host, author, joiner, direction):
    assert_survives_every_kill(host, author, joiner, direction, {"rate": "1mbit", "burst": "20kB", "queue": 30})


def test_a_lone_netem_keeps_every_option(host, author):
    impairment = {"delay": "20ms", "jitter": "2ms", "distribution": "normal", "loss": "1%", "limit": 500}

    assert_survives_every_kill(host, author, "rule", "egress", impairment)
