"""The distribution of netem's correlated random numbers.

netem correlates by averaging each draw with the last result: x = (1 - c) u + c x. That bunches the results
around one half, so a threshold of 1% picks almost nothing. In the long run x is a sum of uniform draws with
weights (1 - c) c**k, whose distribution function has a Fourier series with a product of sincs for coefficients.
"""

from __future__ import annotations

import functools
import itertools
import math

_RANGE = 2**32
_NEGLIGIBLE = 1e-11


def _coefficient(n: int, correlation: float) -> tuple[float, float]:
    """The nth product of sincs, and a bound on it that only falls as n grows."""
    angle, product, bound = math.pi * n * (1 - correlation), 1.0, 1.0
    while angle > 0.05 and bound > _NEGLIGIBLE:
        sinc = math.sin(angle) / angle
        product *= sinc
        bound *= sinc if angle < math.pi / 2 else 1 / angle
        angle *= correlation
    if angle > 0.05:
        return 0.0, bound
    # log sinc z is -z**2/6 - z**4/180 for small z, which sums as two geometric series.
    rest = math.exp(-(angle**2) / 6 / (1 - correlation**2) - angle**4 / 180 / (1 - correlation**4))
    return product * rest, bound * rest


@functools.lru_cache(maxsize=64)
def _series(weight: int) -> list[tuple[float, float]]:
    terms = []
    for n in itertools.count(1):
        coefficient, bound = _coefficient(n, weight / _RANGE)
        if bound / n < _NEGLIGIBLE:
            break
        terms.append((2 * math.pi * n, coefficient / (math.pi * n)))
    return terms


def share_below(limit: float, weight: int) -> float:
    """The share of draws at or below `limit`. Both arguments are fractions of 2**32."""
    x = limit / _RANGE
    return x + math.fsum(amplitude * math.sin(frequency * (x - 0.5)) for frequency, amplitude in _series(weight))


@functools.lru_cache(maxsize=1024)
def threshold(share: float, weight: int) -> int:
    """The inverse of `share_below`."""
    low, high = 1, _RANGE - 1
    while low < high:
        middle = (low + high) // 2
        if share_below(middle + 0.5, weight) < share:
            low = middle + 1
        else:
            high = middle
    return low
