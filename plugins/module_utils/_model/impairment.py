"""What a rule does to its packets. A field at its default is an option that is not in use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .drop import Drop

UNIFORM = "uniform"
# The id of each built-in distribution, which a netem holds beside its table. An id is never used for another.
DISTRIBUTIONS = {UNIFORM: 0, "normal": 1, "pareto": 2, "paretonormal": 3}
MAX_PACKETS = 1_000_000


class GilbertElliott(NamedTuple):
    """Two-state loss, in percent: `p` enters the bad state and `r` leaves it."""

    p: float
    r: float
    bad_loss: float = 100.0
    good_loss: float = 0.0


class LossStates(NamedTuple):
    """Four-state loss: the chance in percent of each move. 1 is good, 2 good within a burst, 3 a burst, 4 one loss."""

    p13: float
    p31: float
    p32: float = 0.0
    p23: float = 100.0
    p14: float = 0.0


class Queue(NamedTuple):
    """How much may wait for the rate. Exactly one of the two is set."""

    packets: int = 0
    duration_ns: int = 0


class Slot(NamedTuple):
    """Delivery in batches. A cap of zero is no cap."""

    min_delay_ns: int
    max_delay_ns: int
    packets: int = 0
    size_bytes: int = 0


@dataclass(frozen=True)
class Impairment:
    """The clean value of each option, with probabilities in percent. Unset sizes are chosen for the link."""

    delay_ns: int = 0
    jitter_ns: int = 0
    distribution: str = UNIFORM
    keep_order: bool = True
    delay_correlation: float = 0.0
    loss: float = 0.0
    loss_correlation: float = 0.0
    gemodel: GilbertElliott | None = None
    loss_states: LossStates | None = None
    duplicate: float = 0.0
    duplicate_correlation: float = 0.0
    corrupt: float = 0.0
    corrupt_correlation: float = 0.0
    reorder: float = 0.0
    reorder_correlation: float = 0.0
    reorder_gap: int = 1
    rate_bps: int = 0
    burst_bytes: int = 0
    queue: Queue | None = None
    limit: int = 0
    seed: int | None = None
    ecn: bool = False
    slot: Slot | None = None
    drop: Drop | None = None


NO_IMPAIRMENT = Impairment()
