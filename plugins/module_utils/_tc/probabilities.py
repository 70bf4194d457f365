"""Percentages as netem's 32-bit fractions and back, with the long-run rate kept under correlation."""

from __future__ import annotations

from .._model.impairment import GilbertElliott, LossStates
from .._model.units import simplest
from . import averaged_draws

CERTAIN = 2**32 - 1
# At 100% the first draw would decide every packet, and below 0.1% the compensation has no precision left.
_LEAST_CORRELATION, _MOST_CORRELATION = 0.1, 99.9
# Nor has it any this close to 0% or 100%.
_LEAST_CORRELATED, _MOST_CORRELATED = 1e-6, 99.999999


def fraction(percent: float) -> int:
    return max(1, round(percent / 100 * CERTAIN)) if percent else 0


def percentage(encoded: int) -> float:
    return simplest(encoded / CERTAIN * 100, lambda percent: percent <= 100 and fraction(percent) == encoded)


def _possible(correlation: float) -> float:
    return min(max(correlation, _LEAST_CORRELATION), _MOST_CORRELATION)


def correlated(percent: float, correlation: float) -> tuple[int, int]:
    """The threshold and the correlation under which netem picks `percent` of packets."""
    if not correlation:
        return fraction(percent), 0
    weight = fraction(_possible(correlation))
    return averaged_draws.threshold(min(max(percent, _LEAST_CORRELATED), _MOST_CORRELATED) / 100, weight), weight


def from_correlated(encoded: tuple[int, int]) -> tuple[float, float]:
    limit, weight = encoded
    if not limit or not weight or limit == CERTAIN:
        return percentage(limit), 0.0
    correlation = _possible(percentage(weight))
    weight = fraction(correlation)
    estimate = min(max(averaged_draws.share_below(limit, weight), 1 / CERTAIN), 1) * 100
    return simplest(estimate, lambda percent: averaged_draws.threshold(percent / 100, weight) == limit), correlation


def gemodel(model: GilbertElliott) -> tuple[int, ...]:
    return fraction(model.p), fraction(model.r), CERTAIN - fraction(model.bad_loss), fraction(model.good_loss)


def from_gemodel(encoded: tuple[int, ...]) -> GilbertElliott:
    p, r, delivery, good_loss = encoded
    return GilbertElliott(percentage(p), percentage(r), percentage(CERTAIN - delivery), percentage(good_loss))


def _exits(first: float, second: float) -> tuple[int, int]:
    """The two ways out of one state. netem adds them in 32 bits, so rounding must not take them past certainty."""
    return fraction(first), min(fraction(second), CERTAIN - fraction(first))


def _from_exits(encoded: tuple[int, int]) -> tuple[float, float]:
    first = percentage(encoded[0])
    rest = round(100 - first, 12)
    return first, rest if _exits(first, rest) == encoded else percentage(encoded[1])


def loss_states(states: LossStates) -> tuple[int, ...]:
    (p13, p14), (p31, p32) = _exits(states.p13, states.p14), _exits(states.p31, states.p32)
    return p13, p31, p32, p14, fraction(states.p23)


def from_loss_states(encoded: tuple[int, ...]) -> LossStates:
    (p13, p14), (p31, p32) = _from_exits((encoded[0], encoded[3])), _from_exits((encoded[1], encoded[2]))
    return LossStates(p13, p31, p32, percentage(encoded[4]), p14)


def _two_state(loss: float, correlation: float) -> tuple[int, ...]:
    fresh = 1 - correlation / 100
    return fraction(loss * fresh), fraction((100 - loss) * fresh), 0, 0


def correlated_loss(loss: float, correlation: float) -> tuple[int, ...]:
    """The two-state chain with this mean, whose successive losses have this correlation."""
    return _two_state(loss, _possible(correlation))


def from_correlated_loss(encoded: tuple[int, ...]) -> tuple[float, float]:
    p, r = encoded[:2]

    def loss_at(correlation: float) -> float:
        # The middle of the losses that round to p and to r.
        scale = 100 / CERTAIN / (1 - correlation / 100)
        lowest = max((p - 0.5) * scale, 100 - (r + 0.5) * scale)
        highest = min((p + 0.5) * scale, 100 - (r - 0.5) * scale)
        return simplest((lowest + highest) / 2, lambda loss: _two_state(loss, correlation) == encoded)

    def fits(correlation: float) -> bool:
        return correlation == _possible(correlation) and _two_state(loss_at(correlation), correlation) == encoded

    found = simplest(_possible(100 - (p + r) / CERTAIN * 100), fits)
    return loss_at(found), found
