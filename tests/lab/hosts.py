"""Hosts that a controller can log in to: in a namespace of the machine's own kernel, or in a guest with netem."""

import contextlib
import shlex
import socket
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tests.lab import guest, scripts
from tests.lab.controller import Controller
from tests.lab.errors import LabError
from tests.lab.processes import UNSHARE, running, wait_until
from tests.support.network import Namespace

_BOOT_TIMEOUT_S = 120


@dataclass(frozen=True)
class Remote:
    """A host reached over SSH, with the methods of a Namespace that the witness needs."""

    controller: Controller
    address: str

    def run(self, *command: str, stdin: str = "") -> str:
        return self.controller.ssh(self.address, *command, stdin=stdin)

    def ip(self, *lines: str) -> str:
        return self.run("ip", "-batch", "-", stdin="\n".join(lines) + "\n")

    def tc(self, *lines: str) -> str:
        return self.run("tc", "-batch", "-", stdin="\n".join(lines) + "\n")


@contextlib.contextmanager
def namespace_host(controller: Controller, namespace: Namespace) -> Iterator[None]:
    """Serve SSH in a network namespace, with processes, logins and temporary files of its own."""
    script = "mount -t tmpfs -o mode=755 tmpfs /run && mount -t sysfs sysfs /sys || exit\n"
    script = f"{script}{_key_assignment(controller)}{scripts.text('logins', 'sshd')}"
    with contextlib.ExitStack() as stack:
        with namespace.entered():
            stack.enter_context(running([*UNSHARE, "--uts", "bash", "-c", script], stderr=subprocess.DEVNULL))
        wait_until(lambda: _answers_ssh(namespace, "127.0.0.1"), "sshd")
        yield


@contextlib.contextmanager
def guest_host(
    controller: Controller, bridge: str, address: str, systemd: bool = False, hardware: Sequence[str] = ()
) -> Iterator[Remote]:
    """Boot Linux 6.1 with eth0 plugged into a bridge in the controller's namespace. `hardware` are kernel arguments."""
    namespace = controller.namespace
    namespace.ip("tuntap add tap0 mode tap", f"link set tap0 up master {bridge}")
    script = f"ip link set vec0 name eth0 up\nip address add {address}/24 dev eth0\n{_key_assignment(controller)}"
    script += scripts.text("logins", "systemd" if systemd else "sshd")
    with contextlib.ExitStack() as stack:
        with namespace.entered():
            boot = guest.booted(guest.USER_MODE_LINUX, script, arguments=["vec0:transport=tap,ifname=tap0", *hardware])
            booted = stack.enter_context(boot)
        try:
            wait_until(lambda: _answers_ssh(namespace, address), "the guest's sshd", _BOOT_TIMEOUT_S)
        except LabError as error:
            raise LabError(f"{error} Its console:\n{booted.console()}") from None
        # The guest's driver turns offloads on and then mishandles large frames, which stalls SSH for minutes.
        namespace.run("ethtool", "--offload", "tap0", "tso", "off", "gso", "off", "tx", "off")
        yield Remote(controller, address)


def _key_assignment(controller: Controller) -> str:
    return f"key={shlex.quote(str(controller.key))}\n"


def _answers_ssh(namespace: Namespace, address: str) -> bool:
    with contextlib.suppress(OSError), namespace.socket(socket.AF_INET, socket.SOCK_STREAM) as connection:
        connection.settimeout(1)
        connection.connect((address, 22))
        return bool(connection.recv(4) == b"SSH-")
    return False
