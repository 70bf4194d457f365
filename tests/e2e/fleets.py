"""What the tests of fleets share. A run of ansible-playbook is slow to start, so a test puts many jobs in one play."""

from tests.support import witness


def job(role, **variables):
    """A role, with variables that are named without `chaos_`."""
    return {
        "ansible.builtin.import_role": {"name": f"chaos.network.chaos_{role}", "rolespec_validate": False},
        "vars": {f"chaos_{name}": value for name, value in variables.items()},
    }


def surviving(task):
    return {"block": [task], "rescue": [{"ansible.builtin.meta": "noop"}]}


def reports(run):
    """The result of each job, whether it got as far as its report or not."""
    ends = (o for o in run.outcomes if o.name == "Report" or (o.failed and o.name == "Read the request"))
    return [outcome.result for outcome in ends]


def rates(fleet, interface="eth1"):
    """The Mbit/s of every token bucket that tc sees on each host's interface."""
    return {
        name: sorted(q["options"]["rate"] * 8 / 1e6 for q in witness.qdiscs(host, interface) if q["kind"] == "tbf")
        for name, host in fleet.hosts.items()
    }
