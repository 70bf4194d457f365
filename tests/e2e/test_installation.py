"""The collection does its main job when it is installed elsewhere, as a user would install it."""

import json
import tarfile

import pytest

from tests.lab.checkout import copy_checkout
from tests.lab.controller import play, task
from tests.lab.ping import round_trips_ms
from tests.lab.processes import output_of


def tarball(source):
    output_of(["ansible-galaxy", "collection", "build", "--output-path", source.parent], cwd=source)
    (built,) = source.parent.glob("chaos-network-*.tar.gz")
    return str(built)


def git_url(source):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--no-verify", "--message", "Snapshot"]):
        output_of(["git", *command], cwd=source)
    return f"git+file://{source}"


@pytest.mark.parametrize("package", [tarball, git_url])
def test_an_installed_collection_delays_and_repairs_a_link(guest, tmp_path, package):
    environment = guest.controller.environment
    environment["ANSIBLE_COLLECTIONS_PATH"] = str(tmp_path / "installed")
    artifact = package(copy_checkout(tmp_path / "source"))
    output_of(["ansible-galaxy", "collection", "install", "--offline", artifact], env=environment)
    listing = output_of(["ansible-galaxy", "collection", "list", "--format", "json"], env=environment)
    places = [place for place, found in json.loads(listing).items() if "chaos.network" in found]
    assert places == [str(tmp_path / "installed" / "ansible_collections")]

    def shortest_round_trip_ms():
        return min(round_trips_ms(guest.controller.namespace, guest.address, count=5))

    impair = task("impair", {"interface": "eth0", "delay": "200ms", "management": "spare"})
    guest.controller.run([play("guest", [impair])])
    assert 200 <= shortest_round_trip_ms() < 400

    guest.controller.run([play("guest", [task("clear", {})])])
    assert shortest_round_trip_ms() < 200


def test_the_tarball_leaves_the_development_files_out(tmp_path):
    with tarfile.open(tarball(copy_checkout(tmp_path / "source"))) as archive:
        top = {name.split("/")[0] for name in archive.getnames()}

    assert {"plugins", "meta", "README.md", "LICENSE"} <= top
    assert not top & {"dev", "tests", ".ci", "pyproject.toml"}
