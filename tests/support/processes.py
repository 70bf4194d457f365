"""Child processes, the expiry runners that a test has caused, and waiting with a time limit."""

import contextlib
import multiprocessing
import os
import signal
import time
from pathlib import Path

TIMEOUT_S = 60

forking = multiprocessing.get_context("fork")


def wait_until(condition, timeout_s=15):
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {timeout_s} s")
        time.sleep(0.02)


@contextlib.contextmanager
def child(function, *arguments):
    """Run a function in a forked process, which is killed if it outlasts the block."""
    process = forking.Process(target=function, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join(TIMEOUT_S)


def exit_codes(*functions):
    """Run the functions at once, each in a process of its own."""
    with contextlib.ExitStack() as stack:
        children = [stack.enter_context(child(function)) for function in functions]
        for process in children:
            process.join(TIMEOUT_S)
        return [process.exitcode for process in children]


def runners(namespace):
    """The ids of the live expiry runners that were started from a test's namespace."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "comm").read_text() == "chaos-runner\n" and (process / "ns/net").samefile(namespace.path):
                found.append(int(process.name))
    return found


def kill_runners(namespace):
    for process_id in runners(namespace):
        with contextlib.suppress(ProcessLookupError):
            os.kill(process_id, signal.SIGKILL)
    wait_until(lambda: not runners(namespace))
