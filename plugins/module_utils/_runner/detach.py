"""Starting a process that outlives its caller, the caller's SSH session and the files that its code came from."""

from __future__ import annotations

import contextlib
import gc
import os
import resource
import select
import signal
import subprocess
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NoReturn

from .._host import deferred
from .._model.errors import ChaosError

_READY = b"ready"
_PATIENCE_S = 60
_NICENESS = -5


def _leave_login_session() -> None:
    """Moves to a scope of its own, which only root may: systemd can kill all that a session started when it ends."""
    if os.geteuid() or not Path("/run/systemd/system").is_dir():
        return
    manager = ("org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager")
    properties = ("2", "PIDs", "au", "1", str(os.getpid()), "Description", "s", "Timers of chaos.network")
    call = ("StartTransientUnit", "ssa(sv)a(sa(sv))", f"chaos-runner-{os.getpid()}.scope", "fail", *properties, "0")
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(["busctl", "call", *manager, *call], timeout=10, check=False, env={"PATH": os.defpath})


def _shed_inheritance(keep: Collection[int]) -> None:
    # The caller's objects are never collected, or they would close descriptors that have since been reused.
    gc.freeze()
    signal.set_wakeup_fd(-1)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGALRM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    for number in (signal.SIGHUP, signal.SIGPIPE):
        signal.signal(number, signal.SIG_IGN)
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    # Python 3.9 closes a range one by one, and a container's limit can be a billion.
    for descriptor in {int(path.name) for path in Path("/proc/self/fd").iterdir()} - {0, 1, 2, *keep}:
        with contextlib.suppress(OSError):
            os.close(descriptor)


def _make_room() -> None:
    """Allows a descriptor for each scenario. Only root may raise its priority, which keeps a busy host on time."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, _NICENESS)


def _become(name: str, keep: Collection[int], answer: int, work: Callable[[], None]) -> NoReturn:
    try:
        os.setsid()
        if os.fork() == 0:
            _shed_inheritance({*keep, answer})
            os.chdir("/")
            Path("/proc/thread-self/comm").write_text(name, encoding="ascii")
            _make_room()
            _leave_login_session()
            with contextlib.suppress(BrokenPipeError):
                os.write(answer, _READY)
            os.close(answer)
            answer = -1
            work()
    except Exception as error:
        os.write(answer, repr(error).encode())
    finally:
        os._exit(0)


def detach(name: str, keep: Collection[int], work: Callable[[], None]) -> None:
    """Starts the process, and returns once it is ready. Of our descriptors it has only those in `keep`."""
    deferred.load_for_runner()
    listener, answer = os.pipe()
    with open(listener, "rb", buffering=0) as pipe:
        try:
            child = os.fork()
            if child == 0:
                _become(name, keep, answer, work)
        finally:
            os.close(answer)
        with contextlib.suppress(ChildProcessError):
            os.waitpid(child, 0)
        poller = select.poll()
        poller.register(pipe)
        heard = pipe.read(4096) if poller.poll(1000 * _PATIENCE_S) else b"no answer"
    if heard != _READY:
        raise ChaosError(f"The process that keeps timers did not start: {os.fsdecode(heard) or 'it was killed'}.")
