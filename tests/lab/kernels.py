"""The kernels that a command can run on."""

import functools
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tests.lab import guest, packages, scripts
from tests.lab.environment import with_pyroute2
from tests.lab.errors import LabError
from tests.lab.processes import UNSHARE, Command, running

NAMES = ("6.1", "6.12", "own", "no-netem")
DEFAULT_TIMEOUT_S = 900


@dataclass(frozen=True)
class Kernel:
    """A place to run. Its traits are the pytest markers that it satisfies, and `netem` if it has that."""

    name: str
    traits: frozenset[str]
    hypervisor: guest.Hypervisor | None = None

    def run(self, command: Sequence[str], pyroute2: str | None = None, timeout_s: float = DEFAULT_TIMEOUT_S) -> int:
        """Run a command as root, cut off from the machine's network, and return its exit status."""
        environment = {**with_pyroute2(pyroute2), "CHAOS_LAB_TRAITS": " ".join(sorted(self.traits))}
        if self.hypervisor:
            hidden_modules = () if "netem" in self.traits else ("sch_netem",)
            return guest.run(self.hypervisor, command, environment, timeout_s, hidden_modules)
        sandbox = [*UNSHARE, "--net", "bash", "-c", scripts.text("sandbox"), "sandbox", *command]
        with running(sandbox, env=environment) as process:
            try:
                return process.wait(timeout_s)
            except subprocess.TimeoutExpired:
                raise LabError(f"Gave up waiting for the command after {timeout_s:g} s.") from None


@functools.cache
def named(name: str | None) -> Kernel:
    """Return one of NAMES, or for None the quickest kernel that has netem."""
    packages.require(packages.NETWORK)
    if name == "6.1":
        return Kernel("6.1", frozenset({"netem", "old"}), guest.USER_MODE_LINUX)
    if name == "6.12":
        return Kernel("6.12", frozenset({"netem", "modern"}), guest.QEMU)
    if name == "own":
        return Kernel("own", frozenset({"own", "netem" if _own_kernel_has_netem() else "no_netem"}))
    own = named("own")
    if name == "no-netem":
        return own if "no_netem" in own.traits else Kernel("no-netem", frozenset({"no_netem"}), guest.USER_MODE_LINUX)
    return own if "netem" in own.traits else named("6.1")


def with_network_cards() -> Kernel:
    """Linux 6.12 with two kinds of card, in PCI slots 0a to 0c. No cable is plugged in."""
    packages.require(packages.NETWORK)
    cards = ("e1000,addr=0a", "virtio-net-pci,addr=0b", "virtio-net-pci,addr=0c")

    def command(image: Path, job: Path) -> Command:
        return [*guest.QEMU.command(image, job), *(word for card in cards for word in ("-device", f"{card},romfile="))]

    return Kernel("6.12", frozenset({"netem", "cards"}), replace(guest.QEMU, command=command))


def _own_kernel_has_netem() -> bool:
    probe = ["unshare", "--net", "tc", "qdisc", "add", "dev", "lo", "root", "netem"]
    return subprocess.run(probe, capture_output=True, timeout=30, check=False).returncode == 0
