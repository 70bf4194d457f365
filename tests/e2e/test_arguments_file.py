"""Each module runs without its action plugin, straight from a JSON arguments file."""

import json
import os
import subprocess
import sys
from pathlib import Path

import ansible
import pytest

from tests.e2e.checks import interfaces, rate_mbit
from tests.lab import pythons
from tests.support import witness

IMPAIR = {"interface": "eth1", "rate": "10mbit"}
WITHOUT_NET_ADMIN = ["setpriv", "--bounding-set", "-net_admin", "--inh-caps", "-net_admin", sys.executable]


@pytest.fixture
def host(network):
    namespace = network.namespace()
    namespace.add_interfaces("eth1")
    return namespace


@pytest.fixture
def run_module(host, tmp_path):
    # Ansible's own code, without the packages that are installed beside it.
    (tmp_path / "ansible").symlink_to(Path(ansible.__file__).parent)
    path = os.pathsep.join([str(tmp_path), os.environ["ANSIBLE_COLLECTIONS_PATH"]])

    def run(module, options, python=(sys.executable,)):
        arguments = tmp_path / "arguments.json"
        arguments.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": options}))
        command = [*python, "-m", f"ansible_collections.chaos.network.plugins.modules.chaos_{module}", arguments]
        with host.entered():
            done = subprocess.run(
                command, env={**os.environ, "PYTHONPATH": path}, capture_output=True, text=True, timeout=60, check=False
            )
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    return run


def test_impair_facts_and_clear(host, run_module):
    assert run_module("impair", IMPAIR)["changed"]
    assert rate_mbit(host, "eth1") == 10
    assert interfaces(run_module("facts", {}))["eth1"]["status"] == "impaired"
    assert run_module("clear", {})["changed"]
    assert witness.kinds(host, "eth1") == ["noqueue"]


@pytest.mark.parametrize(("module", "options"), [("impair", IMPAIR), ("clear", {}), ("facts", {})])
def test_without_pyroute2_the_error_says_what_to_install(run_module, module, options):
    result = run_module(module, options, [pythons.bare()])

    assert result["failed"]
    assert "pyroute2" in result["msg"]
    assert "install" in result["msg"].lower()


def test_without_cap_net_admin_the_error_says_how_to_get_it(host, run_module):
    result = run_module("impair", IMPAIR, WITHOUT_NET_ADMIN)

    assert result["failed"]
    assert "CAP_NET_ADMIN" in result["msg"]
    assert "become" in result["msg"]
    assert witness.kinds(host, "eth1") == ["noqueue"]
