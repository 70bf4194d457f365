"""Debian 12's kernels, unpacked into the cache. Nothing is installed, so the machine's boot set-up stays as it is."""

import lzma
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from tests.lab import packages, scripts
from tests.lab.cache import CACHE, cached
from tests.lab.errors import LabError
from tests.lab.processes import output_of

# What QEMU's guest needs before it can see this machine's files.
_EARLY_MODULES = ("virtio_pci", "9pnet_virtio", "9p")


def user_mode_linux() -> Path:
    """Return a directory with Linux 6.1 as the program `kernel`, and `lib/modules`."""
    packages.require(packages.GUESTS)
    return cached(CACHE / "linux-6.1", lambda to: _unpack("user-mode-linux", "usr/bin/linux.uml", to))


def stock_linux() -> Path:
    """Return a directory with Linux 6.12 as the image `kernel`, `lib/modules` and an `initramfs`."""
    packages.require(packages.GUESTS | packages.EMULATOR)

    def fill(to: Path) -> None:
        _unpack("linux-image-6.12-amd64", "boot/vmlinuz-*", to)
        _build_initramfs(to)

    return cached(CACHE / "linux-6.12", fill)


def _unpack(package: str, kernel_glob: str, to: Path) -> None:
    if platform.machine() != "x86_64":
        raise LabError("The guests need an x86-64 machine. Use `./dev lab --kernel own` on a kernel with netem.")
    print(f"dev: fetching Debian 12's {package}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=to) as scratch:
        # mmdebstrap reads Debian's signed archive with an apt state of its own, so this works on Ubuntu too.
        root = Path(scratch, "root")
        output_of(["mmdebstrap", "--variant=extract", f"--include={package}", "bookworm", root], timeout_s=900)
        next(root.glob(kernel_glob)).rename(to / "kernel")
        (to / "lib").mkdir()
        next(root.rglob("modules.order")).parents[1].rename(to / "lib" / "modules")
    output_of(["depmod", "--basedir", to, _release(to)], timeout_s=300)


def _release(image: Path) -> str:
    return next((image / "lib" / "modules").iterdir()).name


def _build_initramfs(image: Path) -> None:
    modprobe: list[str | Path] = ["modprobe", "--dirname", image, "--set-version", _release(image), "--show-depends"]
    steps = output_of([*modprobe, "--all", *_EARLY_MODULES]).splitlines()
    modules = dict.fromkeys(Path(step.split()[1]) for step in steps if step.startswith("insmod"))
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for position, module in enumerate(modules):
            (root / f"{position:02}.ko").write_bytes(lzma.decompress(module.read_bytes()))
        shutil.copy(shutil.which("busybox") or "busybox", root)
        script = scripts.text("initramfs")
        (root / "init").write_text(f"#!/busybox sh\n{script}", encoding="utf-8")
        (root / "init").chmod(0o755)
        names = "\n".join(path.name for path in root.iterdir())
        output_of(["cpio", "--create", "--format=newc", "-O", image / "initramfs"], input=names, cwd=root)
