"""Loss, its models, its seed and ECN, measured with packets."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import results, sampling, traffic, witness

SAMPLES = 20_000


def losses(link, count=SAMPLES, **options):
    return traffic.probe(link, count, quiet_s=0.1, **options)


@pytest.mark.parametrize(("percent", "samples"), [(1, SAMPLES), pytest.param(30, 2000, marks=pytest.mark.smoke)])
def test_random_loss_is_within_sampling_error(link, percent, samples):
    api.impair(interface="eth0", loss=percent)

    assert losses(link, samples).loss_percent == sampling.about_percent(percent, samples)


def test_total_loss_lets_nothing_through(link):
    api.impair(interface="eth0", loss="100%")

    assert losses(link, 2000).arrivals == []


@pytest.mark.parametrize(("percent", "correlation"), [(1, 0.25), (10, 0.5), (75, 0.5)])
def test_correlated_loss_keeps_its_rate_and_comes_in_runs(link, percent, correlation):
    result = api.impair(interface="eth0", loss=percent, loss_correlation=100 * correlation)

    report = losses(link)

    assert result["divergences"] == []
    assert report.loss_percent == sampling.about_percent(percent, SAMPLES, correlation)
    lost = set(report.lost)
    followed_by_a_loss = 100 * sum(number + 1 in lost for number in lost) / len(lost)
    assert followed_by_a_loss == sampling.about_percent(percent + correlation * (100 - percent), len(lost))


@pytest.mark.parametrize(
    ("gemodel", "mean_percent", "correlation"),
    [
        ({"p": 5}, 5, 0),
        ({"p": 2, "r": 18}, 10, 0.8),
        ({"p": 10, "r": 30, "bad_loss": 70, "good_loss": 5}, (10 * 70 + 30 * 5) / 40, 0.6),
    ],
    ids=["defaults", "two parameters", "four parameters"],
)
def test_gilbert_elliott_loses_its_formulas_mean(link, gemodel, mean_percent, correlation):
    api.impair(interface="eth0", gemodel=gemodel)

    assert losses(link).loss_percent == sampling.about_percent(mean_percent, SAMPLES, correlation)


def four_state_mean(p13, p31, p32=0, p23=100, p14=0):
    """The share of states 3 and 4 in the long run, with state 1 as the unit."""
    burst = p13 / p31
    return 100 * (burst + p14 / 100) / (1 + burst + burst * p32 / p23 + p14 / 100)


@pytest.mark.parametrize(
    ("states", "correlation"),
    [
        pytest.param({"p13": 2, "p31": 18}, 0.8, marks=pytest.mark.smoke),
        ({"p13": 3, "p31": 20, "p32": 30, "p23": 60, "p14": 5}, 0.8),
        ({"p13": 50, "p31": 50, "p32": 50, "p14": 50}, 0.5),
    ],
    ids=["two states", "four states", "exits that add up to 100%"],
)
def test_four_state_loss_has_its_chains_mean_and_reads_back_as_given(link, states, correlation):
    result = api.impair(interface="eth0", loss_states=states)

    given = {f"{name}_percent": percent for name, percent in {"p32": 0, "p23": 100, "p14": 0, **states}.items()}
    assert (result["divergences"], results.impairment()) == ([], {"loss": {"model": "four-state", **given}})
    assert not api.impair(interface="eth0", loss_states=states)["changed"]
    assert losses(link).loss_percent == sampling.about_percent(four_state_mean(**states), SAMPLES, correlation)


def test_isolated_losses_never_follow_each_other(link):
    api.impair(interface="eth0", loss_states={"p13": 0, "p14": 25})

    lost = set(losses(link, 3000).lost)

    assert 100 * len(lost) / 3000 == sampling.about_percent(20, 3000)
    assert not any(number + 1 in lost for number in lost)


def test_one_model_of_loss_takes_the_place_of_another_in_the_same_netem(link):
    api.impair(interface="eth0", delay="1ms", loss_states={"p13": 100, "p31": 0})
    (before,) = (qdisc["handle"] for qdisc in witness.qdiscs(link.client, "eth0") if qdisc["kind"] == "netem")

    api.impair(interface="eth0", state="merged", loss="0.0001%")

    assert witness.stack(link.client, "eth0")[-1]["handle"] == before
    assert len(losses(link, 500).lost) <= 1


def test_ecn_marks_capable_packets_instead_of_dropping_them(link):
    api.impair(interface="eth0", loss="20%", ecn=True)

    capable, incapable = losses(link, 3000, ecn=traffic.ECN_CAPABLE), losses(link, 3000)

    marked = sum(arrival.ecn == traffic.ECN_MARKED for arrival in capable.arrivals)
    assert capable.lost == []
    assert 100 * marked / 3000 == sampling.about_percent(20, 3000)
    assert incapable.loss_percent == sampling.about_percent(20, 3000)


@pytest.mark.modern
def test_the_same_seed_loses_the_same_packets(link):
    def lost_with(seed):
        result = api.impair(interface="eth0", loss="30%", seed=seed)
        assert result["divergences"] == []
        assert results.impairment()["seed"] == seed
        assert not api.impair(interface="eth0", loss="30%", seed=seed)["changed"]
        return losses(link, 200).lost

    first, other, again = lost_with(0), lost_with(2**63 + 1), lost_with(0)

    assert first == again != other


@pytest.mark.modern
def test_the_kernels_own_seed_is_not_reported_as_ours(host):
    api.impair(interface="eth0", loss="30%", seed=7)

    api.impair(interface="eth0", loss="30%")

    assert "seed" not in results.impairment()


@pytest.mark.old
def test_a_seed_that_the_kernel_ignores_is_a_divergence(host):
    first, second = (api.impair(interface="eth0", loss="30%", seed=0) for _ in range(2))

    assert results.reasons(first) == results.reasons(second) == [("seed", "unsupported-by-backend")]
    assert (first["changed"], second["changed"]) == (True, False)
    assert results.impairment() == {"loss": {"model": "random", "percent": 30}}
