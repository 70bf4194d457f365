"""chaosd's answers, with `tc` and the Python interface as witnesses."""

import contextlib
import socket
import socketserver
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

from prometheus_client.parser import text_string_to_metric_families

from ansible_collections.chaos.network.appliance.daemon.backend import MOST_WRITERS
from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._host import locks
from tests.support import traffic, witness

MEGABIT = {"impairment": {"rate": {"bits_per_second": 1_000_000}}}


def test_a_rule_is_applied_read_and_cleared(daemon, link):
    start = witness.snapshot(link.bridge)
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o660

    with witness.untouched(link.bridge):
        assert daemon.call("PUT", "/v1/ports/port2?check=true", MEGABIT).json["applied"][0]["predicted"]
    outcome = daemon.call("PUT", "/v1/ports/port2", MEGABIT).json
    (state,) = outcome["applied"]

    assert outcome["changed"]
    assert "divergences" not in {**outcome, **state}
    assert witness.options(link.bridge, "eth2", "tbf")["rate"] == 125_000
    with link.bridge.entered():
        assert api.read("port2")["eth2"]["applied"][0]["impairment"] == state["impairment"]
    assert daemon.call("GET", "/v1/ports/port2").json["applied"][0]["impairment"] == state["impairment"]
    assert not daemon.call("PUT", "/v1/ports/port2", MEGABIT).json["changed"]

    cleared = daemon.call("DELETE", "/v1/ports/port2").json
    assert cleared["applied"][0]["impairment"] == {}
    assert witness.snapshot(link.bridge) == start

    daemon.call("POST", "/v1/impair", {"rules": cleared["before"], "state": "overridden"})
    assert witness.options(link.bridge, "eth2", "tbf")["rate"] == 125_000
    assert daemon.call("PUT", "/v1/ports/port2", {"impairment": {}}).json["changed"]
    assert witness.snapshot(link.bridge) == start


def test_a_divergence_and_a_foreign_root_are_reported_and_apply_takes_the_port(daemon, link):
    link.bridge.tc("qdisc add dev eth1 root handle 5: pfifo")

    assert daemon.call("DELETE", "/v1/ports/port1").json["divergences"][0]["reason"] == "foreign-state"
    assert daemon.call("GET", "/v1/ports").json["port1"]["status"] == "foreign"
    outcome = daemon.call("PUT", "/v1/ports/port1", {"impairment": {"rate": {"bits_per_second": 1001}}}).json

    assert [found["reason"] for found in outcome["divergences"]] == ["kernel-rounded"]
    assert witness.kinds(link.bridge, "eth1")[0] == "tbf"


def test_drops_reach_packets_statistics_and_metrics(daemon, link):
    layer = 'a "layer" \\ of {mine}'
    daemon.call("PUT", "/v1/ports/port2", {"impairment": {"drop": {"nth": 4}}, "layer": layer})

    assert len(traffic.probe(link, 100, quiet_s=0.2).lost) == 25

    stats = daemon.call("GET", "/v1/ports/port2/stats").json
    assert (stats["link"]["tx_packets"], stats["rules"][0]["dropped"]) == (75, 25)
    families = text_string_to_metric_families(daemon.call("GET", "/metrics").data.decode())
    samples = {(s.name, s.labels["port"]): s for family in families for s in family.samples}
    assert samples["chaos_rule_dropped_total", "port2"].value == 25
    assert samples["chaos_rule_dropped_total", "port2"].labels["layer"] == layer
    assert samples["chaos_port_rx_packets_total", "port1"].value == 100
    assert "tbf" in daemon.call("GET", "/v1/capabilities").json["kinds"]


def impairment(**sections):
    return {"impairment": sections}


