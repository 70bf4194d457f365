"""The runner's loop, on a clock that jumps to whatever is due next."""

import errno
import itertools
import json
import os
import select
import shutil
import threading
import types

import pytest

from ansible_collections.chaos.network.plugins.module_utils._host import clock
from ansible_collections.chaos.network.plugins.module_utils._runner import runner
from ansible_collections.chaos.network.plugins.module_utils._runner.journal import Job, Journal, locked
from ansible_collections.chaos.network.plugins.module_utils._store.versions import NewerFormatError

MS = 10**6
REVISION = 7


def job(name, due_ms, **more):
    return Job(**{"kind": "work", "name": name, "due_ns": round(due_ms * MS), "details": {"inode": 1}, **more})


class Bench:
    """A journal and its runner. `calls` has the time in ms and the names of each batch that was handled."""

    def __init__(self, directory):
        self.directory = directory
        self.now_ns = 0
        self.calls = []
        self.logged = []
        directory.mkdir(mode=0o700)
        os.mkfifo(directory / "bell")
        self.bell = os.open(directory / "bell", os.O_RDWR | os.O_NONBLOCK)

    def sleep(self, seconds):
        self.now_ns += round(seconds * 10**9)
        assert self.now_ns < 10**13, "the runner never exits"

    def poll(self, timeout_ms):
        rung = select.select([self.bell], [], [], 0)[0]
        self.sleep(0 if rung else timeout_ms / 1000)
        return rung

    def edit(self, put=(), drop=(), revision=REVISION):
        with locked(self.directory) as journal:
            stored = journal.read()
            jobs = {**(stored.jobs if stored else {}), **{one.key: one for one in put}}
            journal.write([one for one in jobs.values() if one.name not in drop], revision)
        os.write(self.bell, b"!")

    def run(self, *jobs, **actions):
        """Runs until the runner exits. An action is called when the job of its name is first in a batch."""

        def handle(batch):
            self.calls.append((self.now_ns / MS, *(one.name for one in batch)))
            return actions.get(batch[0].name, lambda: None)() or {}

        if jobs:
            self.edit(jobs)
        runner.Runner(self.directory, self.bell, {"work": handle, "other": handle}, REVISION).run()
        return self.calls


def fail(error):
    def action(*_arguments, **_options):
        raise error

    return action


def in_place(target, args, daemon):
    return types.SimpleNamespace(start=lambda: target(*args))


@pytest.fixture
def threaded(tmp_path, monkeypatch):
    """With real threads and the real clock."""
    bench = Bench(tmp_path / "schedule")
    monkeypatch.setattr(runner.syslog, "syslog", lambda _level, text: bench.logged.append(text))
    yield bench
    os.close(bench.bell)


@pytest.fixture
def bench(threaded, monkeypatch):
    poller = types.SimpleNamespace(register=lambda *_arguments: None, poll=threaded.poll)
    monkeypatch.setattr(clock, "now_ns", lambda: threaded.now_ns)
    monkeypatch.setattr(runner, "time", threaded)
    monkeypatch.setattr(runner, "select", types.SimpleNamespace(poll=lambda: poller, POLLIN=select.POLLIN))
    monkeypatch.setattr(runner, "threading", types.SimpleNamespace(Thread=in_place))
    return threaded


def test_jobs_run_when_they_are_due_and_nothing_is_left(bench):
    assert bench.run(job("c", 5000), job("a", 0), job("b", 1.5)) == [(0, "a"), (1.5, "b"), (5000, "c")]
    assert not bench.directory.exists()


def test_jobs_of_one_kind_and_namespace_go_together(bench):
    jobs = job("a", 5), job("b", 5, details={"inode": 2}), job("c", 5), job("d", 5, kind="other")
    assert sorted(bench.run(*jobs)) == [(5, "a", "c"), (5, "b"), (5, "d")]


def test_a_failing_job_is_retried_alone_ever_more_slowly_and_given_up_at_last(bench):
    calls = bench.run(job("a", 0), job("b", 0), a=fail(ValueError("no luck")))

    assert calls[:3] == [(0, "a", "b"), (20, "a"), (20, "b")]
    times = [call[0] for call in calls if call[1] == "a"]
    assert [later - earlier for earlier, later in itertools.pairwise(times)] == [
        min(20 * 2**failures, 60_000) for failures in range(70)
    ]
    assert "work failed: ValueError('no luck')" in bench.logged[0]
    assert not bench.directory.exists()


