"""Many hosts, each a network namespace with its own sshd, and the collection's playbooks run against them."""

import contextlib
import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tests.lab.controller import Controller, Play, Run, Task
from tests.lab.hosts import Remote, guest_host, namespace_host
from tests.lab.processes import wait_until
from tests.support import witness
from tests.support.network import Namespace, Network

_CONTROLLER = "10.77.0.1"
_GUEST = "10.77.0.2"


def playbook(name: str) -> list[Play]:
    return [{"ansible.builtin.import_playbook": f"chaos.network.{name}"}]


def extra(**variables: Any) -> list[str]:
    """The arguments that set variables, which are named without `chaos_`."""
    return ["--extra-vars", json.dumps({f"chaos_{name}": value for name, value in variables.items()})]


def job(role: str, **variables: Any) -> Task:
    """A role, with variables that are named without `chaos_`."""
    return {
        "ansible.builtin.import_role": {"name": f"chaos.network.chaos_{role}", "rolespec_validate": False},
        "vars": {f"chaos_{name}": value for name, value in variables.items()},
    }


def surviving(task: Task) -> Task:
    return {"block": [task], "rescue": [{"ansible.builtin.meta": "noop"}]}


def reports(run: Run) -> list[dict[str, Any]]:
    """The result of each job, whether it got as far as its report or not."""
    ends = (o for o in run.outcomes if o.name == "Report" or o.result.get("failure"))
    return [outcome.result for outcome in ends]


class Fleet(contextlib.ExitStack):
    """A controller with the bridge `br0`. `groups` and `variables` (those of `all`) join its inventory."""

    def __init__(self) -> None:
        super().__init__()
        self.network = self.enter_context(Network())
        self.here = self.network.namespace("controller")
        self.here.ip(
            "link set lo up",
            "link add br0 up address 02:77:00:00:00:01 type bridge",
            f"address add {_CONTROLLER}/24 dev br0",
            "link add data up type bridge",
        )
        self.controller = self.enter_context(Controller(self.here))
        self.hosts: dict[str, Namespace] = {}
        self.groups: dict[str, Sequence[str]] = {}
        self.variables: dict[str, Any] = {}

    def address(self, name: str) -> str:
        return str(self.controller.inventory[name]["ansible_host"])

    def data_address(self, name: str) -> str:
        return self.address(name).replace("10.77.", "10.88.")

    def add(self, *names: str, **variables: Any) -> None:
        """Hosts on the machine's own kernel. Ansible uses their eth0, and their eth1 are on a second network."""
        for name in names:
            number = len(self.hosts) + 10
            host = self.hosts[name] = self.network.namespace(name)
            self.controller.add(name, f"10.77.0.{number}", **variables)
            self.here.ip(
                f"link add to{number} up master br0 type veth peer name eth0 netns {host.name}",
                f"link add data{number} up master data type veth peer name eth1 netns {host.name}",
            )
            host.ip(
                *(f"link set {interface} up" for interface in ("lo", "eth0", "eth1")),
                f"address add {self.address(name)}/24 dev eth0",
                f"address add {self.data_address(name)}/24 dev eth1",
            )
            self.here.ip(f"link show to{number}", f"link show data{number}")
            self.enter_context(namespace_host(self.controller, host))

    def add_in_guest(self, *names: str) -> Remote:
        """Hosts with netem, in one guest, with the same two interfaces. Their namespaces have their names."""
        guest = self.enter_context(guest_host(self.controller, "br0", _GUEST))
        lines = ["link add br0 up type bridge", "address add 10.77.1.1/24 dev br0", "link add data up type bridge"]
        script = ["sysctl -q net.ipv4.ip_forward=1"]
        for number, name in enumerate(names, 10):
            self.controller.add(name, f"10.77.1.{number}")
            lines += [
                f"netns add {name}",
                f"link add to{number} up master br0 type veth peer name eth0 netns {name}",
                f"link add data{number} up master data type veth peer name eth1 netns {name}",
            ]
            inside = [
                *(f"link set {interface} up" for interface in ("lo", "eth0", "eth1")),
                f"address add {self.address(name)}/24 dev eth0",
                f"address add {self.data_address(name)}/24 dev eth1",
                "route add default via 10.77.1.1",
            ]
            script += [f"ip -netns {name} -batch - <<END", *inside, "END"]
            script += [f"ip netns exec {name} /usr/sbin/sshd -f /run/logins/sshd_config"]
        guest.ip(*lines)
        guest.run("sh", "-e", stdin="\n".join(script))
        self.here.ip(f"route add 10.77.1.0/24 via {_GUEST}")
        return guest

    def link(self, name: str, *hosts: str, interface: str = "eth1", **more: Any) -> None:
        endpoints = [{"host": host, "interface": interface} for host in hosts]
        self.variables.setdefault("chaos_links", []).append({"name": name, "endpoints": endpoints, **more})

    def rates(self, interface: str = "eth1") -> dict[str, list[float]]:
        """The Mbit/s of every token bucket that tc sees on each host's interface."""
        return {
            name: sorted(q["options"]["rate"] * 8 / 1e6 for q in witness.qdiscs(host, interface) if q["kind"] == "tbf")
            for name, host in self.hosts.items()
        }

    def cut_off(self, name: str) -> None:
        """To Ansible the host is dead: its connection is closed, and it cannot make another."""
        self.here.ip(f"route add unreachable {self.address(name)}")
        self.controller.disconnect()

    def bring_back(self, name: str) -> None:
        self.here.ip(f"route delete unreachable {self.address(name)}")

    def _inventory(self) -> list[str]:
        groups = {group: {"hosts": dict.fromkeys(hosts)} for group, hosts in self.groups.items()}
        path = self.controller.directory / "groups.json"
        path.write_text(json.dumps({"all": {"vars": self.variables, "children": groups}}), encoding="utf-8")
        return ["--inventory", str(path)]

    def run(self, plays: Sequence[Play], *arguments: str, timeout_s: float = 240) -> Run:
        """Plays that must succeed."""
        return self.controller.run(plays, *self._inventory(), *arguments, timeout_s=timeout_s)

    def attempt(self, plays: Sequence[Play], *arguments: str) -> Run:
        with self.controller.started(plays, *self._inventory(), *arguments) as run:
            run.process.wait(240)
        return run

    @contextlib.contextmanager
    def held(
        self, step: str, host: str, plays: Sequence[Play], *arguments: str
    ) -> Iterator[tuple[Run, Callable[[], int]]]:
        """Hosts take turns, and the block begins just before this one takes this step.

        It gets the run, and a function that lets it finish. If that is not called, the controller is killed.
        """
        gate = Path(tempfile.mkdtemp(dir=self.controller.directory))
        (gate / f"{step}@{host}").touch()
        self.controller.environment["CHAOS_LAB_GATE"] = str(gate)
        with self.controller.started(plays, *self._inventory(), "--forks", "1", *arguments) as run:

            def finish() -> int:
                (gate / "open").touch()
                return run.process.wait(240)

            wait_until(lambda: not any(gate.iterdir()) or run.process.poll() is not None, f"the step {step}", 120)
            yield run, finish
