"""Going back: a fault ends on time whatever fails, and facts tell what could not be restored."""

import errno
import functools

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._engine import execution
from ansible_collections.chaos.network.plugins.module_utils._model import match
from ansible_collections.chaos.network.plugins.module_utils._ops import handlers
from ansible_collections.chaos.network.plugins.module_utils._plan.steps import QdiscStep
from ansible_collections.chaos.network.plugins.module_utils._runner.journal import Journal
from ansible_collections.chaos.network.plugins.module_utils._store import record

CUT = {"interface": "eth1", "steps": [{"at": 0, "drop": {"nth": 1}}], "duration": "1h", "expire": 10}
CHANGE = [{"interface": "eth1", "loss": 100}, {"interface": "eth2", "delay": 0}, {"interface": "eth3", "delay": 3}]

apply = functools.partial(api.change, step="apply", name="a", within="10s", rules=CHANGE)


def builds_tbf(_kernel, step):
    return isinstance(step, QdiscStep) and step.qdisc.kind == "tbf"


def test_a_scenario_goes_back_to_a_rule_whose_table_is_gone(host, tmp_path):
    (tmp_path / "lte.table").write_text("-1 0 1")
    api.impair(interface="eth1", delay=5, jitter=1, distribution="lte")
    before = host.facts()
    api.scenario(**CUT)
    (tmp_path / "lte.table").unlink()
    tables = []
    host.before_write = lambda _kernel, step: isinstance(step, QdiscStep) and tables.append(step.qdisc.settings.table)

    host.wait(10)

    assert host.facts() == before
    assert [list(table.entries) for table in tables] == [[-1, 0, 1]]


def test_a_rule_that_cannot_be_put_back_is_recorded_and_the_fault_ends_all_the_same(host):
    api.impair(rules=[{"interface": "eth1", "rate": "1mbit"}, {"interface": "eth2", "delay": 5}])
    api.scenario(**{**CUT, "interface": "eth1, eth2"})
    host.refuse(builds_tbf)

    host.wait(10)

    assert (host.summaries(), host.timers_s()) == ({"eth2": ["delay 5ms"]}, {})
    (lost,) = api.read("eth1")["eth1"]["divergences"]
    assert (lost["reason"], lost["requested"]) == ("not-restored", "rate 1mbit")
    assert "Cannot allocate memory" in lost["detail"]
    assert api.clear(interface="eth1")["changed"]
    assert not host.kernels[1].state().has_ours


def test_a_passing_failure_at_any_step_of_the_way_back_loses_nothing(host):
    api.impair(interface="eth1", rate="1mbit", direction="both")
    before = host.facts()
    api.scenario(**CUT, direction="both")
    host.now_ns += 10**10
    jobs = host.jobs()
    for number in host.at_each_write(lambda: host.wait(0)):
        host.refuse_write(number)
        host.handle(jobs)
        assert host.facts() == before, number


def test_a_fault_that_cannot_be_ended_is_tried_again_and_holds_up_no_other_interface(host):
    api.impair(interface="eth1, eth2", loss=100, expire=10)
    host.refuse(lambda kernel, _step: kernel.link.name == "eth1")
    with pytest.raises(api.KernelError):
        host.wait(10)
    assert (host.summaries(), host.timers_s()[1]) == ({"eth1": ["loss 100%"]}, 0)

    host.refuse(lambda _kernel, _step: False)
    host.wait(1)
    assert host.summaries() == {}


def test_a_pending_change_goes_back_at_its_deadline(host):
    api.impair(interface="eth1, eth2", rate="1mbit")
    before = host.facts()
    assert apply()["unconfirmed"]
    host.wait(9)
    assert host.summaries() == {"eth1": ["loss 100%"], "eth3": ["delay 3ms"]}

    host.wait(1)

    assert (host.facts(), host.jobs()) == (before, [])
    with pytest.raises(api.ChaosError, match="no longer waiting"):
        api.change(step="confirm", name="a")


