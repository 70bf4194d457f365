"""Named links, measured with packets."""

import statistics

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._model import profiles, units
from tests.support import results, traffic
from tests.support.network import CLIENT_IPV4
from tests.support.traffic import FULL_FRAME_BYTES


def summaries(interface="eth0"):
    return {state["direction"]: state["summary"] for state in results.held(interface)}


def in_bundles(way, count, flow, quiet_s=2.0):
    with traffic.Flow(way, frame_bytes=FULL_FRAME_BYTES, **flow) as sender:
        sender.send_bundled(count)
        return sender.report(quiet_s)


def both_ways(link, measure):
    """The upload's result, then the download's."""
    return [measure(link, {}), measure(link.reversed(), {"address": CLIENT_IPV4})]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in ("3g", "3g-slow") else pytest.mark.slow)
        for name, link in profiles.BUILT_IN.items()
        if "jitter" not in link
    ],
)
def test_the_idle_round_trip_and_both_rates_are_within_ten_percent(link, name):
    figures = profiles.BUILT_IN[name]
    rates = [units.rate(figures[side]) for side in ("up", "down")]
    api.impair(interface="eth0", profile=name)
    # The bucket's first frames leave at once. The rest fit the queue, however fast they are sent.
    queues = [state["impairment"]["queue"]["size"] for state in results.held()]

    def measure(way, flow):
        count = min(queues[bool(flow)], 400)
        idle = traffic.least_delay_ms(way, **flow)
        report = in_bundles(way, count, flow)
        steady = traffic.Report(report.sent_at_ns, report.arrivals[2:], FULL_FRAME_BYTES)
        return idle, steady.bits_per_second(min((count - 2) // 3, 30))

    (up_ms, up_rate), (down_ms, down_rate) = both_ways(link, measure)

    assert up_ms + down_ms == pytest.approx(float(figures["rtt"].removesuffix("ms")), rel=0.1)
    assert [up_rate, down_rate] == pytest.approx(rates, rel=0.1)


@pytest.mark.slow
def test_poor_wifi_has_its_round_trip_rates_and_bursts_of_loss(link):
    """3 ms is 4.4 deviations for 150 idle probes each way, and 3% is 5 for the loss of 4,000."""
    api.impair(interface="eth0", profile="wifi-poor")
    idle = both_ways(link, lambda way, flow: traffic.probe(way, 150, per_second=50, quiet_s=0.2, **flow))
    busy = both_ways(link, lambda way, flow: in_bundles(way, 200, flow, quiet_s=0.2))
    many = traffic.probe(link, 4000, per_second=8000, quiet_s=0.3)

    assert sum(statistics.mean(report.delays_ms) for report in idle) == pytest.approx(30, rel=0.1)
    assert [report.bits_per_second(20) for report in busy] == pytest.approx([50e6, 50e6], rel=0.1)
    assert many.loss_percent == pytest.approx(5, abs=3)


def test_uplink_turns_the_profile_round(host):
    api.impair(interface="eth0", profile="3g", uplink="ingress")

    assert summaries() == {"egress": "delay 150ms rate 1.6mbit", "ingress": "delay 150ms rate 768kbit"}


def test_options_override_a_profile_and_a_direction_takes_one_half(host):
    api.impair(interface="eth0", profile="3g", direction="ingress", loss=1, delay=0)

    assert summaries() == {"ingress": "loss 1% rate 1.6mbit"}


def test_a_merged_profile_leaves_nothing_of_the_one_before(host):
    api.impair(interface="eth0", profile="wifi-poor", corrupt=1)

    api.impair(interface="eth0", profile="cable", state="merged")

    assert summaries()["egress"] == "delay 14ms corrupt 1% rate 1mbit"
    assert not api.impair(interface="eth0", profile="cable", state="merged")["changed"]


@pytest.fixture
def appliance(bridged):
    for name, port in (("eth1", "port1"), ("eth2", "port2")):
        bridged.bridge.ip(f"link property add dev {name} altname {port} altname chaos-{port}")
    return bridged


@pytest.mark.parametrize("port", ["port1", "eth1", "port2"])
def test_either_port_of_an_appliance_gives_the_client_the_same_link(appliance, port):
    api.impair(interface=port, profile="cable")

    upload = traffic.probe(appliance, 5, frame_bytes=FULL_FRAME_BYTES)

    assert upload.delays_ms[-1] > 14 + 2 * 12
    towards_server = "egress" if port == "port2" else "ingress"
    assert summaries("eth2" if port == "port2" else "eth1")[towards_server] == "delay 14ms rate 1mbit"


def test_a_profile_on_both_ports_is_refused(appliance):
    with pytest.raises(api.InputError, match="meet it twice"):
        api.impair(interface="eth*", profile="3g")
    with pytest.raises(api.InputError, match="meet it twice"):
        api.scenario(interface=["port1", "port2"], steps=[{"at": "1s", "profile": "3g"}])
    api.impair(interface="port1", profile="3g")
    with pytest.raises(api.InputError, match="meet it twice"):
        api.impair(interface="port2", profile="lte")

    assert results.status("eth2") == "clean"
    assert api.impair(interface="port2", loss=1)["changed"]
