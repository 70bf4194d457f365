"""What `./dev test` runs, and where. Labs take turns, because packet measurements want a quiet machine."""

import functools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tests.lab import images, kernels, linters, packages, wheels
from tests.lab.cache import CHECKOUT
from tests.lab.environment import OLDEST_PYROUTE2
from tests.lab.errors import LabError

_UNMARKED = "not (modern or old or own or no_netem)"
_FOR_END_TO_END = packages.GIT | packages.LOGINS | packages.SYSTEMD | packages.DISKS | packages.OPERATORS


@dataclass(frozen=True)
class Tier:
    name: str
    run: Callable[[], int]


def quick_tiers() -> list[Tier]:
    return [*_quick_lint_tiers(), _unit_tier(), _kernel_tier(kernels.named(None), "smoke")]


def lint_tiers() -> list[Tier]:
    return [
        *_quick_lint_tiers(),
        Tier("shellcheck", linters.shellcheck),
        Tier("ansible-lint", linters.ansible_lint),
        Tier("sanity", linters.sanity),
    ]


def run_all() -> int:
    """The first lab has one processor. Linters and downloads take the others meanwhile, at the lowest priority."""
    # A running guest must not see the machine's libraries change, so every package comes first.
    packages.require(packages.NETWORK | packages.GUESTS | packages.EMULATOR | packages.SHELLCHECK | _FOR_END_TO_END)
    in_labs = [*_kernel_tiers(), Tier("end to end", lambda: end_to_end(["--numprocesses", "2"]))]
    with tempfile.TemporaryFile() as log:
        static = multiprocessing.get_context("fork").Process(target=_run_static, args=(log.fileno(),), daemon=True)
        static.start()

        def collect() -> int:
            static.join()
            log.seek(0)
            sys.stdout.buffer.write(log.read())
            return int(static.exitcode != 0)

        return run([*in_labs, Tier("linters and unit tests", collect)])


def _run_static(log: int) -> None:
    os.nice(19)
    # A guest is several times slower if it has to share its processor.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:-1] or os.sched_getaffinity(0))
    for stream in (sys.stdout, sys.stderr):
        os.dup2(log, stream.fileno())
    sys.exit(run([Tier("downloads", _fetch_ahead), *lint_tiers(), _unit_tier()]))


def _fetch_ahead() -> int:
    images.stock_linux()
    wheels.fetch()
    return 0


def slow_tiers() -> list[Tier]:
    cards = functools.partial(kernels.with_network_cards().run, ["pytest", "tests/slow"])
    return [
        Tier("long measurements", functools.partial(kernels.named(None).run, ["pytest", "tests/kernel", "-m", "slow"])),
        Tier("PCI network cards", cards),
        Tier("appliance's life", lambda: end_to_end(["--numprocesses", "2"], "slow", timeout_s=1800)),
        Tier("exhaustive end to end", lambda: end_to_end(["-m", "slow", "--numprocesses", "2"])),
    ]


def end_to_end(
    pytest_arguments: Sequence[str], directory: str = "e2e", timeout_s: float = kernels.DEFAULT_TIMEOUT_S
) -> int:
    # The sandbox has no network, so everything is fetched first.
    packages.require(_FOR_END_TO_END)
    images.user_mode_linux()
    wheels.fetch()
    tests = str(CHECKOUT / "tests" / directory)
    return kernels.named("own").run(["pytest", tests, "-m", "not slow", *pytest_arguments], timeout_s=timeout_s)


def run(tiers: Sequence[Tier]) -> int:
    """Run every tier, even after a failure, and print how each went."""
    os.chdir(CHECKOUT)
    summary = []
    failed = False
    for tier in tiers:
        print(f"\n==> {tier.name}", flush=True)
        started = time.monotonic()
        passed = _passes(tier)
        failed |= not passed
        summary.append(f"{'ok' if passed else 'FAILED':6} {time.monotonic() - started:4.0f} s  {tier.name}")
    print("", *summary, sep="\n")
    return int(failed)


def _passes(tier: Tier) -> bool:
    try:
        return tier.run() == 0
    except (LabError, subprocess.TimeoutExpired) as error:
        print(error, flush=True)
        return False


def _quick_lint_tiers() -> list[Tier]:
    return [Tier("ruff", linters.ruff), Tier("mypy", linters.mypy)]


def _unit_tier() -> Tier:
    return Tier("unit", lambda: subprocess.call(["pytest", "tests/unit"], timeout=kernels.DEFAULT_TIMEOUT_S))


def _kernel_tiers() -> list[Tier]:
    """One boot for each kernel, with every group of tests that falls to it."""
    groups = {None: _UNMARKED, "6.1": "old", "6.12": "modern or smoke", "own": "own", "no-netem": "no_netem"}
    selections: dict[kernels.Kernel, list[str]] = {}
    for name, markers in groups.items():
        selections.setdefault(kernels.named(name), []).append(markers)
    tiers = [_kernel_tier(kernel, " or ".join(markers)) for kernel, markers in selections.items()]
    return [*tiers, _kernel_tier(kernels.named(None), "smoke", OLDEST_PYROUTE2)]


def _kernel_tier(kernel: kernels.Kernel, markers: str, pyroute2: str | None = None) -> Tier:
    name = f"kernel {kernel.name}" + (f", pyroute2 {pyroute2}" if pyroute2 else "")
    return Tier(
        name, functools.partial(kernel.run, ["pytest", "tests/kernel", "-m", f"({markers}) and not slow"], pyroute2)
    )
