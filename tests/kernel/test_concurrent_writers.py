"""Writers to one interface take turns."""

import functools
import sys

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import processes, results, witness

WRITERS = 20

pytestmark = pytest.mark.own


def at_once(action):
    """Run `action(number)` in 20 processes that start together."""
    barrier = processes.forking.Barrier(WRITERS)

    def writer(number):
        barrier.wait(processes.TIMEOUT_S)
        action(number)

    assert processes.exit_codes(*(functools.partial(writer, number) for number in range(WRITERS))) == [0] * WRITERS


def place(number):
    return {"interface": "eth0", "match": {"port": 6000 + number}}


def rates_mbit():
    return sorted(state["impairment"]["rate"]["bits_per_second"] // 10**6 for state in results.held())


@pytest.mark.parametrize("direction", ["egress", "ingress"])
def test_twenty_writers_end_with_twenty_rules_and_clear_them_all(host, direction):
    start = witness.snapshot(host)

    at_once(lambda number: api.impair(**place(number), direction=direction, rate=f"{number + 1}mbit"))
    assert rates_mbit() == list(range(1, WRITERS + 1))

    at_once(lambda number: api.clear(**place(number)))
    assert witness.snapshot(host) == start


def test_writers_take_turns_however_they_reach_the_namespace(host, network):
    elsewhere = network.namespace()

    def impair(number):
        with (elsewhere if number % 2 else host).entered():
            api.impair(**place(number), rate=f"{number + 1}mbit", **({"netns": host.name} if number % 2 else {}))

    at_once(impair)

    assert rates_mbit() == list(range(1, WRITERS + 1))


def test_twenty_expiring_writers_share_one_runner(host):
    at_once(lambda number: api.impair(**place(number), rate="1mbit", expire="5m"))

    assert len(results.held()) == WRITERS
    processes.wait_until(lambda: len(processes.runners(host)) == 1)


FIRST_CALLS = f"""
import sys
from concurrent.futures import ThreadPoolExecutor
from {api.__package__} import api

def impair(port):
    api.impair(interface="eth0", match={{"port": port}}, rate=f"{{port}}mbit", expire="5m" if port % 2 else "never")

sys.setswitchinterval(1e-5)
list(ThreadPoolExecutor(8).map(impair, range(1, 9)))
"""


def test_threads_make_a_programs_first_calls_at_once(host):
    host.run(sys.executable, "-c", FIRST_CALLS)

    assert rates_mbit() == list(range(1, 9))