BAD_RULES = [
    (b"{", 400, "body"),
    (b"\xff\xfe\xfd", 400, "body"),
    (b'{"impairment": {}, "impairment": {}}', 400, "body"),
    (b'{"impairment": {"seed": NaN}}', 400, "body"),
    (b'{"priority": ' + b"9" * 10**6 + b"}", 400, "body"),
    (b"[" * 10**5, 400, "body"),
    (b" " * (5 << 20), 413, "body"),
    ([], 422, "body"),
    ({}, 422, "impairment"),
    ({"impairment": None}, 422, "impairment"),
    ({**MEGABIT, "interface": "br0"}, 422, "interface"),
    ({**MEGABIT, "expires_in_ns": 0}, 422, "expires_in_ns"),
    ({**MEGABIT, "match": {"port": 70000}}, 422, "match.port"),
    ({**MEGABIT, "layer": "\ud800"}, 422, "layer"),
    (impairment(latncy={}), 422, "impairment.latncy"),
    (impairment(latency={"kind": "constant", "delay_ns": "5"}), 422, "impairment.latency.delay_ns"),
    (impairment(latency={"kind": "constant", "delay_ns": 10**18}), 422, "impairment.latency.delay_ns"),
    (impairment(loss={"model": "random", "percent": 101}), 422, "impairment.loss.percent"),
    (impairment(drop={"quota": {"bytes": -1}}), 422, "impairment.drop.quota.bytes"),
    (impairment(queue={"unit": "packets", "size": 5}), 422, "impairment.queue.size"),
]
BAD_OPTIONS = [
    ({"interface": "br0", "rate": "1mbit"}, "interface"),
    ({"interface": "*", "rate": "1mbit"}, "interface"),
    ({"interface": "port1", "netns": "1", "rate": "1mbit"}, "netns"),
    ({"rules": [{"interface": "br0", "rate": "1mbit"}]}, "rules[0].interface"),
    ({"interface": "port1", "rules": [{"netns": "1", "rate": "1mbit"}]}, "rules[0].netns"),
    ({"interface": "port1", "rate": "1mbit", "check_mode": True}, "check_mode"),
    ({"interface": "port1", "rate": "1mbps"}, "rate"),
    ({"interface": "port1", "rate": "1mbit", "rules": [{"match": {"port": n}} for n in range(1, 600)]}, "rules"),
]


def test_a_bad_request_gets_a_4xx_that_names_the_field_and_changes_nothing(daemon, link):
    def verdict(*request):
        answer = daemon.call(*request)
        return answer.status, answer.json["error"].get("field")

    with witness.untouched(link.bridge):
        assert [verdict("PUT", "/v1/ports/port1", case[0]) for case in BAD_RULES] == [case[1:] for case in BAD_RULES]
        assert [verdict("POST", "/v1/impair", body) for body, _ in BAD_OPTIONS] == [(422, f) for _, f in BAD_OPTIONS]
        assert verdict("POST", "/v1/clear", {"interface": "br0"}) == (422, "interface")
        assert verdict("PUT", "/v1/ports/port1?chek=true", MEGABIT) == (422, "chek")
        assert verdict("DELETE", "/v1/ports/port1", {"layer": "mine"}) == (400, "body")
        assert verdict("PUT", "/v1/ports/br0", MEGABIT) == (404, None)
        assert verdict("PATCH", "/v1/ports/port1", MEGABIT) == (405, None)


def test_clearing_everything_leaves_other_interfaces_alone(daemon, link):
    with link.bridge.entered():
        api.impair(interface=["br0", "port1", "port2"], rate="1mbit")

    daemon.call("POST", "/v1/clear", {"interface": None})

    assert [qdisc["dev"] for qdisc in witness.qdiscs(link.bridge) if qdisc["kind"] == "tbf"] == ["br0"]


def test_stuck_clients_block_no_one(daemon):
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(daemon.connect()).sendall(b"PUT /v1/ports/port1 HTTP/1.1\r\nContent-Length: 9\r\n\r\n{")

        assert daemon.call("PUT", "/v1/ports/port1", MEGABIT).status == 200


def test_a_stuck_port_blocks_neither_the_other_port_nor_readers(daemon, link):
    """More requests wait for port1 than the daemon has threads."""
    count = 4 * MOST_WRITERS
    with ThreadPoolExecutor(count) as pool:
        with contextlib.ExitStack() as held:
            with link.bridge.entered():
                locks.take(held, [api.ports()["port1"]["ifindex"]])
            calls = as_completed([pool.submit(daemon.call, "PUT", "/v1/ports/port1", MEGABIT) for _ in range(count)])

            assert {next(calls).result().status for _ in range(count - MOST_WRITERS)} == {429}
            assert daemon.call("PUT", "/v1/ports/port2", MEGABIT).status == 200
            assert daemon.call("GET", "/v1/ports").json["port1"]["status"] == "clean"

        assert [call.result().status for call in calls] == [200] * MOST_WRITERS


@contextlib.contextmanager
def on_loopback(daemon):
    """schemathesis speaks only TCP, so this relays a port in the tests' sandbox to the socket."""

    def copy(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with daemon.connect() as inner:
                threading.Thread(target=copy, args=(inner, self.request), daemon=True).start()
                copy(self.request, inner)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_document(daemon, tmp_path):
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    options = ["--checks", checks, "--phases", "examples,fuzzing", "--max-examples", "40", "--seed", "1"]
    with on_loopback(daemon) as url:
        command = ["schemathesis", "run", f"{url}/openapi.json", *options, "--suppress-health-check", "all"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=280, check=False)

    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in daemon.log.read_text()
