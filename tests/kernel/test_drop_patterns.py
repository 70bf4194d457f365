"""What packets get from `nth`, `quota`, `window` and `flow`."""

import contextlib
import itertools
import os
import socket
import time
from dataclasses import replace
from unittest import mock

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._host import clock
from tests.support import frames, gates, processes, sampling, traffic
from tests.support.frames import Packet
from tests.support.network import CLIENT_IPV4, CLIENT_IPV6, SERVER_IPV4, SERVER_IPV6

pytestmark = pytest.mark.own

MS = 10**6
QUIET_S = 0.05
UDP_SEGMENT = 103


def lost(link, count, **options):
    return traffic.probe(link, count, quiet_s=QUIET_S, **options).lost


def dropped_so_far():
    return sum(rule["dropped"] for rule in api.read_stats("eth0")["eth0"])


@pytest.mark.parametrize("nth", [1, 2, 7])
def test_exactly_every_nth_packet_is_dropped_and_counted(link, nth):
    api.impair(interface="eth0", drop={"nth": nth})

    assert lost(link, 70) == list(range(nth - 1, 70, nth))
    (stats,) = api.read_stats("eth0")["eth0"]
    assert (stats["dropped"], stats["tx_packets"]) == (70 // nth, 70 - 70 // nth)


@pytest.mark.modern
def test_every_nth_is_exact_from_two_processors_at_once(link):
    each, nth = 3000, 3
    api.impair(interface="eth0", drop={"nth": nth})
    processors = sorted(os.sched_getaffinity(0))
    together = processes.forking.Barrier(2)

    with traffic.Flow(link, port=1) as one, traffic.Flow(link, port=2) as other:

        def send(flow, processor):
            os.sched_setaffinity(0, {processor})
            for _lap in range(10):
                together.wait(processes.TIMEOUT_S)
                flow.send(each // 10)

        assert processes.exit_codes(lambda: send(one, processors[0]), lambda: send(other, processors[-1])) == [0, 0]
        arrivals = [flow.report().arrivals for flow in (one, other)]

    assert sum(map(len, arrivals)) == 2 * each - 2 * each // nth
    assert dropped_so_far() == 2 * each // nth
    assert lost(link, 6) == [2, 5]


@pytest.mark.parametrize(("quota", "passed"), [(999, 10), (1000, 10), (1001, 11)])
def test_packets_pass_until_the_quota_is_spent(link, quota, passed):
    api.impair(interface="eth0", drop={"quota": {"bytes": quota}})

    assert lost(link, 20, frame_bytes=100) == list(range(passed, 20))


@pytest.mark.parametrize("seed", [{}, {"seed": 0}], ids=str)
def test_past_the_quota_a_percentage_is_dropped(link, seed):
    api.impair(interface="eth0", drop={"quota": {"bytes": "10kB", "percent": 30}}, **seed)

    missing = lost(link, 3100)

    assert missing[0] >= 100
    assert len(missing) / 30 == sampling.about_percent(30, 3000)


@pytest.mark.old
@pytest.mark.parametrize(
    "drop", [{"quota": {"bytes": 1, "percent": 50}}, {"window": {"outage": "1h", "percent": 50}}], ids=str
)
def test_a_seed_repeats_the_same_drops(link, drop):
    def pattern(**seed):
        api.clear()
        assert api.impair(interface="eth0", drop=drop, **seed)["divergences"] == []
        return lost(link, 100)

    assert pattern(seed=1) == pattern(seed=1) != pattern(seed=2)
    assert pattern() != pattern()


def test_a_bundle_is_one_packet_with_the_bytes_of_all_its_frames(link):
    api.impair(interface="eth0", drop={"nth": 2, "quota": {"bytes": 2 * 10 * 142}})

    with link.client.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        sender.setsockopt(socket.SOL_UDP, UDP_SEGMENT, 100)
        for _bundle in range(6):
            sender.sendto(bytes(1000), (SERVER_IPV4, 9))

    (stats,) = api.read_stats("eth0")["eth0"]
    assert (stats["tx_packets"], stats["dropped"]) == (20, 4)


def test_a_local_sender_is_not_told(link):
    api.impair(interface="eth0", drop={"nth": 2})

    # A packet socket gets ENOBUFS for any drop that the kernel admits to.
    assert len(frames.dropped(link, [Packet(CLIENT_IPV4, SERVER_IPV4)] * 10, quiet_s=QUIET_S)) == 5


def timeline(link, seconds):
    """(earliest, latest, lost) for probes 0.5 ms apart, in milliseconds since the window was set."""
    origin_ns = gates.window_origin_ns(link.client)
    readings = ((time.time_ns(), clock.now_ns(), time.time_ns()) for _attempt in range(20))
    wall_ns, boot_ns, _after = min(readings, key=lambda reading: reading[2] - reading[0])
    report = traffic.probe(link, int(2000 * seconds), per_second=2000, quiet_s=QUIET_S)
    times = [(sent_ns - wall_ns + boot_ns - origin_ns) / MS for sent_ns in report.sent_at_ns]
    missing = set(report.lost)
    return [(*pair, number in missing) for number, pair in enumerate(itertools.pairwise(times))]


def assert_follows(probes, is_out):
    """A probe that the machine held up across an edge says nothing. Every other one must be right to 1 ms."""
    sure = [(start, gone) for start, end, gone in probes if end - start < 2 and is_out(start - 1) == is_out(end + 1)]
    assert [(start, gone) for start, gone in sure if gone != is_out(start)] == []
    assert {gone for _start, gone in sure} == {True, False}


def test_one_outage_starts_and_ends_on_time(link):
    before_ns = clock.now_ns()
    api.impair(interface="eth0", drop={"window": {"start": "800ms", "outage": "300ms"}})
    after_ns = clock.now_ns()

    assert_follows(timeline(link, 1.2), lambda at: 800 <= at < 1100)
    assert before_ns < gates.window_origin_ns(link.client) < after_ns


@contextlib.contextmanager
def hours_ago(hours):
    real = clock.now_ns
    with mock.patch.object(clock, "now_ns", side_effect=lambda: real() - hours * 3_600_000 * MS):
        yield


@pytest.mark.parametrize("silence_h", [0, pytest.param(7, marks=pytest.mark.old)])
def test_a_recurring_outage_keeps_its_phase(link, silence_h):
    with hours_ago(silence_h):
        api.impair(interface="eth0", drop={"window": {"start": "10ms", "outage": "30ms", "period": "97ms"}})

    assert_follows(timeline(link, 0.6), lambda at: at >= 10 and (at - 10) % 97 < 30)


def test_jitter_varies_outages_within_their_bounds_after_hours_of_silence(link):
    with hours_ago(7):
        api.impair(interface="eth0", drop={"window": {"outage": "12ms", "period": "40ms", "jitter": "8ms"}})

    runs = [list(run) for _gone, run in itertools.groupby(timeline(link, 2), lambda probe: probe[2])]
    steady = [
        run[-1][1] - run[0][0]
        for earlier, run, later in zip(runs, runs[1:], runs[2:], strict=False)
        if run[0][2]
        and all(end - start < 2 for start, end, _gone in (earlier[-1], run[0], run[-1], later[0]))
        and all(end - start < 5 for start, end, _gone in run)
    ]
    # Of the 50 outages, those at whose edges the sender was not held up.
    assert all(0 < length < 24 for length in steady)
    assert max(steady) - min(steady) > 4


def test_all_windows_of_a_task_keep_in_step(host):
    api.impair(interface=["eth0", "eth1"], drop={"window": {"outage": "1s", "period": "5s", "jitter": "1s"}})

    assert gates.window_origin_ns(host, "eth0") == gates.window_origin_ns(host, "eth1")


ENDS = [(CLIENT_IPV4, SERVER_IPV4), (CLIENT_IPV6, SERVER_IPV6)]


def dropped(link, packets, **options):
    return set(frames.dropped(link, packets, quiet_s=QUIET_S, **options))


@pytest.mark.parametrize("ends", ENDS, ids=["ipv4", "ipv6"])
def test_a_flow_is_dropped_whole_whatever_its_packets_look_like_and_in_both_directions(link, ends):
    api.impair(interface="eth0", drop={"flow": {"one_in": 4}})
    flows = [Packet(*ends, src_port=port) for port in range(1000, 1400)]

    chosen = dropped(link, flows)

    assert len(chosen) / 4 == sampling.about_percent(25, 400)
    shapes = frames.IPV6_SHAPES if ":" in ends[0] else frames.IPV4_SHAPES
    looks = [{"shape": shape} for shape in shapes if shape != "later-fragment"]
    looks += [{"tags": ((frames.DOT1AD, 5), (frames.DOT1Q, 6))}, {"src": ends[1], "dst": ends[0]}]
    for look in looks:

        def variant(flow, look=look):
            ports = {"src_port": flow.dst_port, "dst_port": flow.src_port} if "src" in look else {}
            return replace(flow, **look, **ports)

        assert dropped(link, list(map(variant, flows[:60]))) == set(map(variant, chosen & {*flows[:60]})), look


VARIED = {
    "src": [{"src": f"10.1.0.{host}"} for host in range(40)],
    "dst": [{"src": "fd00::1", "dst": f"fd00:{host % 2}::{host // 2}"} for host in range(40)],
    "src_port": [{"src_port": port} for port in range(40)],
    "dst_port": [{"dst_port": port} for port in range(40)],
}


@pytest.mark.parametrize("field", VARIED)
def test_only_the_named_fields_make_a_flow(link, field):
    api.impair(interface="eth0", drop={"flow": {"fields": field, "one_in": 2}})
    groups = {name: [replace(Packet(*ENDS[0]), **change) for change in VARIED[name]] for name in VARIED}

    gone = dropped(link, [packet for group in groups.values() for packet in group])

    assert [name for name, group in groups.items() if len({packet in gone for packet in group}) == 2] == [field]


def test_a_seed_chooses_other_flows_and_the_protocol_is_a_field(link):
    packets = [Packet(*ENDS[0], proto) for proto in ("tcp", "udp", "sctp", "gre", "icmp")]
    choices = set()
    for seed in range(4):
        api.impair(interface="eth0", drop={"flow": {"fields": "proto", "one_in": 2}}, seed=seed)
        choices.add(frozenset(dropped(link, packets)))

    assert len(choices) > 1
    assert any(0 < len(choice) < len(packets) for choice in choices)


@pytest.mark.old
def test_what_belongs_to_no_flow_passes(link):
    api.impair(interface="eth0", drop={"flow": {"one_in": 1}})
    in_flows = [Packet(*ends, proto, src_port=128 << 8) for ends in ENDS for proto in ("tcp", "icmp", "gre")]
    solicitation = Packet(*ENDS[1], "icmp", src_port=135 << 8)
    others = [Packet(*ENDS[0], is_ip=False), solicitation, *(Packet(*ends, shape="later-fragment") for ends in ENDS)]

    assert dropped(link, in_flows + others) == set(in_flows)


def test_the_bytes_after_an_icmp_header_are_no_ports(link):
    api.impair(interface="eth0", drop={"flow": {"one_in": 2}})

    assert len(dropped(link, [Packet(*ENDS[0], "icmp", dst_port=checksum) for checksum in range(40)])) in (0, 40)


def test_flows_are_the_same_on_a_link_without_ethernet(network, enter):
    flows = [Packet(*ends, src_port=port) for ends in ENDS for port in range(30)]
    chosen = []
    for link, ethernet in ((network.direct(), True), (network.tun(), False)):
        enter(link.client)
        api.impair(interface="eth0", drop={"flow": {"one_in": 2}})
        chosen.append(frames.dropped(link, flows, ethernet))

    assert chosen[0] == chosen[1]
    assert 0 < len(chosen[0]) < len(flows)
