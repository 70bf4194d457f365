"""Starting, stopping and killing chaosd."""

import json
import os

from ansible_collections.chaos.network.plugins.plugin_utils.service_files import service_files
from tests.support import processes, witness
from tests.support.appliance import Daemon


def declare(daemon, rules, profiles=None):
    (content,) = service_files(rules, {}, profiles or {}).values()
    daemon.configuration.write_bytes(content)


def restarted(daemon):
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0
    return summaries(daemon.start())


def summaries(daemon):
    return {port: [rule["summary"] for rule in state["applied"]] for port, state in ports(daemon).items()}


def ports(daemon):
    return daemon.call("GET", "/v1/ports").json


def test_kill_9_loses_no_rule_and_no_deadline(daemon, link):
    rules = [{"interface": "port1", "expire": 2}, {"interface": "port2"}]
    daemon.call("POST", "/v1/impair", {"rules": rules, "rate": "1mbit"})

    daemon.kill()

    assert witness.kinds(link.bridge, "eth1")[0] == "tbf"
    processes.wait_until(lambda: witness.kinds(link.bridge, "eth1") == ["noqueue"])
    assert summaries(daemon.start()) == {"port1": [], "port2": ["rate 1mbit"]}


def test_a_new_daemon_keeps_the_deadline_of_a_runner_that_was_killed_too(daemon, link):
    daemon.call("POST", "/v1/impair", {"interface": "port1", "rate": "1mbit", "expire": 2})
    daemon.kill()
    processes.kill_runners(link.bridge)
    assert witness.kinds(link.bridge, "eth1")[0] == "tbf"

    daemon.start()

    processes.wait_until(lambda: witness.kinds(link.bridge, "eth1") == ["noqueue"])


def test_declared_rules_apply_once_and_again_when_they_change(stopped):
    scoped = {"interface": "Port2", "match": {"port": 80}, "direction": "both", "rate": "2mbit"}
    declare(stopped, [{"interface": "port1", "rate": "1mbit"}, scoped])
    assert summaries(stopped.start()) == {"port1": ["rate 1mbit"], "port2": ["rate 2mbit"] * 2}

    stopped.call("POST", "/v1/impair", {"interface": ["port1", "port2"], "rate": "3mbit"})
    assert restarted(stopped) == {"port1": ["rate 3mbit"], "port2": ["rate 2mbit", "rate 3mbit", "rate 2mbit"]}

    declare(stopped, [{"interface": "port1", "rate": "4mbit"}])
    assert restarted(stopped) == {"port1": ["rate 4mbit"], "port2": ["rate 3mbit"]}

    declare(stopped, [])
    assert restarted(stopped) == {"port1": [], "port2": ["rate 3mbit"]}


def test_port1_faces_the_client_of_an_operators_profile(stopped, link):
    declare(stopped, [], {"office": {"down": "8mbit", "up": "2mbit"}})
    stopped.start()

    applied = stopped.call("PUT", "/v1/ports/port1", {"profile": "office"}).json["applied"]

    rates = {state["direction"]: state["impairment"]["rate"]["bits_per_second"] for state in applied}
    assert rates == {"egress": 8_000_000, "ingress": 2_000_000}
    assert stopped.chaos("impair", "port1", "--profile", "office").stdout.endswith("Nothing changed.\n")
    with witness.untouched(link.bridge):
        assert stopped.chaos("impair", "port1", "port2", "--profile", "office").returncode == 2


def refusal(daemon):
    assert daemon.start().process.wait(30) == os.EX_CONFIG
    return daemon.log.read_text().splitlines()[-1]


def test_it_refuses_to_start_on_what_cannot_work(stopped, link):
    declare(stopped, [{"interface": "port1", "jitter": "1ms", "distribution": "nowhere"}])
    assert "chaos_service_rules" in refusal(stopped)

    stopped.configuration.write_text(json.dumps({"format": 2}))
    assert "later release" in refusal(stopped)

    stopped.configuration.unlink()
    link.bridge.ip("link property del dev eth2 altname chaos-port2")
    assert "port2 is not bound" in refusal(stopped)


def test_a_second_daemon_leaves_the_first_its_socket(daemon, link):
    with Daemon(link.bridge, daemon.socket.parent, daemon.programs) as second:
        assert "Another chaosd" in refusal(second)

    assert list(ports(daemon)) == ["port1", "port2"]
