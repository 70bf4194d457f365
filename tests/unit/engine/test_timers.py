"""A job is due no later than any rule that is left, whatever becomes of the writer."""

import errno
import functools

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._engine import timers
from ansible_collections.chaos.network.plugins.module_utils._runner.journal import Journal

EXPIRING = functools.partial(api.impair, interface="eth1, eth2", delay=5, direction="both", expire=60)


def kill_at(host, number):
    """Ends the call as a signal would, with no rollback."""
    last = host.writes + number

    def check(_kernel, _step):
        if host.writes == last + 1:
            raise SystemExit

    host.before_write = check


def test_timers_are_armed_before_the_first_write(host):
    seen = []
    host.before_write = lambda _kernel, _step: seen.append(host.timers_s())
    EXPIRING()
    assert seen[0] == host.timers_s() == {1: 60, 2: 60}


def test_a_scenario_has_its_player_and_its_steps_before_the_first_write(host):
    def look(_kernel, _step):
        players = [job for job in host.jobs() if job.lasting]
        seen.append(([timers.timeline_path(job.details["token"]).exists() for job in players], set(host.timers_s())))

    seen, host.before_write = [], look
    api.scenario(interface="eth1, eth2", steps=[{"at": 0, "delay": 5}], duration="9s")
    assert seen[0] == ([True, True], {1, 2})


def test_a_rule_ends_at_its_deadline_and_the_timer_moves_to_the_next(host):
    api.impair(interface="eth1", rules=[{"delay": 5, "expire": 10}, {"loss": 1, "expire": 30, "layer": "later"}])
    host.wait(9)
    assert (host.summaries(), host.timers_s()) == ({"eth1": ["delay 5ms", "loss 1%"]}, {1: 1})
    host.wait(1)
    assert (host.summaries(), host.timers_s()) == ({"eth1": ["loss 1%"]}, {1: 20})
    host.wait(20)
    assert (host.summaries(), host.jobs()) == ({}, [])


@pytest.mark.parametrize(("expire", "afterwards"), [(90, {1: 90}), ("never", {})])
def test_the_earlier_timer_stays_until_the_write_is_done(host, expire, afterwards):
    api.impair(interface="eth1", delay=5, expire=10)
    seen = []
    host.before_write = lambda _kernel, _step: seen.append(host.timers_s())
    api.impair(interface="eth1", delay=9, expire=expire)
    assert (seen[-1], host.timers_s()) == ({1: 10}, afterwards)


def test_a_failed_call_leaves_the_timers_as_they_were(host):
    api.impair(interface="eth1", loss=1, expire=90)
    host.refuse_write(3)
    with pytest.raises(api.KernelError):
        EXPIRING()
    assert host.timers_s() == {1: 90}


def test_a_call_that_is_partly_applied_keeps_its_timers(host):
    host.refuse(lambda _kernel, _step: host.writes > 9)
    with pytest.raises(api.PartlyAppliedError):
        EXPIRING()
    assert host.timers_s() == {1: 60, 2: 60}


def test_whatever_a_killed_writer_left_goes_at_the_deadline(host):
    start = host.states()
    for number in host.at_each_write(EXPIRING):
        kill_at(host, number)
        with pytest.raises(SystemExit):
            EXPIRING()
        host.wait(60)
        assert host.states() == start, number


def test_a_rule_is_not_set_if_its_timer_cannot_be_kept(host, monkeypatch):
    def full(*_arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Journal, "write", full)
    with pytest.raises(api.ChaosError, match="No space left"):
        EXPIRING()
    assert host.writes == 0
    assert api.impair(interface="eth1", delay=5)["changed"]
