"""Child processes that always have a time limit and never outlive their owner."""

import contextlib
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tests.lab.errors import LabError

Command = Sequence[str | Path]
# Gives a command mounts of its own, and ends all that it started when it ends, detached or not.
UNSHARE = ("unshare", "--mount", "--pid", "--mount-proc", "--kill-child")


def output_of(command: Command, timeout_s: float = 60, **options: Any) -> str:
    """Run a command that must succeed, and return what it printed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout_s, check=False, **options)
    if done.returncode:
        raise LabError(f"`{shlex.join(map(str, command))}` exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return str(done.stdout)


@contextlib.contextmanager
def running(command: Command, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a command in a process group of its own, and kill that group at the end of the block."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition: Callable[[], object], what: str, timeout_s: float = 30, interval_s: float = 0.05) -> None:
    """Poll until the condition holds."""
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"Gave up waiting for {what} after {timeout_s:g} s.")
        time.sleep(interval_s)
