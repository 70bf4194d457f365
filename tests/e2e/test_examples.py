"""The examples in the modules' documentation and in the README run as they stand."""

import importlib
import re

import yaml

from tests.e2e.checks import interfaces
from tests.lab.cache import CHECKOUT
from tests.lab.controller import play, task
from tests.support import witness


def examples_of(module):
    return yaml.safe_load(
        importlib.import_module(f"ansible_collections.chaos.network.plugins.modules.chaos_{module}").EXAMPLES
    )


def test_the_examples_impair_a_host_and_leave_it_clean(guest):
    guest.ip("link add eth1 up type veth peer name eth2")
    start = witness.snapshot(guest)
    (readme,) = yaml.safe_load(re.search(r"```yaml\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.DOTALL)[1])
    tasks = [*examples_of("impair"), *examples_of("facts"), *examples_of("clear"), *readme["tasks"], task("facts", {})]

    results = guest.controller.run([play("guest", tasks)]).results

    impaired, cleared = (interfaces(result) for result in results if "ansible_facts" in result)
    assert [state["summary"] for state in impaired["eth1"]["applied"]] == [
        "delay 50ms jitter 5ms corrupt 0.1% rate 10mbit"
    ]
    assert len(impaired["eth0"]["applied"]) == 3
    assert {facts["status"] for facts in cleared.values()} == {"clean"}
    assert witness.snapshot(guest) == start
