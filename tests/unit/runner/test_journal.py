"""The journal on disk: its formats, and whose it is."""

import json

import pytest

from ansible_collections.chaos.network.plugins.module_utils._model.errors import ChaosError
from ansible_collections.chaos.network.plugins.module_utils._runner.journal import Job, Journal, locked
from ansible_collections.chaos.network.plugins.module_utils._store.versions import NewerFormatError


def stored_job(kind, name, details, lasting=False):
    return {"kind": kind, "name": name, "due_ns": 77, "details": details, "failures": 2, "lasting": lasting}


def read(directory, document):
    (directory / "jobs.json").write_text(json.dumps(document))
    return Journal(directory).read()


def test_the_stored_format_is_pinned(tmp_path):
    job = Job("expire", "9/2", 77, {"inode": 9}, failures=2)
    document = {"format": 2, "revision": 7, "jobs": [stored_job("expire", "9/2", {"inode": 9})]}
    Journal(tmp_path).write([job], 7)
    assert json.loads((tmp_path / "jobs.json").read_text()) == document
    assert Journal(tmp_path).read() == ({job.key: job}, 7)


def test_format_1_is_migrated(tmp_path):
    timer = {"netns": None, "inode": 9, "index": 2}
    scenario = {"netns": "/run/netns/blue", "netns_inode": 8, "index": 3, "token": 10}
    change = {"layer": "default", "deadline_ns": 77, "entries": [], "peers": [], "overtaken": False}
    jobs = [
        stored_job("expire", "9/2", timer),
        stored_job("scenario", "0000000a", scenario, lasting=True),
        *(stored_job("unconfirmed", name, change) for name in "ab"),
    ]

    found = read(tmp_path, {"format": 1, "jobs": jobs})

    assert found.revision == 0
    assert list(found.jobs.values()) == [
        Job("expire", "9/2", 77, timer, 2),
        Job("scenario", "0000000a", 77, {**scenario, "inode": 8}, 2, lasting=True),
        *(Job("unconfirmed", name, 0, {**change, "inode": name}, 2) for name in "ab"),
    ]


def test_a_newer_format_is_refused_by_name(tmp_path):
    with pytest.raises(NewerFormatError, match=f"{tmp_path}/jobs.json has format 3, from a later release"):
        read(tmp_path, {"format": 3})


def test_a_directory_is_made_private_and_one_that_is_not_is_refused(tmp_path):
    directory = tmp_path / "schedule"
    with locked(directory) as journal:
        assert (journal.read(), directory.stat().st_mode & 0o777) == (None, 0o700)

    directory.chmod(0o770)
    with pytest.raises(ChaosError, match="not private to this user"), locked(directory):
        pass


def test_a_link_is_not_followed(tmp_path):
    (tmp_path / "elsewhere").mkdir(mode=0o700)
    (tmp_path / "schedule").symlink_to("elsewhere")
    with pytest.raises(ChaosError, match="Timers are kept in"), locked(tmp_path / "schedule"):
        pass
