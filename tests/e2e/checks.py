"""Observations that several end-to-end tests make."""

from tests.support import witness

PING = {"ansible.builtin.ping": {}}


def rate_mbit(host, interface):
    """The rate of the interface's one token bucket, as tc sees it."""
    return witness.options(host, interface, "tbf")["rate"] * 8 / 1e6


def interfaces(result):
    return result["ansible_facts"]["chaos"]["interfaces"]


def assert_refused(outcome, interface):
    """The task was refused for the management path's sake, and said how to consent."""
    assert outcome.failed
    assert not outcome.result["changed"]
    assert interface in outcome.result["msg"]
    assert "management: spare" in outcome.result["msg"]


def python_processes(host):
    """The ids of the Python processes on a host. Between tasks, these can only be timers."""
    rows = (line.split() for line in host.run("ps", "-eo", "pid=,exe=").splitlines())
    return [int(row[0]) for row in rows if "python" in row[-1]]
