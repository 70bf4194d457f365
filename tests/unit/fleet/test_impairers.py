"""The options that another impairer gets for a layer, and what is demanded of its answers."""

from unittest import mock

import pytest

from ansible_collections.chaos.network.plugins.plugin_utils import backend_dispatch
from ansible_collections.chaos.network.plugins.plugin_utils.fleet.impairers import Other
from tests.support.fleet_inputs import answer

RULE = {"interface": "eth0", "match": {"dst": "10.0.0.1"}, "delay": "5ms"}
CHANGE = {"state": "overridden", "layer": "wan", "rules": [RULE]}
SURVEYED = answer(eth0="", eth1="", eth2="", applied={"eth1": [{"layer": "wan"}], "eth2": [{"layer": "mine"}]})
OTHER = Other(None, "change", "acme.shaper")


@pytest.fixture
def module():
    with mock.patch.object(backend_dispatch, "run_theirs", return_value={"changed": True, "before": []}) as called:
        yield called


def test_a_layer_is_replaced_on_every_interface_that_holds_it(module):
    assert OTHER.rehearse(CHANGE, SURVEYED)["writes"]

    rules = [RULE, {"interface": "eth1", "delay": 0}]
    module.assert_called_once_with(None, "acme.shaper", "chaos_impair", {**CHANGE, "rules": rules}, True)


def test_only_the_layer_of_the_change_is_put_back(module):
    old = {"interface": "eth0", "layer": "wan", "delay": "1ms"}

    OTHER.revert(CHANGE, [old, {"interface": "eth1", "layer": "mine", "loss": "1%"}])

    assert module.call_args.args[3] == {**CHANGE, "rules": [old, {"interface": "eth1", "delay": 0}]}


def test_an_impairer_that_cannot_be_read_checked_or_taken_back_fails(module):
    module.return_value = {"changed": True}

    assert "report the status" in OTHER.survey({})["msg"]
    assert "return `before`" in OTHER.rehearse(CHANGE, SURVEYED)["msg"]
    assert "hold the rules" in OTHER.verify(CHANGE, SURVEYED, "1m")["msg"]
