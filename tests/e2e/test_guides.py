"""The guides, on hosts that have netem, with ping as the witness."""

import itertools
import re
import sys

import pytest

from tests.e2e.guides import Guide
from tests.lab.fleet import extra, playbook

HOSTS = ("eu1", "eu2", "us1", "us2", "ap1", "ap2")
ROUND_TRIPS_MS = {("eu", "us"): 80, ("ap", "us"): 130, ("ap", "eu"): 250}
# The primary listens. The standby does so once the primary has stopped answering.
DATABASE = """
import signal, socket, sys, time
signal.alarm(280)
try:
    while sys.argv[1:]:
        socket.create_connection((sys.argv[1], 5432), 3).close()
        time.sleep(0.5)
except TimeoutError:
    pass
server = socket.create_server(("", 5432))
while True:
    server.accept()[0].close()
"""


def least_round_trips_ms(guest, pairs):
    """Of 8 pings each from a host to an address, all at once. Noise only ever adds time."""
    script = [
        f'echo {number} "$(ip netns exec {host} ping -nq -c8 -i0.15 -w20 {address} | tail -1)" &'
        for number, (host, address) in enumerate(pairs)
    ]
    found = dict(re.findall(r"^(\d+) rtt \S+ = ([\d.]+)", guest.run("sh", stdin="\n".join([*script, "wait"])), re.M))
    return [float(found[str(number)]) for number in range(len(pairs))]


def about(expected_ms):
    return pytest.approx(expected_ms, abs=1, rel=0.02)


def assert_clean(guest, hosts):
    shown = guest.run("sh", stdin="\n".join(f"tc -netns {host} qdisc show" for host in hosts))
    assert set(re.findall(r"^qdisc (\S+)", shown, re.M)) == {"noqueue"}


def test_the_links_guide(fleet):
    guest = fleet.add_in_guest("web1", "db1")
    guide = Guide(fleet, "guides/links.md")
    across = [("web1", fleet.data_address("db1"))]

    guide.run_next()
    assert least_round_trips_ms(guest, across) == [about(100)]
    guide.run_next()
    guide.assert_shown_in(guide.run_next())

    guide.run_next()
    assert not guide.commands
    assert_clean(guest, ("web1", "db1"))


def test_every_pair_of_three_sites_measures_the_table_and_drift_is_found(fleet):
    guest = fleet.add_in_guest(*HOSTS)
    lab = Guide(fleet, "guides/multi-region.md")
    lab.run_next()

    pairs = list(itertools.combinations(HOSTS, 2))
    expected = [about(ROUND_TRIPS_MS.get(tuple(sorted((one[:2], other[:2]))), 0)) for one, other in pairs]
    for address in (fleet.address, fleet.data_address):
        measured = least_round_trips_ms(guest, [(one, address(other)) for one, other in pairs])
        assert measured == expected
    assert "delay 140ms" in guest.run("tc", "-netns", "ap1", "qdisc", "show")

    drift = Guide(fleet, "guides/drift.md", lab.directory)
    guest.run("tc", "-netns", "eu2", "qdisc", "delete", "dev", "eth1", "root")
    output = drift.run(drift.commands.pop(), succeeds=False)
    drift.assert_shown_in(output)
    assert '"Drifted: eu2"' in output
    assert "noqueue" in guest.run("tc", "-netns", "eu2", "qdisc", "show", "dev", "eth1")


@pytest.mark.slow
def test_the_failover_guide_promotes_the_standby_and_keeps_the_site_table(fleet):
    guest = fleet.add_in_guest("eu1", "eu2", "us1", "us2")
    primary = fleet.data_address("eu1")
    guest.run("tee", "/run/database.py", stdin=DATABASE)
    start = f"setsid -f ip netns exec {{}} {sys.executable} -IS /run/database.py {{}} <&- >/dev/null 2>&1"
    guest.run("sh", "-c", start.format("eu1", ""))
    guest.run("timeout", "30", "sh", "-c", "until ss -N eu1 -ltn | grep -q :5432; do sleep 0.1; done")
    guest.run("sh", "-c", start.format("us1", primary))

    Guide(fleet, "guides/failover.md").run_next()

    assert ":5432" in guest.run("ss", "-N", "us1", "-ltn")
    assert least_round_trips_ms(guest, [("us2", primary), ("us1", primary)]) == [about(80)] * 2


@pytest.mark.slow
def test_a_profile_adds_its_round_trip_to_a_link_once(fleet):
    guest = fleet.add_in_guest("web1", "db1")
    fleet.link("edge", "web1", "db1")

    fleet.run(playbook("impair"), *extra(link="edge", profile="3g"))

    assert least_round_trips_ms(guest, [("web1", fleet.data_address("db1"))]) == [about(300)]
    for host, rate in (("web1", "768Kbit"), ("db1", "1600Kbit")):
        assert f"rate {rate}" in guest.run("tc", "-netns", host, "qdisc", "show", "dev", "eth1")
