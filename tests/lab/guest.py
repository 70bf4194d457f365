"""Boot a kernel that sees this machine's files, and run a job in it."""

import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.lab import images, scripts
from tests.lab.cache import CHECKOUT, CLONE_CACHE
from tests.lab.errors import LabError
from tests.lab.processes import Command, running, wait_until


@dataclass(frozen=True)
class Hypervisor:
    """One way to boot a kernel."""

    image: Callable[[], Path]
    command: Callable[[Path, Path], Command]
    # The arguments of mount(8) for an uncached, writable view of the machine's files.
    writable_mount: tuple[str, ...]


def _user_mode_linux_command(image: Path, job: Path) -> Command:
    return [
        image / "kernel",
        *("mem=2G", f"uml_dir={job}", "con=null", "con0=null,fd:1", "quiet"),
        *("root=/dev/root", "rootfstype=hostfs", "rootflags=/", "ro", f"init={job}/init"),
    ]


def _qemu_command(image: Path, job: Path) -> Command:
    # /dev/kvm can exist where a guest crashes on it; the processor's flags tell the truth.
    flags = set(Path("/proc/cpuinfo").read_text(encoding="utf-8").split())
    accelerated = bool(flags & {"vmx", "svm"}) and os.access("/dev/kvm", os.W_OK)
    export = "local,path=/,security_model=none,multidevs=remap"
    return [
        "qemu-system-x86_64",
        *("-accel", "kvm" if accelerated else "tcg", "-smp", "2", "-m", "2G"),
        *("-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"),
        *("-virtfs", f"{export},mount_tag=machine,readonly=on", "-virtfs", f"{export},mount_tag=writable"),
        *("-kernel", image / "kernel", "-initrd", image / "initramfs"),
        *("-append", f"console=ttyS0 quiet panic=-1 mitigations=off job={job}"),
    ]


USER_MODE_LINUX = Hypervisor(images.user_mode_linux, _user_mode_linux_command, ("-t", "hostfs", "hostfs"))
QEMU = Hypervisor(images.stock_linux, _qemu_command, ("-t", "9p", "-o", "trans=virtio,msize=512000", "writable"))


@dataclass(frozen=True)
class Guest:
    """A booted guest, and the directory that it shares with its owner."""

    process: "subprocess.Popen[bytes]"
    job: Path

    def console(self) -> str:
        return (self.job / "console").read_text(encoding="utf-8", errors="replace")


@contextlib.contextmanager
def booted(
    hypervisor: Hypervisor,
    script: str,
    *,
    shared: Sequence[Path] = (),
    hidden_modules: Sequence[str] = (),
    arguments: Sequence[str] = (),
) -> Iterator[Guest]:
    """Boot a guest whose first process runs a bash script, with `$job` set, and kill it at the end of the block."""
    image = hypervisor.image()
    with tempfile.TemporaryDirectory(prefix="guest-", dir=CLONE_CACHE) as directory:
        job = Path(directory)
        lines = [
            "#!/bin/bash",
            f"job={shlex.quote(str(job))}",
            f"image={shlex.quote(str(image))}",
            f"shared=({shlex.join(map(str, [*shared, job]))})",
            f"writable_mount=({shlex.join(hypervisor.writable_mount)})",
            f"hidden_modules={shlex.quote(' '.join(hidden_modules))}",
            scripts.text("guest"),
            script,
        ]
        (job / "init").write_text("\n".join(lines), encoding="utf-8")
        (job / "init").chmod(0o755)
        command = [*hypervisor.command(image, job), *arguments]
        # User-Mode Linux keeps its memory in a file under TMPDIR.
        environment = {**os.environ, "TMPDIR": "/dev/shm"}
        with (
            (job / "console").open("wb") as console,
            running(command, stdout=console, stderr=console, env=environment) as process,
        ):
            yield Guest(process, job)


def run(
    hypervisor: Hypervisor,
    command: Sequence[str],
    environment: Mapping[str, str],
    timeout_s: float,
    hidden_modules: Sequence[str] = (),
) -> int:
    """Run a command in a new guest, copy its output to ours as it comes, and return its exit status."""
    variables = [f"{name}={value}" for name, value in environment.items()]
    script = f"""
        set +e
        cd {shlex.quote(str(Path.cwd()))}
        {shlex.join(["env", "-i", *variables, *command])} </dev/null >>"$job/output" 2>&1
        echo $? >"$job/status"
        busybox poweroff -f
    """
    with booted(hypervisor, script, shared=[CHECKOUT, CLONE_CACHE], hidden_modules=hidden_modules) as guest:
        if hypervisor is USER_MODE_LINUX:
            # Each system call in it is a switch between two of the machine's processes, which is quicker on one core.
            os.sched_setaffinity(guest.process.pid, {max(os.sched_getaffinity(0))})
        (guest.job / "output").touch()
        with (guest.job / "output").open("rb") as output:

            def has_finished() -> bool:
                finished = guest.process.poll() is not None
                sys.stdout.buffer.write(output.read())
                sys.stdout.buffer.flush()
                return finished

            wait_until(has_finished, "the guest", timeout_s, interval_s=0.1)
        if not (guest.job / "status").exists():
            raise LabError(f"The guest stopped before its command finished. Its console:\n{guest.console()[-4000:]}")
        return int((guest.job / "status").read_text(encoding="ascii"))
