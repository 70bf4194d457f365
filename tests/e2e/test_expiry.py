"""A rule with `expire` goes by itself, whatever becomes of the controller."""

from tests.e2e.checks import python_processes
from tests.lab.controller import play, task
from tests.lab.hosts import Remote
from tests.lab.processes import wait_until
from tests.support import witness
from tests.support.network import SERVER_IPV4

STALL = {"ansible.builtin.wait_for": {"timeout": 600}, "delegate_to": "localhost"}


def kill_controller_after(controller, host, tasks):
    """Run the tasks, then kill ansible-playbook in mid-play and close its connections."""
    with controller.started([play(host, [*tasks, STALL], become=True)]) as run:
        wait_until(lambda: len(run.outcomes) == len(tasks) or run.process.poll() is not None, "the tasks", 120)
        assert run.process.poll() is None, run.output
    controller.disconnect()
    return run.results


def test_the_rule_and_its_timer_go_after_the_controller_is_killed(controller, target):
    start = witness.snapshot(target)
    impair = task("impair", {"interface": ["eth1", "eth2"], "rate": "1mbit", "direction": "both", "expire": 5})

    (result,) = kill_controller_after(controller, "unprivileged", [impair])

    assert len(result["applied"]) == 4
    assert witness.snapshot(target) != start
    wait_until(lambda: witness.snapshot(target) == start, "the rules to expire")
    wait_until(lambda: not python_processes(Remote(controller, SERVER_IPV4)), "the timer to exit")


def test_a_host_that_impaired_its_own_connection_comes_back(guest):
    start = witness.snapshot(guest)
    blackout = {"interface": "eth0", "loss": "100%", "management": "impair", "expire": 5}

    # The task's answer is itself cut off, and arrives once TCP gets through again.
    (result,) = guest.controller.run([play("guest", [task("impair", blackout)])]).results

    assert result["changed"]
    assert witness.snapshot(guest) == start


def test_the_timer_survives_a_logout_that_kills_the_users_processes(boot_guest):
    guest = boot_guest(systemd=True)
    guest.controller.add("unprivileged", guest.address, ansible_user="tester")
    guest.ip("link add eth1 up type veth peer name far-eth1")
    canary = {"ansible.builtin.raw": "setsid --fork sleep 600 </dev/null >/dev/null 2>&1"}
    impair = task("impair", {"interface": "eth1", "delay": "100ms", "expire": 15})

    kill_controller_after(guest.controller, "unprivileged", [canary, impair])

    wait_until(lambda: "sleep" not in guest.run("ps", "-eo", "comm"), "logind to kill an ordinary detached process")
    assert witness.kinds(guest, "eth1")[0] == "netem"
    wait_until(lambda: witness.kinds(guest, "eth1") == ["noqueue"], "the rule to expire", 60, interval_s=1)
