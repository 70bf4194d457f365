"""The system programs that the lab needs, and their installation."""

import fcntl
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from tests.lab.cache import CACHE
from tests.lab.errors import LabError
from tests.lab.processes import output_of

# Each table maps a program, or an absolute path, to the Debian and Ubuntu package that has it.
NETWORK = {
    "tc": "iproute2",
    "ethtool": "ethtool",
    "ping": "iputils-ping",
    "setcap": "libcap2-bin",
    "sysctl": "procps",
    "tcpdump": "tcpdump",  # for its libpcap
    "unshare": "util-linux",
    "wg": "wireguard-tools",
}
GUESTS = {
    "busybox": "busybox-static",
    "depmod": "kmod",
    "mmdebstrap": "mmdebstrap",
    "/usr/share/keyrings/debian-archive-keyring.gpg": "debian-archive-keyring",
}
EMULATOR = {"cpio": "cpio", "qemu-system-x86_64": "qemu-system-x86"}
DISKS = {"mkfs.ext4": "e2fsprogs"}
OPERATORS = {"curl": "curl", "tmux": "tmux"}
GIT = {"git": "git"}
SHELLCHECK = {"shellcheck": "shellcheck"}
LOGINS = {"ssh": "openssh-client", "sshd": "openssh-server", "sudo": "sudo"}
SYSTEMD = {
    "systemctl": "systemd",
    "dbus-daemon": "dbus",
    "/usr/share/pam-configs/systemd": "libpam-systemd",
}


def require(programs: Mapping[str, str]) -> None:
    """Install whichever of the programs are missing, or say what to install."""
    missing = [package for name, package in programs.items() if not _is_present(name)]
    if not missing:
        return
    if not shutil.which("apt-get"):
        raise LabError(f"Install this system's equivalents of these Debian packages: {', '.join(missing)}.")
    print(f"dev: installing {', '.join(missing)}", file=sys.stderr)
    with (CACHE / "apt.lock").open("w", encoding="ascii") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _apt("update")
        _apt("install", "--yes", "--no-install-recommends", *missing)
    if "openssh-server" in missing and Path("/run/systemd/system").exists():
        # The package starts a server on every address. The tests want only the program.
        output_of(["systemctl", "disable", "--now", "ssh.service", "ssh.socket"])


def _is_present(name: str) -> bool:
    return Path(name).exists() if name.startswith("/") else shutil.which(name) is not None


def _apt(*arguments: str) -> None:
    command = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300", *arguments]
    output_of(command, timeout_s=900, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})