def test_a_confirmed_change_stays_and_can_still_be_taken_back(host):
    api.impair(interface="eth1, eth2", rate="1mbit")
    before = host.facts()
    apply()
    undo = api.change(step="verify", name="a", within="20s")["undo"]
    host.wait(15)
    api.change(step="confirm", name="a")
    host.wait(60)
    assert (host.summaries(), host.jobs()) == ({"eth1": ["loss 100%"], "eth3": ["delay 3ms"]}, [])

    api.change(step="revert", name="a", undo=undo)
    assert host.facts() == before


def test_a_later_task_has_the_last_word_over_a_pending_change(host):
    apply()
    api.impair(interface="eth1", delay=7)
    host.wait(10)
    assert host.summaries() == {"eth1": ["delay 7ms"]}


@pytest.mark.parametrize("lasts_s", [5, 20])
def test_a_scenario_does_not_make_a_pending_change_stay(host, lasts_s):
    api.impair(interface="eth1", delay=5)
    apply()
    api.scenario(**{**CUT, "expire": lasts_s})
    for _step in range(4):
        host.wait(5)
    assert host.summaries() == {"eth1": ["delay 5ms"]}


def test_clearing_a_pending_removal_is_a_change(host):
    api.impair(interface="eth2", delay=5)
    apply(rules=[{"interface": "eth2", "delay": 0}])
    assert api.clear()["changed"]
    host.wait(10)
    assert host.summaries() == {}


def test_a_change_takes_the_users_own_profiles(host):
    apply(rules=[{"interface": "eth1", "profile": "far", "direction": "egress"}], profiles={"far": {"rtt": "80ms"}})
    assert host.summaries() == {"eth1": ["delay 40ms"]}


def test_rules_expire_and_are_cleared_on_a_full_disk(host, monkeypatch):
    def full(*_arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    api.impair(loss=100, rules=[{"interface": "eth1", "expire": 10}, {"interface": "eth2", "expire": 20}])
    api.impair(interface="eth1", match={"port": 80}, delay=5, expire=30)
    first, _second = host.jobs()
    host.now_ns += 10**10
    monkeypatch.setattr(Journal, "write", full)

    assert handlers.handlers()["expire"]([first]) == {first.key: host.now_ns + 20 * 10**9}
    api.clear(interface="eth2")

    assert host.summaries() == {"eth1": ["delay 5ms"]}
    with pytest.raises(api.ChaosError, match="No space left"):
        api.impair(interface="eth2", loss=100, expire=5)


def test_a_later_releases_record_stops_no_other_interface_from_healing(host, monkeypatch):
    api.impair(interface="eth2", delay=5)
    with monkeypatch.context() as later:
        later.setattr(record, "REVISION", record.REVISION + 1)
        later.setitem(match.KEYS, "vlan", match.KEYS["vlan"]._replace(format=lambda _range: "novel"))
        later.setattr(record, "_decode", record._decode.__wrapped__)
        later.setattr(record, "encode", record.encode.__wrapped__)
        later.setattr(execution, "look", lambda _views: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            api.impair(interface="eth1", match={"vlan": 7}, delay=1)

    with pytest.raises(api.PartlyAppliedError, match=r"eth1 egress has revision \d+, from a later release"):
        api.clear()

    assert [host.kernels[index].state().has_ours for index in (1, 2)] == [True, False]


def test_a_rule_that_ran_out_under_a_pending_change_does_not_come_back(host):
    api.impair(interface="eth1", delay=5, expire=5)
    apply()
    host.wait(10)
    assert (host.summaries(), host.jobs()) == ({}, [])


def test_taking_a_change_back_tells_of_a_rule_that_is_lost(host):
    api.impair(interface="eth1", rate="1mbit")
    apply()
    host.refuse(builds_tbf)
    with pytest.raises(api.PartlyAppliedError, match=r"has ended, but an earlier rule could not be put back\. eth1"):
        api.change(step="revert", name="a")
    assert host.summaries() == {}
