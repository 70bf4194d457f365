"""`./dev demo` runs, and its measurements agree with what it asked for."""

import pytest

from tests.lab.cache import CHECKOUT
from tests.lab.processes import output_of


def test_the_demo_measures_what_it_asked_for():
    lines = output_of([CHECKOUT / "dev", "demo"], timeout_s=280).splitlines()

    def row(label):
        (line,) = (line for line in lines if line.startswith(f"{label} ("))
        return map(float, line.split()[-3:])

    # The kernel tests hold the close tolerances. These allow for a machine that is busy with other tests.
    for label in ("Round trip", "Loss", "Throughput"):
        asked, measured, cleared = row(label)
        assert measured == pytest.approx(asked, rel=0.4), label
        assert cleared != pytest.approx(asked, rel=0.4), label
