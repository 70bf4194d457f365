"""The roles on a guest with systemd, beyond what the Molecule scenario has time for."""

import re
import sys

import pytest

from tests.lab.controller import play, task
from tests.lab.inline import footprint, inline_guest
from tests.lab.ping import round_trips_ms
from tests.lab.processes import wait_until
from tests.support.network import SERVER_IPV4

pytestmark = pytest.mark.timeout(1200)

PLAYBOOK = [{"import_playbook": "chaos.network.appliance"}]
# systemd-networkd manages the spare ports. The guest has no udev, which it waits for unless /sys is read-only.
NETWORKD = r"""
printf '[Match]\nName=vec*\n' >/etc/systemd/network/50-any.network
mkdir /etc/systemd/system/systemd-networkd.service.d
printf '[Service]\nReadOnlyPaths=/sys\n' >/etc/systemd/system/systemd-networkd.service.d/no-udev.conf
systemctl enable --now systemd-networkd.service
"""


def role(name, **variables):
    included = {"name": f"chaos.network.chaos_{name}"}
    return {"ansible.builtin.include_role": included, "vars": {f"chaos_{name}_{k}": v for k, v in variables.items()}}


def failing(attempt):
    return {"block": [attempt], "rescue": [{"ansible.builtin.debug": {"msg": "refused"}}]}


class Life:
    def __init__(self, inline, table):
        self.inline, self.guest, self.controller = inline, inline.guest, inline.guest.controller
        self.table = table
        self.variables = self.controller.inventory["appliance"]
        self.variables.update(
            chaos_setcap_users=["tester"],
            chaos_service_rules=[{"interface": "port1", "delay": "100ms", "jitter": "1ms", "distribution": "mine"}],
            chaos_service_tables={"mine": str(table)},
        )

    def playbook(self, *arguments):
        return self.controller.run(PLAYBOOK, "-e", "chaos_appliance_hosts=appliance", *arguments, timeout_s=500)

    def tasks(self, *tasks, become=True):
        return self.controller.run([play("appliance", tasks, become=become)], timeout_s=500)

    def failures(self, *attempts, become=True):
        run = self.tasks(*map(failing, attempts), become=become)
        return [outcome.result["msg"] for outcome in run.outcomes if outcome.failed]

    def delay_ms(self):
        return min(round_trips_ms(self.inline.client, SERVER_IPV4, count=5)) // 100 * 100

    def daemon_id(self):
        return self.guest.run("systemctl", "show", "--property", "MainPID", "chaosd")

    def managed(self):
        return len(re.findall(r"vec\d .* configur", self.guest.run("networkctl", "list", "--no-legend")))


def changes(run):
    return int(re.findall(r"changed=(\d+)", run.output)[-1])


def rehearse_and_refuse(life):
    start = footprint(life.guest)
    rehearsal = life.playbook("--check", "--diff")
    assert "+AmbientCapabilities=CAP_NET_ADMIN CAP_BPF" in rehearsal.output
    assert changes(life.playbook("-e", "chaos_appliance_state=absent")) == 0
    (management,) = life.failures(role("bridge", ports=["eth0", "vec2"]))
    assert "eth0 carries this Ansible connection" in management
    assert footprint(life.guest) == start


def change(life):
    """Only a change restarts the daemon, and a restart keeps an operator's rule."""
    life.guest.run("chaos", "impair", "port2", "--delay", "200ms")
    daemon = life.daemon_id()
    assert changes(life.playbook("--check")) == 0
    life.tasks(role("service"))
    assert (life.daemon_id(), life.delay_ms()) == (daemon, 300)

    life.table.write_text("8192 16384\n")
    life.variables["chaos_service_rules"][0]["delay"] = "400ms"
    life.tasks(role("service"))
    assert life.daemon_id() != daemon
    assert life.delay_ms() == 600


def outlive_the_daemon(life):
    """systemd's clean-up after a stopped unit leaves the runner and its journal."""
    life.guest.run(
        "sh", "-c", "chaos impair port2 --direction ingress --delay 100ms --expire 20; systemctl stop chaosd"
    )
    assert life.delay_ms() == 700
    wait_until(lambda: life.delay_ms() == 600, "the rule to expire", 90)


def refuse(life):
    bad_value, bad_table = life.failures(
        role("service", rules=[{"interface": "port1", "loss": "200%"}]),
        role("service", rules=[{"interface": "port1", "jitter": "1ms", "distribution": "typo"}]),
    )[::2]
    assert "rules[0].loss: '200%'" in bad_value
    assert "typo.table" in bad_table
    life.tasks(role("service"))

    life.guest.ip("netns add other")
    (netns,) = life.failures(task("impair", {"interface": "lo", "netns": "other", "delay": 1}), become=False)
    assert "needs CAP_SYS_ADMIN. Use `become: true`" in netns
    outsider = task("impair", {"interface": "port1", "delay": 1}, become_user="nobody")
    with_pyroute2 = {"ansible_python_interpreter": sys.executable}
    assert "needs CAP_NET_ADMIN" in life.failures({**outsider, "vars": with_pyroute2})[0]
    life.guest.ip("netns del other")


@pytest.fixture
def life(tmp_path):
    table = tmp_path / "mine.dist"
    table.write_text("0 8192\n")
    with inline_guest(tmp_path / "disk") as inline:
        built = Life(inline, table)
        built.guest.run("sh", "-ec", NETWORKD)
        wait_until(lambda: built.managed() == 2, "systemd-networkd to take the ports", 60, interval_s=1)
        yield built


def test_a_reboot_brings_back_the_bridge_and_the_declared_rules_alone(life):
    life.playbook()
    life.guest.run("chaos", "impair", "port2", "--delay", "200ms")
    assert life.delay_ms() == 300

    life.inline.reboot()

    wait_until(
        lambda: "=active" in life.guest.run("systemctl", "show", "-p", "ActiveState", "chaosd"), "chaosd", 120, 1
    )
    assert (life.delay_ms(), life.managed()) == (100, 0)
    assert changes(life.playbook()) == 0


def test_from_check_mode_through_changes_and_refusals_to_removal(life):
    start = footprint(life.guest)
    rehearse_and_refuse(life)

    life.playbook()
    assert (life.delay_ms(), life.managed()) == (100, 0)
    change(life)
    outlive_the_daemon(life)
    refuse(life)

    life.guest.run("chaos", "impair", "port2", "--delay", "200ms", "--expire", "1h")
    life.tasks(role("service", state="absent"))
    assert life.delay_ms() == 0
    life.tasks(task("impair", {"interface": "port1", "delay": "100ms"}), become=False)
    assert life.delay_ms() == 100
    life.tasks(role("setcap", state="absent"), role("bridge", state="absent"))
    assert life.managed() == 2
    assert footprint(life.guest) == start
