"""Variables, inventories and hosts' answers for the fleet's jobs, which do no I/O."""

from ansible_collections.chaos.network.plugins.plugin_utils.fleet.job import InventoryContext, Surveys
from ansible_collections.chaos.network.plugins.plugin_utils.fleet.variables import structured


def context(groups, playing=None, typed=(), **variables):
    """A pattern is groups and hosts with commas between."""
    hosts = list({host: None for members in groups.values() for host in members})
    groups = {"all": hosts, **groups}

    def matching(pattern):
        return [host for name in pattern.split(",") for host in groups.get(name, [name] if name in hosts else [])]

    def variable(name):
        return structured(f"chaos_{name}", variables.get(name))

    def tables(name):
        return [variable(name)] if name in variables else []

    return InventoryContext(variable, tables, groups, matching, hosts if playing is None else playing, typed)


def answer(management=(), applied=None, foreign=(), layers=(), more=None, **addresses):
    """Each other keyword is an interface, with its addresses between spaces."""
    interfaces = {
        name: {
            "status": "foreign" if name in foreign else "impaired" if name in (applied or ()) else "clean",
            "management": name in management,
            "applied": (applied or {}).get(name, []),
            "divergences": [],
        }
        for name in addresses
    }
    return {
        "addresses": {name: listed.split() for name, listed in addresses.items()},
        "names": {name: name for name in addresses},
        "interfaces": interfaces,
        "layers": list(layers),
        "unconfirmed": [],
        **(more or {}),
    }


def surveys(errors=None, routed=(), **answers):
    return Surveys(answers, errors or {}, lambda: routed)


def rules(plan):
    return {host: host_plan["change"]["rules"] for host, host_plan in plan.host_plans.items() if "change" in host_plan}
