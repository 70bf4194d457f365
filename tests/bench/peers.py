"""The tasks that people write today: `command: tc`, and tcconfig."""

import sys
from pathlib import Path

from tests.lab.cache import CACHE, cached
from tests.lab.controller import Task
from tests.lab.processes import output_of

TCCONFIG = "0.30.1"


def tcconfig_program(name: str) -> str:
    """The first call installs it, and so needs the network."""

    def install(directory: Path) -> None:
        output_of([sys.executable, "-m", "venv", directory])
        output_of([directory / "bin" / "pip", "install", "--quiet", f"tcconfig=={TCCONFIG}"], timeout_s=600)

    return str(cached(CACHE / f"tcconfig-{TCCONFIG}", install) / "bin" / name)


def _command(line: str, **arguments: str) -> Task:
    return {"ansible.builtin.command": {"cmd": line, **arguments}}


def _replace(device: str, round_number: int) -> str:
    return f"qdisc replace dev {device} root tbf rate {10 + round_number}mbit burst 3028 latency 50ms"


def tc_blind(round_number: int) -> list[Task]:
    return [_command(f"tc {_replace('link0', round_number)}")]


def tc_verified(round_number: int) -> list[Task]:
    show = _command("tc -j qdisc show dev link0")
    return [show, *tc_blind(round_number), show]


def tc_batch(round_number: int) -> list[Task]:
    return [_command("tc -batch -", stdin="\n".join(_replace(f"link{n}", round_number) for n in range(100)))]


def tc_loop(round_number: int) -> list[Task]:
    return [{**_command(f"tc {_replace('link{{ item }}', round_number)}"), "loop": list(range(100))}]


def tcconfig(round_number: int, has_netem: bool) -> list[Task]:
    """tcset needs netem even for a rate. Without it, it only prints its commands, which flatters it."""
    dry = "" if has_netem else " --tc-command"
    change = f"{tcconfig_program('tcset')} link0 --change --rate {10 + round_number}Mbps{dry}"
    return [_command(change), _command(f"{tcconfig_program('tcshow')} link0")]
