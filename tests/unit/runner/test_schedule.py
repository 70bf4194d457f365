"""After any change of the schedule, a runner that can read our rules knows of it."""

import errno
import json
import os

import pytest

from ansible_collections.chaos.network.plugins.module_utils._model.errors import ChaosError
from ansible_collections.chaos.network.plugins.module_utils._runner import runner, schedule
from ansible_collections.chaos.network.plugins.module_utils._runner.journal import Job, Journal
from ansible_collections.chaos.network.plugins.module_utils._store import directories
from ansible_collections.chaos.network.plugins.module_utils._store.record import REVISION
from ansible_collections.chaos.network.plugins.module_utils._store.versions import NewerFormatError

FIRST, SECOND = (Job("expire", name, 2**62, {"inode": 1}) for name in "ab")


class Runners:
    """Stands for the runners that were started. Each is alive for as long as it holds its bell open."""

    def __init__(self, directory):
        self.journal = Journal(directory)
        self.file = directory / "jobs.json"
        self.started = 0
        self.bells = []

    def start(self, journal, _handlers, revision):
        assert revision == REVISION
        journal.bell.unlink(missing_ok=True)
        os.mkfifo(journal.bell)
        self.bells.append(os.open(journal.bell, os.O_RDWR | os.O_NONBLOCK))
        self.started += 1

    def kill(self):
        while self.bells:
            os.close(self.bells.pop())

    def jobs(self):
        return list(self.journal.read().jobs.values())


@pytest.fixture
def runners(tmp_path, monkeypatch):
    runners = Runners(tmp_path / "schedule")
    monkeypatch.setattr(directories, "schedule", lambda: runners.journal.directory)
    monkeypatch.setattr(runner, "start", runners.start)
    monkeypatch.setattr(schedule, "_CATCH_UP_S", 0)
    schedule.update(dict, [FIRST])
    yield runners
    runners.kill()


def test_a_live_runner_is_rung_and_no_second_one_starts(runners):
    schedule.update(dict, [SECOND], [FIRST.key])
    schedule.revive(dict)
    assert (runners.started, runners.jobs()) == (1, [SECOND])
    assert os.read(runners.bells[0], 9)


def test_a_killed_runner_is_replaced_and_its_jobs_stay(runners):
    runners.kill()
    schedule.revive(dict)
    assert (runners.started, runners.jobs()) == (2, [FIRST])


def test_with_no_job_and_no_runner_nothing_is_left(runners):
    runners.kill()
    schedule.update(dict, drop=[FIRST.key])
    assert (runners.started, runners.journal.directory.exists()) == (1, False)


def test_a_block_that_fails_changes_no_job(runners):
    def edit():
        with schedule.editing(dict) as jobs:
            jobs.clear()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        edit()
    assert runners.jobs() == [FIRST]


def test_a_full_disk_is_named_and_keeps_the_earlier_jobs(runners, monkeypatch):
    def write_half(path, text, **_options):
        path.write_bytes(text[:9].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(type(runners.file), "write_text", write_half)
    with pytest.raises(ChaosError, match=r"No space left on device\. Make room"):
        schedule.update(dict, [SECOND])
    assert runners.jobs() == [FIRST]


@pytest.mark.parametrize("older", [{"format": 1}, {"format": 2, "revision": REVISION - 1}])
def test_an_older_runner_is_replaced_and_its_jobs_are_taken_over(runners, older):
    runners.file.write_text(json.dumps({**older, "jobs": [FIRST._asdict()]}))

    schedule.revive(dict)

    assert (runners.started, runners.jobs(), runners.journal.read().revision) == (2, [FIRST], REVISION)
    assert json.loads(runners.file.read_text())["format"] == 2
    assert os.read(runners.bells[0], 9), "the older runner was not woken to find that out"


def test_an_older_runner_is_not_told_to_go_unless_another_has_started(runners, monkeypatch):
    def refuse(*_arguments):
        raise BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")

    older = json.dumps({"format": 1, "jobs": [FIRST._asdict()]})
    runners.file.write_text(older)
    monkeypatch.setattr(runner, "start", refuse)

    with pytest.raises(ChaosError):
        schedule.revive(dict)

    assert runners.file.read_text() == older


def test_a_runner_of_a_later_revision_stays_in_charge(runners):
    runners.journal.write([FIRST], REVISION + 1)
    schedule.update(dict, [SECOND])
    assert (runners.started, runners.jobs()) == (1, [FIRST, SECOND])
    assert runners.journal.read().revision == REVISION + 1


def test_a_newer_journal_is_refused_and_left_alone(runners):
    runners.file.write_text('{"format": 3}')
    with pytest.raises(NewerFormatError, match="format 3"):
        schedule.update(dict, [SECOND])
    assert (runners.started, runners.file.read_text()) == (1, '{"format": 3}')
