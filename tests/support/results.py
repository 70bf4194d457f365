"""Short ways into the collection's results."""

from ansible_collections.chaos.network.plugins.module_utils import api

_LASTING_KEYS = ("direction", "layer", "match", "exclude", "priority", "impairment")


def held(interface="eth0", **options):
    """The applied states that a fresh read finds on an interface."""
    return api.read(interface, **options)[interface]["applied"]


def impairment(interface="eth0", **options):
    """The impairment of an interface's only rule."""
    (state,) = held(interface, **options)
    return state["impairment"]


def status(interface="eth0", **options):
    return api.read(interface, **options)[interface]["status"]


def lasting(states):
    """Applied states without their interface and clocks."""
    return [{key: state.get(key) for key in _LASTING_KEYS} for state in states]


def reasons(result):
    return [(divergence["field"], divergence["reason"]) for divergence in result["divergences"]]
