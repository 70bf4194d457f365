"""What ansible-builder reads."""

import yaml

from tests.lab.cache import CHECKOUT


def test_an_execution_environment_gets_pyroute2_from_a_file_that_ships():
    requirements = yaml.safe_load((CHECKOUT / "meta/execution-environment.yml").read_text())["dependencies"]["python"]

    assert (CHECKOUT / requirements).read_text().startswith("pyroute2")
    assert requirements not in yaml.safe_load((CHECKOUT / "galaxy.yml").read_text())["build_ignore"]
