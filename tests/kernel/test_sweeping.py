"""Old notes of scenarios are swept out. The daemon's account can write to a directory in which root looks for them."""

import os
import time

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import host_files
from tests.support.host_files import DAEMON_ID

pytestmark = [pytest.mark.own, pytest.mark.usefixtures("host")]

TWO_DAYS_S = 2 * 86400


@pytest.fixture
def daemon_home():
    with host_files.daemon_home() as path:
        yield path


def old_file(directory):
    path = directory / "precious"
    path.touch()
    os.utime(path, (time.time() - TWO_DAYS_S,) * 2)
    return path


def start_and_clear():
    api.scenario(interface="eth0", steps=[{"at": 0, "rate": "1mbit"}], duration="1m")
    assert api.clear()["changed"]


@pytest.mark.parametrize("suffix", ["x", "0", str(DAEMON_ID)])
def test_root_deletes_nothing_behind_another_users_link(daemon_home, tmp_path, suffix):
    precious = old_file(tmp_path)
    link = daemon_home / f"chaos-scenarios-{suffix}"
    link.symlink_to(tmp_path)
    os.lchown(link, DAEMON_ID, DAEMON_ID)

    start_and_clear()

    assert precious.exists()


def test_root_does_not_sweep_another_users_directory(daemon_home):
    directory = daemon_home / f"chaos-scenarios-{DAEMON_ID}"
    directory.mkdir()
    precious = old_file(directory)
    for path in (directory, precious):
        os.chown(path, DAEMON_ID, DAEMON_ID)

    start_and_clear()

    assert precious.exists()
