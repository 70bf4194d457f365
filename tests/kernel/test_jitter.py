"""The spread of jitter under each distribution, and the order of packets."""

import statistics

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._store import table_files
from tests.support import results, sampling, traffic, witness

TABLE_SCALE = 8192


def pareto(share):
    return ((1 - share) ** (-1 / 3) - 1.5) * 4 / 3


normal = statistics.NormalDist().inv_cdf

# Each distribution's quantile function, in multiples of the jitter.
QUANTILES = {
    "uniform": lambda share: 2 * share - 1,
    "normal": normal,
    "pareto": pareto,
    "paretonormal": lambda share: (normal(share) + 3 * pareto(share)) / 4,
}
WIDE_JITTER = {"interface": "eth0", "delay": "400ms", "jitter": "100ms", "keep_order": False}


def assert_spread(report, quantile, delay_ms, jitter_ms, percentiles, lateness_ms):
    """Each percentile lies where sampling error, and timers up to `lateness_ms` late, allow."""
    assert report.lost == []
    observed_ms = statistics.quantiles(report.delays_ms, n=100)
    for percentile in percentiles:
        share = percentile / 100
        margin = sampling.margin(share, report.sent)
        least_ms, most_ms = (delay_ms + jitter_ms * quantile(bound) for bound in (share - margin, share + margin))
        assert least_ms <= observed_ms[percentile - 1] <= most_ms + lateness_ms, f"percentile {percentile}"


def assert_wide_spread(link, quantile):
    """3,000 probes through WIDE_JITTER tell each built-in distribution from every other."""
    report = traffic.probe(link, 3000, per_second=4000)
    assert_spread(report, quantile, 400, 100, percentiles=(5, 10, 25, 40, 75, 90), lateness_ms=8)


@pytest.fixture
def write_table(tmp_path, monkeypatch):
    monkeypatch.setattr(table_files, "DIRECTORY", str(tmp_path))

    def write(name, values):
        rows = (" ".join(map(str, values[start : start + 8])) for start in range(0, len(values), 8))
        (tmp_path / f"{name}.table").write_text("# A table for a test\n" + "\n".join(rows) + "\n")

    return write


@pytest.mark.parametrize("distribution", QUANTILES)
def test_jitter_has_the_spread_of_its_distribution(link, distribution):
    api.impair(**WIDE_JITTER, distribution=distribution)

    assert_wide_spread(link, QUANTILES[distribution])
    assert results.impairment()["latency"]["distribution"] == distribution


@pytest.mark.parametrize("distribution", ["uniform", "normal"])
def test_ordered_jitter_keeps_its_spread_on_sparse_probes(link, distribution):
    api.impair(interface="eth0", delay="50ms", jitter="8ms", distribution=distribution)

    report = traffic.probe(link, 150, per_second=40)

    assert_spread(report, QUANTILES[distribution], 50, 8, percentiles=(20, 50, 80), lateness_ms=3)


def test_an_operators_table_shapes_the_jitter(link, write_table):
    write_table("two-paths", [-TABLE_SCALE] * 60 + [2 * TABLE_SCALE] * 40)

    result = api.impair(**WIDE_JITTER, distribution="two-paths")

    assert result["divergences"] == []
    assert results.impairment()["latency"]["distribution"] == "two-paths"
    assert_wide_spread(link, lambda share: -1 if share < 0.6 else 2)


def test_an_edited_table_is_a_change(link, write_table):
    write_table("shift", [-TABLE_SCALE] * 8)
    api.impair(**WIDE_JITTER, distribution="shift")
    assert not api.impair(**WIDE_JITTER, distribution="shift")["changed"]
    write_table("shift", [-2 * TABLE_SCALE] * 8)

    assert api.impair(**WIDE_JITTER, distribution="shift")["changed"]
    assert traffic.least_delay_ms(link) == pytest.approx(200, abs=10)


def test_a_table_too_long_for_the_kernel_is_thinned_and_reported(link, write_table):
    write_table("long", [round(TABLE_SCALE * (entry / 20_000 - 1)) for entry in range(40_000)])

    result = api.impair(**WIDE_JITTER, distribution="long")

    assert results.reasons(result) == [("distribution", "kernel-rejected")]
    assert_wide_spread(link, QUANTILES["uniform"])
    assert not api.impair(**WIDE_JITTER, distribution="long")["changed"]


@pytest.mark.usefixtures("write_table")
def test_a_missing_table_is_refused_by_name(host):
    with witness.untouched(host), pytest.raises(api.ChaosError, match="absent"):
        api.impair(**WIDE_JITTER, distribution="absent")


@pytest.mark.parametrize("fate", ["edited", "removed"])
def test_a_rule_keeps_its_table_when_another_joins_it_and_when_it_is_rebuilt(link, write_table, tmp_path, fate):
    write_table("mine", [-2 * TABLE_SCALE] * 8)
    api.impair(**WIDE_JITTER, distribution="mine")
    write_table("mine", [2 * TABLE_SCALE] * 8)
    if fate == "removed":
        (tmp_path / "mine.table").unlink()
    (netem,) = witness.stack(link.client, "eth0")
    link.client.tc(f"qdisc replace dev eth0 parent {netem['parent']} handle 9: netem delay 1ms")

    api.impair(interface="eth0", match={"port": 80}, delay="1ms")

    assert traffic.least_delay_ms(link) == pytest.approx(200, abs=10)


@pytest.mark.parametrize("between", [None, {"delay": "10ms"}], ids=["at once", "after a constant delay"])
def test_a_table_does_not_outlive_its_rule(link, between):
    api.impair(**WIDE_JITTER, distribution="pareto")
    if between:
        api.impair(interface="eth0", **between)

    api.impair(**WIDE_JITTER)

    assert_wide_spread(link, QUANTILES["uniform"])


@pytest.mark.parametrize("extra", [{}, {"rate": "1gbit"}, {"match": {"port": 5201}}], ids=str)
def test_jitter_keeps_packets_in_order(link, extra):
    api.impair(interface="eth0", delay="50ms", jitter="1ms", **extra)

    assert traffic.probe(link, 4000, per_second=5000).numbers == list(range(4000))


def test_jitter_reorders_when_order_is_not_kept(link):
    api.impair(interface="eth0", delay="50ms", jitter="20ms", keep_order=False)

    report = traffic.probe(link, 1000, per_second=5000)

    assert report.lost == []
    assert len(report.overtaken) > 300


def test_jitter_larger_than_the_delay_reports_that_the_mean_rises(host):
    result = api.impair(interface="eth0", delay="1ms", jitter="5ms")

    assert results.reasons(result) == [("delay", "kernel-rounded")]
    (divergence,) = result["divergences"]
    # Draws are uniform on -4..6 ms and the negative ones count as 0, so the mean is 0.6 * 3 ms.
    assert (divergence["requested"], divergence["applied"]) == ("1ms", "1.8ms")


def test_delay_correlation_is_reported_as_unsupported(host):
    task = {"interface": "eth0", "delay": "20ms", "jitter": "5ms", "delay_correlation": "50%"}

    result = api.impair(**task)

    assert results.reasons(result) == [("delay_correlation", "unsupported-by-backend")]
    assert witness.options(host, "eth0", "netem")["delay"]["correlation"] == 0
    assert not api.impair(**task)["changed"]
