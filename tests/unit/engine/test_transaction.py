"""A call changes all its interfaces or none, and check mode foresees it."""

import functools

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._engine import guards, probe
from ansible_collections.chaos.network.plugins.module_utils._model.rule import EGRESS
from ansible_collections.chaos.network.plugins.module_utils._netlink import tc
from ansible_collections.chaos.network.plugins.module_utils._plan.steps import CREATE, QdiscStep
from ansible_collections.chaos.network.plugins.module_utils._tc.netem import Netem
from ansible_collections.chaos.network.plugins.module_utils._tc.objects import Qdisc

FIRST = [
    {"interface": "eth1", "delay": 5},
    {"interface": "eth2", "rate": "1mbit", "match": {"port": 80}, "direction": "both", "expire": 60},
    {"interface": "eth2", "drop": {"nth": 3}, "layer": "cut"},
]
SECOND = [
    {"interface": "eth1", "loss": 1, "rate": "1001bit", "direction": "both"},
    {"interface": "eth2", "rate": "2mbit", "match": {"port": 80}},
    {"interface": "eth3", "drop": {"nth": 2}, "delay": 9, "jitter": 1, "distribution": "normal", "expire": 30},
]
STEPS = [{"at": 0, "delay": 7}, {"at": "10s", "rate": "1mbit"}]
CALLS = {
    "replaced": functools.partial(api.impair, rules=SECOND),
    "overridden": functools.partial(api.impair, rules=SECOND, state="overridden"),
    "merged": functools.partial(api.impair, interface="eth*", loss=2, state="merged"),
    "clear": api.clear,
    "scenario": functools.partial(api.scenario, interface="eth*", steps=STEPS),
    "change": functools.partial(api.change, step="apply", name="a", rules=SECOND),
}
VARYING = ("predicted", "monotonic_ns", "wall_clock_ns", "start_wall_clock_ns")
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def add_foreign_root(kernel):
    kernel.devices[EGRESS].qdisc(CREATE, Qdisc("netem", 0x80010000, tc.ROOT, Netem(1000)))


@each_call
def test_a_write_that_fails_at_any_step_leaves_every_interface_as_it_was(host, call):
    api.impair(rules=FIRST)
    before = host.facts()
    for number in host.at_each_write(call):
        host.refuse_write(number)
        with pytest.raises(api.KernelError) as caught:
            call()
        assert host.facts() == before, number
        assert not caught.value.result["changed"]


def test_a_failure_on_clean_interfaces_leaves_no_object_behind(host):
    host.kernels[1].link = host.kernels[1].link._replace(txqueuelen=0)
    start, call = host.states(), CALLS["replaced"]
    for number in host.at_each_write(call):
        host.refuse_write(number)
        with pytest.raises(api.KernelError):
            call()
        assert host.states() == start, number


def test_a_failed_call_gives_a_scenario_its_duplication_back(host):
    """Duplication pauses while a second netem is in the tree."""
    api.scenario(interface="eth1", steps=[{"at": 0, "duplicate": 5}], duration="1h")
    call = functools.partial(api.impair, interface="eth1", delay=50)
    for number in host.at_each_write(call):
        host.refuse_write(number)
        with pytest.raises(api.KernelError):
            call()
        assert host.summaries() == {"eth1": ["scenario: duplicate 5%"]}, number


def test_an_interrupt_is_rolled_back_too(host):
    def interrupt(kernel, _step):
        if kernel.link.name == "eth3":
            raise KeyboardInterrupt

    host.before_write = interrupt
    with pytest.raises(KeyboardInterrupt):
        api.impair(rules=SECOND)
    assert host.summaries() == {}


def test_a_write_that_does_not_read_back_is_rolled_back(host):
    def meddle(kernel, _step):
        if kernel.link.name == "eth2":
            host.kernels[1].devices[EGRESS].filters.clear()

    host.before_write = meddle
    with pytest.raises(api.ChaosError, match="eth1 does not hold what was just written"):
        api.impair(interface="eth1, eth2", delay=5)
    assert host.summaries() == {}


