"""Bounds for random outcomes. At five standard deviations a right result fails once in 1.7 million runs."""

import math

import pytest

_DEVIATIONS = 5


def margin(share, samples, correlation=0.0):
    """How far the observed share of `samples` events may stray. Correlated events carry less information."""
    return _DEVIATIONS * math.sqrt(share * (1 - share) / samples * (1 + correlation) / (1 - correlation))


def about_percent(percent, samples, correlation=0.0):
    return pytest.approx(percent, abs=100 * margin(percent / 100, samples, correlation))
