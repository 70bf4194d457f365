"""A host whose interfaces are model kernels. The operations, the transaction and the journal are the real ones."""

import collections
import copy
import errno
import types

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._engine import (
    execution,
    guards,
    probe,
    sessions,
    snapshot,
    writer,
)
from ansible_collections.chaos.network.plugins.module_utils._host import clock, locks, logins
from ansible_collections.chaos.network.plugins.module_utils._netlink import links, tc
from ansible_collections.chaos.network.plugins.module_utils._ops import handlers
from ansible_collections.chaos.network.plugins.module_utils._runner import runner, schedule
from ansible_collections.chaos.network.plugins.module_utils._runner.journal import Journal
from ansible_collections.chaos.network.plugins.module_utils._store import directories, table_files
from tests.support.model_kernel import ModelKernel


class ModelHost:
    """`before_write` is called with the kernel and the step, and can raise. `writes` counts the attempts."""

    def __init__(self):
        self.kernels = {index: ModelKernel(index=index, name=f"eth{index}") for index in (1, 2, 3)}
        self.now_ns = 10**12
        self.writes = 0
        self.before_write = lambda _kernel, _step: None

    def refuse(self, condition):
        def check(kernel, step):
            if condition(kernel, step):
                raise api.KernelError(errno.ENOMEM)

        self.before_write = check

    def refuse_write(self, number):
        """Refuses one write, counted from now and from zero."""
        refused = self.writes + number + 1
        self.refuse(lambda _kernel, _step: self.writes == refused)

    def at_each_write(self, call):
        """Yields the number of each write that the call makes, with the host as it was before the call."""
        start, first = copy.deepcopy(self.kernels), self.writes
        call()
        count = self.writes - first
        assert count
        for number in range(count):
            self.kernels, self.before_write = copy.deepcopy(start), lambda _kernel, _step: None
            yield number

    def writer(self, _netlink, state):
        kernel = self.kernels[state.link.index]

        def write(direction, step):
            self.writes += 1
            self.before_write(kernel, step)
            kernel.apply(direction, step)

        return types.SimpleNamespace(write=write, device=lambda _direction: state.link.index)

    def links(self, *_arguments):
        return [kernel.link for kernel in self.kernels.values()]

    def take(self, _netlink, indexes):
        return [self.kernels[index].state() for index in indexes if index in self.kernels]

    def states(self):
        return self.take(None, self.kernels)

    def facts(self):
        return {name: (one["status"], one["rules"], one["divergences"]) for name, one in api.read().items()}

    def summaries(self):
        """What packets get, on each interface that is not clean."""
        found = {name: one for name, one in api.read().items() if one["status"] != "clean"}
        return {name: [state["summary"] for state in one["applied"]] for name, one in found.items()}

    def jobs(self):
        stored = Journal(directories.schedule()).read()
        return list(stored.jobs.values()) if stored else []

    def timers_s(self):
        """The seconds until each interface is looked at, by ifindex."""
        timers = (job for job in self.jobs() if job.kind == "expire")
        return {job.details["index"]: (job.due_ns - self.now_ns) / 10**9 for job in timers}

    def wait(self, seconds):
        """Lets time pass, and does the runner's part for the timers that are then due."""
        self.now_ns += round(seconds * 10**9)
        self.handle(self.jobs())

    def handle(self, jobs):
        due = [job for job in jobs if job.kind == "expire" and job.due_ns <= self.now_ns]
        if due:
            again = handlers.handlers()["expire"](due)
            moved = [job._replace(due_ns=again[job.key]) for job in due if job.key in again]
            schedule.update(dict, moved, [job.key for job in due])


@pytest.fixture
def host(monkeypatch, tmp_path):
    host = ModelHost()
    stand_ins = [
        (clock, "now_ns", lambda: host.now_ns),
        (sessions, "Netlink", lambda: types.SimpleNamespace(close=lambda: None)),
        (links, "list_links", host.links),
        (links, "find_links", host.links),
        (snapshot, "take", host.take),
        (execution, "Writer", host.writer),
        (tc, "list_qdiscs", lambda _netlink, _indexes: collections.defaultdict(list)),
        (locks, "take", lambda *_arguments: None),
        (logins, "current", lambda _ssh_port: set()),
        (guards, "has_capability", lambda _number: True),
        (probe, "refusals", lambda _features: {}),
        (writer, "rehearse", lambda _programs: None),
        (runner, "start", lambda *_arguments: None),
        (schedule, "revive", lambda _handlers: None),
        (directories, "_PARENTS", (str(tmp_path),)),
        (directories, "_LAST_RESORT", str(tmp_path)),
        (table_files, "DIRECTORY", str(tmp_path)),
    ]
    for module, name, value in stand_ins:
        monkeypatch.setattr(module, name, value)
    return host
