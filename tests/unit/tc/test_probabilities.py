"""The long-run rate is the one asked for, whatever the correlation."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.chaos.network.plugins.module_utils._model.impairment import GilbertElliott
from ansible_collections.chaos.network.plugins.module_utils._tc import averaged_draws, probabilities
from tests.support.sampling import about_percent
from tests.support.strategies import percents

SAMPLES = 100_000


def percent_picked(limit, weight):
    """By netem's get_crandom."""
    draw, last, picked = random.Random(1), 2**31, 0
    for _ in range(SAMPLES):
        last = (draw.getrandbits(32) * (2**32 - weight - 1) + last * (weight + 1)) >> 32
        picked += limit >= last
    return 100 * picked / SAMPLES


def test_fractions_are_pinned_and_a_tiny_chance_is_not_none():
    assert list(map(probabilities.fraction, (0, 1e-12, 1, 25, 100))) == [0, 1, 42949673, 2**30, 2**32 - 1]


@given(st.integers(0, probabilities.CERTAIN))
def test_every_fraction_has_a_percentage(encoded):
    assert probabilities.fraction(probabilities.percentage(encoded)) == encoded


def test_an_uncompensated_threshold_picks_almost_nothing():
    limit, weight = probabilities.fraction(1), probabilities.fraction(25)
    assert percent_picked(limit, weight) < 0.01
    assert averaged_draws.share_below(limit, weight) < 0.0001


@pytest.mark.parametrize(("percent", "correlation"), [(1, 25), (0.5, 1), (10, 50), (30, 90), (95, 75), (20, 99)])
def test_a_compensated_threshold_picks_the_share_asked_for(percent, correlation):
    encoded = probabilities.correlated(percent, correlation)
    assert percent_picked(*encoded) == about_percent(percent, SAMPLES, correlation / 100)
    assert probabilities.from_correlated(encoded) == (percent, correlation)


@given(percents.filter(lambda loss: loss < 100), st.integers(1, 99))
def test_correlated_loss_is_the_chain_with_that_mean_and_correlation(loss, correlation):
    encoded = probabilities.correlated_loss(loss, correlation)
    p, r = (chance / probabilities.CERTAIN for chance in encoded[:2])
    assert 100 * p / (p + r) == pytest.approx(loss, rel=0.02)
    assert 100 * (1 - p - r) == pytest.approx(correlation)
    assert probabilities.from_correlated_loss(encoded) == (loss, correlation)


def test_the_kernel_takes_the_chance_of_delivery_in_the_bad_state():
    assert probabilities.gemodel(GilbertElliott(1, 100, 75, 0)) == (42949673, 2**32 - 1, 2**30, 0)