@pytest.mark.parametrize("fails", [False, True])
def test_a_job_that_is_replaced_while_it_runs_stays(bench, fails):
    def replace_itself():
        if not bench.now_ns:
            bench.edit([job("a", 500)])
            assert not fails

    assert bench.run(job("a", 0), a=replace_itself) == [(0, "a"), (500, "a")]


def test_a_handler_moves_its_own_job_even_on_a_full_disk(bench, monkeypatch):
    bench.edit([job("a", 1)])
    monkeypatch.setattr(Journal, "write", fail(OSError(errno.ENOSPC, "No space left on device")))
    assert bench.run(a=[{}, {("work", "a"): 40 * MS}].pop) == [(1, "a"), (40, "a")]


def test_a_writer_can_add_move_and_drop_jobs(bench):
    def edit():
        bench.edit([job("new", 7), job("moved", 3)], drop=["dropped"])

    calls = bench.run(job("a", 0), job("moved", 900), job("dropped", 5), a=edit)
    assert calls == [(0, "a"), (3, "moved"), (7, "new")]


def test_a_lasting_job_takes_turns_with_no_thread_and_no_write_to_the_journal(bench, monkeypatch):
    turns = [{}, {("work", "a"): 25 * MS}, {("work", "a"): 10 * MS}]
    bench.edit([job("a", 0, lasting=True)])
    monkeypatch.setattr(runner.threading, "Thread", fail(AssertionError()))
    monkeypatch.setattr(Journal, "write", fail(AssertionError()))
    assert bench.run(a=turns.pop) == [(0, "a"), (10, "a"), (25, "a")]


def test_jobs_run_where_no_thread_is_to_be_had(bench, monkeypatch):
    refused = types.SimpleNamespace(start=fail(RuntimeError("can't start new thread")))
    monkeypatch.setattr(runner.threading, "Thread", lambda **_options: refused)
    assert bench.run(job("a", 1), job("b", 2)) == [(1, "a"), (2, "b")]


def test_a_job_that_waits_holds_up_no_other(threaded):
    released, waited = threading.Event(), []
    jobs = job("a", 0), job("b", 0, details={"inode": 2})
    threaded.run(*jobs, a=lambda: waited.append(released.wait(60)), b=released.set)
    assert waited == [True]


def test_on_a_full_disk_each_job_still_runs_once_and_a_failed_one_again(bench, monkeypatch):
    bench.edit([job("a", 1), job("b", 2), job("c", 100)])
    monkeypatch.setattr(Journal, "write", fail(OSError(errno.ENOSPC, "No space left on device")))

    def fail_at_first():
        assert bench.now_ns > 2 * MS

    assert bench.run(b=fail_at_first) == [(1, "a"), (2, "b"), (22, "b"), (100, "c")]
    assert not bench.directory.exists()


@pytest.mark.parametrize("what", ["file", "directory"])
def test_a_deleted_journal_drops_no_job_and_is_written_again(bench, what):
    delete = {"file": (bench.directory / "jobs.json").unlink, "directory": lambda: shutil.rmtree(bench.directory)}[what]
    stored = []

    calls = bench.run(
        job("a", 1), job("b", 2), job("c", 3), a=delete, b=lambda: stored.extend(Journal(bench.directory).read().jobs)
    )

    assert calls == [(1, "a"), (2, "b"), (3, "c")]
    assert stored == [("work", "b"), ("work", "c")]


def test_a_journal_that_a_writer_has_begun_again_drops_no_job(bench):
    def begin_again():
        shutil.rmtree(bench.directory)
        bench.edit([job("new", 3)])

    assert bench.run(job("a", 1), job("b", 2), a=begin_again) == [(1, "a"), (2, "b"), (3, "new")]


def test_it_leaves_the_jobs_to_a_runner_of_a_later_revision(bench):
    calls = bench.run(job("a", 1), job("b", 2), a=lambda: bench.edit(revision=REVISION + 1))

    assert calls == [(1, "a")]
    left = Journal(bench.directory).read()
    assert (("work", "b") in left.jobs, left.revision) == (True, REVISION + 1)


def test_it_leaves_a_newer_journal_untouched(bench):
    file, newer = bench.directory / "jobs.json", json.dumps({"format": 99})

    def upgrade():
        file.write_text(newer)

    with pytest.raises(NewerFormatError):
        bench.run(job("a", 1), job("b", 2), a=upgrade)
    assert (bench.calls, file.read_text()) == ([(1, "a")], newer)
