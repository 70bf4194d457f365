"""The Molecule scenario in extensions/molecule, on a guest with systemd."""

import json
import subprocess

import pytest

from tests.lab.cache import CHECKOUT
from tests.lab.inline import footprint, inline_guest


@pytest.mark.timeout(800)
def test_molecule_builds_uses_and_removes_an_appliance(tmp_path):
    with inline_guest() as inline:
        controller, inventory = inline.guest.controller, tmp_path / "inventory.json"
        inventory.write_text(json.dumps({"all": {"hosts": controller.inventory}}))
        environment = {
            **{name: value for name, value in controller.environment.items() if name != "ANSIBLE_CALLBACK_PLUGINS"},
            "CHAOS_LAB_INVENTORY": str(inventory),
            "MOLECULE_EPHEMERAL_DIRECTORY": str(tmp_path / "molecule"),
            "ANSIBLE_HOME": str(tmp_path / "home"),
        }
        start = footprint(inline.guest)

        with controller.namespace.entered():
            molecule = subprocess.run(
                ["molecule", "test"], cwd=CHECKOUT, env=environment, stdin=subprocess.DEVNULL, timeout=750, check=False
            )

        assert molecule.returncode == 0
        assert footprint(inline.guest) == start