def test_a_rollback_that_fails_too_is_told_and_before_restores(host):
    api.impair(rules=FIRST)
    before, last = host.facts(), host.writes + 5
    host.refuse(lambda _kernel, _step: host.writes > last)

    with pytest.raises(api.PartlyAppliedError, match=r"Cannot allocate.*back failed too.*chaos_facts") as caught:
        api.impair(rules=SECOND)

    assert caught.value.result["changed"]
    assert isinstance(caught.value.__cause__, api.KernelError)
    host.refuse(lambda _kernel, _step: False)
    assert host.facts() != before
    api.impair(rules=caught.value.result["before"], state="overridden")
    assert host.facts() == before


def test_a_foreign_root_goes_last_and_its_loss_is_told(host):
    add_foreign_root(host.kernels[1])
    start = host.states()
    host.refuse(lambda kernel, _step: kernel.link.name == "eth2")
    with pytest.raises(api.KernelError):
        api.impair(interface="eth1, eth2", delay=5, force=True)
    assert host.states() == start

    host.refuse(lambda kernel, step: kernel.link.name == "eth1" and not isinstance(step, QdiscStep))
    with pytest.raises(api.PartlyAppliedError, match="foreign root qdisc of eth1 is gone"):
        api.impair(interface="eth1, eth2", delay=5, force=True)
    assert host.summaries() == {}


def timeless(value):
    """A result without what differs from call to call."""
    if isinstance(value, dict):
        return {key: timeless(item) for key, item in value.items() if key not in VARYING}
    return list(map(timeless, value)) if isinstance(value, list) else value


@each_call
def test_check_mode_writes_nothing_and_predicts_the_result(host, call, tmp_path):
    api.impair(rules=FIRST)
    start = host.writes, host.jobs(), sorted(tmp_path.rglob("*"))

    predicted = call(check_mode=True)

    assert (host.writes, host.jobs(), sorted(tmp_path.rglob("*"))) == start
    assert predicted["changed"]
    assert {state["predicted"] for state in predicted["applied"]} == {True}
    assert timeless(predicted) == timeless(call())


@pytest.mark.parametrize("name", ["replaced", "overridden", "merged", "clear", "scenario"])
@pytest.mark.parametrize("check_mode", [False, True])
def test_a_repeated_call_changes_and_writes_nothing(host, name, check_mode):
    api.impair(rules=FIRST)
    CALLS[name]()
    writes = host.writes
    assert not CALLS[name](check_mode=check_mode)["changed"]
    assert host.writes == writes


@pytest.mark.parametrize("check_mode", [False, True])
@pytest.mark.parametrize(
    ("obstacle", "kind"),
    [
        ("burst", api.InputError),
        ("foreign root", api.RefusedError),
        ("privilege", api.UnsupportedError),
        ("module", api.UnsupportedError),
    ],
)
def test_a_guard_stops_the_call_before_any_write_and_its_error_has_before(
    host, monkeypatch, obstacle, kind, check_mode
):
    api.impair(interface="eth1", delay=5)
    task = {"interface": "eth1, eth2", "rate": "1mbit", "expire": 5}
    before, writes = api.impair(**task, check_mode=True)["before"], host.writes
    {
        "burst": lambda: task.update(burst=100),
        "foreign root": lambda: add_foreign_root(host.kernels[2]),
        "privilege": lambda: monkeypatch.setattr(guards, "has_capability", lambda _number: False),
        "module": lambda: monkeypatch.setattr(probe, "refusals", lambda _all: {"tbf": api.UnsupportedError("No.")}),
    }[obstacle]()

    with pytest.raises(kind) as caught:
        api.impair(**task, check_mode=check_mode)

    assert (host.writes, host.jobs()) == (writes, [])
    assert caught.value.result["before"] == before
    assert [(rule["interface"], rule["delay"]) for rule in before] == [("eth1", "5ms"), ("eth2", 0)]


def test_too_many_rules_name_the_option_and_not_the_interface(host):
    with pytest.raises(api.InputError) as caught:
        api.impair(interface="eth1", delay=5, rules=[{"match": {"port": port}} for port in range(599)])
    assert (caught.value.option, caught.value.value, host.writes) == ("rules", 599, 0)
