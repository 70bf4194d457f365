"""The chaos command, against a real chaosd."""

import json
import re
import shlex
import subprocess

from tests.lab.processes import output_of
from tests.support import traffic, witness
from tests.support.processes import wait_until


def test_impair_show_and_clear(daemon, link):
    start = witness.snapshot(link.bridge)
    assert daemon.chaos("impair", "port1", "--rate", "1mbit", "--check").stdout.endswith("Nothing changed.\n")
    assert witness.snapshot(link.bridge) == start

    done = daemon.chaos("impair", "--rate", "10 Mbit/s", "--match", "proto=udp,port=53,5201", "--expire=1h", "PORT2")

    assert done.stdout == "port2 egress match proto udp port 53,5201: rate 10mbit (expires in 1:00:00)\n"
    assert witness.options(link.bridge, "eth2", "tbf")["rate"] == 1_250_000
    assert daemon.chaos("show").stdout.splitlines()[:2] == ["port1 (eth1): clean", "port2 (eth2): impaired"]
    assert list(json.loads(daemon.chaos("show", "port2", "--json").stdout)) == ["port2"]
    assert re.search(r"^kinds +.*tbf", daemon.chaos("capabilities").stdout, re.MULTILINE)
    assert daemon.chaos("clear").returncode == 0
    assert witness.snapshot(link.bridge) == start


def test_drop_takes_keys_and_a_pcap_expression(daemon, link):
    daemon.chaos("impair", "port2", "--drop", "nth=2", "--drop", "filter=udp port 53 and len == 100")

    assert len(traffic.probe(link, 10, quiet_s=0.2).lost) == 5
    assert len(traffic.probe(link, 10, quiet_s=0.2, port=53).lost) == 10


def test_exit_status_and_messages(daemon, link):
    def failure(*words):
        done = daemon.chaos(*words)
        assert not done.stdout
        return done.returncode, done.stderr.splitlines()[-1]

    assert failure("impair", "port1", "--loss", "120%")[1].startswith("chaos: loss: '120%'")
    assert failure("impair", "eth1", "--loss", "1%")[0] == 2
    assert failure("impair", "--loss", "1%")[0] == 2
    assert json.loads(daemon.chaos("--json", "impair", "port1", "--rate", "5").stdout)["error"]["field"] == "rate"
    assert "(kernel-rounded)" in daemon.chaos("impair", "port1", "--rate", "1001bit").stderr

    link.bridge.ip("link property del dev eth2 altname chaos-port2")
    assert failure("show")[0] == 3
    daemon.kill()
    status, message = failure("monitor")
    assert (status, "systemctl status chaosd" in message) == (4, True)


def test_monitor_prints_lines_into_a_pipe_and_outlasts_resets_and_the_daemon(daemon, link):
    daemon.chaos("impair", "port2", "--drop", "nth=2")
    command = daemon.chaos_command("monitor", "port2", "--interval", "200ms", "--json")

    with (
        traffic.Flow(link) as flow,
        flow.streaming(per_second=500),
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as monitor,
    ):
        samples = map(json.loads, monitor.stdout)
        assert next(sample for sample in samples if sample["drops_per_second"])["packets_per_second"] > 0
        daemon.chaos("clear")
        daemon.kill()
        assert "does not answer" in monitor.stderr.readline()
        daemon.start()
        assert next(sample for sample in samples if sample["drops_per_second"] <= 0)["drops_per_second"] == 0
        monitor.stdout.close()
        assert monitor.wait(30) == 0

    lines = daemon.chaos("monitor", "--interval", "100ms", "--count", "2").stdout.splitlines()
    assert [line.split()[1:3] for line in lines] == [["port1", "throughput"], ["port2", "throughput"]] * 2


def test_monitor_draws_in_a_terminal(daemon, link):
    def tmux(*words):
        return output_of(["tmux", "-u", "-f", "/dev/null", "-S", daemon.socket.with_name("tmux"), *words])

    daemon.chaos("impair", "port2", "--rate", "200kbit", "--layer", "[red]mine")
    monitor = shlex.join(daemon.chaos_command("monitor", "--interval", "100ms"))
    tmux("new-session", "-d", "-x", "80", "-y", "24", f"trap : INT; TERM=xterm {monitor}; echo status $?; sleep 60")
    try:
        with traffic.Flow(link) as flow, flow.streaming(per_second=500):
            wait_until(lambda: re.search("drops .*█", tmux("capture-pane", "-p")))
            screen = tmux("capture-pane", "-p")
        tmux("send-keys", "C-c")
        wait_until(lambda: "status 0" in tmux("capture-pane", "-p"))
    finally:
        tmux("kill-server")

    assert "port1 (eth1) → port2 (eth2)" in screen
    assert "port2 egress layer [red]mine: rate 200kbit" in screen
    assert re.search("throughput .*kbit/s .*█", screen)
