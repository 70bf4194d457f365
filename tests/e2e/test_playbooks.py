"""The modules in ordinary plays over SSH. They use rate rules, which need no netem."""

import pytest

from tests.e2e.checks import interfaces, rate_mbit
from tests.lab.controller import play, task
from tests.support import witness

IMPAIR = task("impair", {"interface": "eth1", "rate": "10mbit"})
CLEAR = task("clear", {"interface": "eth1"})
FACTS = task("facts", {})


def test_impair_and_clear_change_once_each(controller, target):
    start = witness.snapshot(target)

    first, repeat, facts = controller.run([play("target", [IMPAIR, IMPAIR, FACTS])]).results
    assert (first["changed"], repeat["changed"]) == (True, False)
    assert first["divergences"] == []
    assert first["applied"][0]["impairment"]["rate"]["bits_per_second"] == 10_000_000
    assert interfaces(facts)["eth1"]["status"] == "impaired"
    assert rate_mbit(target, "eth1") == 10

    first, repeat = controller.run([play("target", [CLEAR, CLEAR])]).results
    assert (first["changed"], repeat["changed"]) == (True, False)
    assert witness.snapshot(target) == start


def test_check_mode_writes_nothing_and_shows_the_diff_of_the_real_run(controller, target):
    for step, diff_sign in ((IMPAIR, "+"), (CLEAR, "-")):
        start = witness.snapshot(target)
        rehearsal = controller.run([play("target", [step])], "--check", "--diff")
        assert witness.snapshot(target) == start
        assert rehearsal.results[0]["changed"]
        assert any(line.startswith(diff_sign) and "10mbit" in line for line in rehearsal.output.splitlines())

        real = controller.run([play("target", [step])], "--diff")
        assert real.results[0]["diff"] == rehearsal.results[0]["diff"]
        assert witness.snapshot(target) != start


def test_before_restores_impaired_and_clean_interfaces_after_a_failure(controller, target):
    controller.run([play("target", [IMPAIR])])
    start = witness.snapshot(target)
    places = [{"interface": "eth1"}, {"interface": "eth2", "direction": "both"}]
    experiment = {
        "block": [
            task("impair", {"rate": "2mbit", "rules": places}, register="fault"),
            {"ansible.builtin.fail": {"msg": "The software under test fell over."}},
        ],
        "always": [task("impair", {"rules": "{{ fault.before }}", "state": "overridden"})],
    }

    run = controller.run([play("target", [{"block": [experiment], "rescue": [FACTS]}])])

    fault, failure, restore, _facts = run.outcomes
    assert fault.result["changed"]
    assert failure.failed
    assert restore.result["changed"]
    assert witness.snapshot(target) == start


def test_rules_from_the_facts_are_already_in_place(controller, target):
    scoped = task("impair", {"interface": "eth1", "match": {"port": 5432}, "rate": "1mbit", "layer": "database"})
    again = task("impair", {"rules": "{{ ansible_facts.chaos.interfaces.eth1.rules }}", "state": "overridden"})

    *_, fed_back = controller.run([play("target", [IMPAIR, scoped, FACTS, again])]).results

    assert len(fed_back["applied"]) == 2
    assert not fed_back["changed"]


def test_action_groups_hand_their_defaults_to_the_modules(controller, target):
    defaults = {"group/chaos.network.all": {"interface": "eth2"}, "group/chaos.network.impair": {"rate": "3mbit"}}
    controller.run([play("target", [IMPAIR])])

    run = controller.run([play("target", [task("impair", {}), FACTS], module_defaults=defaults)])
    assert rate_mbit(target, "eth2") == 3
    assert list(interfaces(run.results[1])) == ["eth2"]

    controller.run([play("target", [task("clear", {})], module_defaults=defaults)])
    assert witness.kinds(target, "eth2") == ["noqueue"]
    assert rate_mbit(target, "eth1") == 10


def test_facts_need_no_privilege(controller, target):
    everything = task("facts", {"gather_subset": ["all"]})

    _, as_root, as_user = controller.run(
        [play("target", [IMPAIR, everything]), play("unprivileged", [everything])]
    ).results

    seen = interfaces(as_user)
    assert seen["eth1"]["rules"] == interfaces(as_root)["eth1"]["rules"]
    assert {name: (seen[name]["status"], seen[name]["management"]) for name in ("eth0", "eth1")} == {
        "eth0": ("clean", True),
        "eth1": ("impaired", False),
    }


def test_a_failed_task_still_returns_the_documented_keys(controller, target):
    typo = task("impair", {"interface": "eht1", "rate": "1mbit"}, ignore_errors=True)

    (outcome,) = controller.run([play("target", [typo])]).outcomes

    assert outcome.failed
    assert "eht1" in outcome.result["msg"]
    assert "eth1" in outcome.result["msg"]
    assert [outcome.result[key] for key in ("applied", "before", "divergences")] == [[], [], []]


@pytest.mark.parametrize("mistake", [{"rate": "1mbps"}, {"raet": "1mbit"}], ids=["value", "option"])
def test_restoring_after_an_input_error_keeps_the_rules_of_a_default_interface(controller, target, mistake):
    tasks = [
        task("impair", {"rate": "5mbit"}),
        task("impair", mistake, register="fault", ignore_errors=True),
        task("impair", {"rules": "{{ fault.before }}", "state": "overridden"}),
    ]
    defaults = {"group/chaos.network.all": {"interface": "eth1"}}

    _, fault, restore = controller.run([play("target", tasks, module_defaults=defaults)]).outcomes

    assert fault.failed
    assert not restore.result["changed"]
    assert rate_mbit(target, "eth1") == 5


def test_key_value_arguments_take_mappings_and_lists(controller, target):
    tasks = [
        task("impair", "interface=eth1,eth2 rate=1mbit match='{port: 80}' exclude='[{\"host\": \"10.0.0.1\"}]'"),
        task("impair", "interface=eth1 rate=1mbit match={port:", ignore_errors=True),
        task("clear", "interface=eth1 match='{port: 80}'"),
    ]

    impaired, cut_off, cleared = controller.run([play("target", tasks)]).results

    assert [(state["match"], state["exclude"]) for state in impaired["applied"]] == 2 * [
        ({"port": 80}, [{"host": "10.0.0.1"}])
    ]
    assert "Quote it whole" in cut_off["msg"]
    assert cleared["changed"]


def test_a_delegated_loop_guards_the_delegates_path(controller, target):
    looped = {"loop": ["eth0", "eth1"], "delegate_to": "{{ 'tar' + 'get' }}", "ignore_errors": True}

    controller.run([play("localhost", [task("impair", {"interface": "{{ item }}", "rate": "1mbit"}, **looped)])])

    assert [witness.kinds(target, name)[0] for name in ("eth0", "eth1")] == ["noqueue", "tbf"]
