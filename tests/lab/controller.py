"""An Ansible controller in a network namespace: its keys, its inventory and its runs of ansible-playbook."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.lab.errors import LabError
from tests.lab.processes import output_of, running
from tests.support.network import Namespace

Task = dict[str, Any]
Play = dict[str, Any]

_SSH_CONFIG = """\
IdentityFile {directory}/key
IdentitiesOnly yes
UserKnownHostsFile {directory}/known_hosts
BatchMode yes
ConnectTimeout 20
User root
"""


def play(host: str, tasks: Sequence[Task], **keywords: Any) -> Play:
    return {"hosts": host, "gather_facts": False, "tasks": list(tasks), **keywords}


def task(module: str, options: dict[str, Any], **keywords: Any) -> Task:
    """A task for one of the collection's modules, which is named without `chaos_`."""
    return {f"chaos.network.chaos_{module}": options, **keywords}


@dataclass(frozen=True)
class Outcome:
    """What one task did on one host."""

    name: str
    failed: bool
    seconds: float
    result: dict[str, Any]


@dataclass(frozen=True)
class Run:
    """One run of ansible-playbook, which may still be going."""

    process: "subprocess.Popen[bytes]"
    directory: Path

    @property
    def output(self) -> str:
        return (self.directory / "output").read_text(encoding="utf-8")

    @property
    def outcomes(self) -> list[Outcome]:
        complete_lines = (self.directory / "record").read_text(encoding="utf-8").split("\n")[:-1]
        return [Outcome(**json.loads(line)) for line in complete_lines]

    @property
    def results(self) -> list[dict[str, Any]]:
        return [outcome.result for outcome in self.outcomes]


class Controller(contextlib.ExitStack):
    """Closing it ends its SSH connections and removes its files."""

    def __init__(self, namespace: Namespace) -> None:
        super().__init__()
        self.namespace = namespace
        # Not pytest's directory: a control socket's path must be short.
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="controller-", dir="/tmp")))
        self.key = self.directory / "key"
        self.inventory: dict[str, dict[str, Any]] = {}
        self.environment = {
            # The collection is found as a user's is, and not through the path that the tests import it from.
            **{name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
            "ANSIBLE_CALLBACK_PLUGINS": str(Path(__file__).parent / "callbacks"),
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_SSH_ARGS": f"-F {self.directory}/ssh_config -o ControlMaster=auto -o ControlPersist=600",
            "ANSIBLE_SSH_CONTROL_PATH_DIR": str(self.directory / "connections"),
        }
        output_of(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.key])
        public_key = self.key.with_suffix(".pub").read_text(encoding="ascii")
        (self.directory / "known_hosts").write_text(f"* {public_key}", encoding="ascii")
        (self.directory / "ssh_config").write_text(_SSH_CONFIG.format(directory=self.directory), encoding="utf-8")
        self.callback(self.disconnect)

    def add(self, name: str, address: str, **variables: Any) -> None:
        """Put a host in the inventory. By default its Python is this one, which has pyroute2."""
        python = os.environ.get("CHAOS_DEV_TARGET_PYTHON", sys.executable)
        self.inventory[name] = {"ansible_host": address, "ansible_python_interpreter": python, **variables}

    def ssh(self, address: str, *command: str, stdin: str = "") -> str:
        """Run a command as root over a new connection, and return its output."""
        with self.namespace.entered():
            return output_of(["ssh", "-F", self.directory / "ssh_config", address, shlex.join(command)], input=stdin)

    @contextlib.contextmanager
    def started(self, plays: Sequence[Play], *arguments: str) -> Iterator[Run]:
        """Start ansible-playbook, and kill it at the end of the block."""
        directory = Path(tempfile.mkdtemp(dir=self.directory))
        (directory / "inventory.json").write_text(json.dumps({"all": {"hosts": self.inventory}}), encoding="utf-8")
        (directory / "playbook.json").write_text(json.dumps(plays), encoding="utf-8")
        (directory / "record").touch()
        command = ["ansible-playbook", "--inventory", "inventory.json", "playbook.json", *arguments]
        environment = {**self.environment, "CHAOS_LAB_RECORD": str(directory / "record")}
        with contextlib.ExitStack() as stack:
            output = stack.enter_context((directory / "output").open("wb"))
            with self.namespace.entered():
                child = running(command, cwd=directory, env=environment, stdout=output, stderr=output)
                process = stack.enter_context(child)
            yield Run(process, directory)

    def run(self, plays: Sequence[Play], *arguments: str, timeout_s: float = 240) -> Run:
        """Run plays that must succeed. Give `ignore_errors` to a task that should fail."""
        with self.started(plays, *arguments) as run:
            with contextlib.suppress(subprocess.TimeoutExpired):
                run.process.wait(timeout_s)
            if run.process.returncode != 0:
                raise LabError(f"ansible-playbook failed or ran out of time:\n{run.output}")
        return run

    def disconnect(self) -> None:
        """Close the SSH connections that Ansible keeps open between tasks and runs."""
        for connection in self.directory.glob("connections/*"):
            with contextlib.suppress(LabError):
                output_of(["ssh", "-F", "none", "-S", connection, "-O", "exit", "unused"])
