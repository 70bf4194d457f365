"""A kernel that has no netem."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from tests.support import results, traffic, witness

pytestmark = pytest.mark.no_netem


@pytest.mark.parametrize(
    "extra", [{}, {"rate": "1mbit"}, {"match": {"port": 80}}, {"direction": "both"}, {"check_mode": True}], ids=str
)
def test_a_delay_names_the_module_and_its_package_and_leaves_nothing(host, extra):
    start = witness.snapshot(host)

    with pytest.raises(api.ChaosError, match=r"(?s)sch_netem.*modules-extra"):
        api.impair(interface=["eth0", "eth1"], delay="10ms", **extra)

    assert witness.snapshot(host) == start


def test_a_refused_delay_leaves_an_earlier_rate_in_force(host):
    api.impair(interface="eth0", rate="1mbit")
    start = results.impairment(), witness.outline(host)

    with pytest.raises(api.ChaosError, match="sch_netem"):
        api.impair(interface="eth0", rate="2mbit", delay="10ms")

    assert (results.impairment(), witness.outline(host)) == start


@pytest.mark.parametrize("scope", [{}, {"match": {"port": 5201}}], ids=str)
def test_a_rate_alone_works(link, scope):
    api.impair(interface="eth0", rate="1mbit", queue=300, **scope)

    assert traffic.probe(link, 300).bits_per_second(20) == pytest.approx(1e6, rel=0.05)


def test_capabilities_leave_netem_out(host):
    kinds = api.capabilities()["kinds"]

    assert "tbf" in kinds
    assert "netem" not in kinds
