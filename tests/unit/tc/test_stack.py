"""An impairment becomes qdisc settings, and what is read from those asks for the same settings."""

from dataclasses import replace

import pytest
from hypothesis import example, given

from ansible_collections.chaos.network.plugins.module_utils._model import options
from ansible_collections.chaos.network.plugins.module_utils._model.rule import Rule, RuleKey
from ansible_collections.chaos.network.plugins.module_utils._netlink.links import Link
from ansible_collections.chaos.network.plugins.module_utils._plan import divergences
from ansible_collections.chaos.network.plugins.module_utils._tc import netem, stack
from ansible_collections.chaos.network.plugins.module_utils._tc.fifo import Fifo
from ansible_collections.chaos.network.plugins.module_utils._tc.netem import Netem
from ansible_collections.chaos.network.plugins.module_utils._tc.objects import Rate
from tests.support.strategies import impairment, impairments

LINK = Link(1, "eth0")


def settings(wanted):
    return stack.settings_for(wanted, LINK.frame_bytes, stack.table_of(wanted, ()))


def dumped(item):
    (payload,) = item.payloads(changing=False)
    return stack.decode(item.kind, payload)


def read_back(wanted):
    return stack.impairment_of(tuple(map(dumped, settings(wanted))), LINK.frame_bytes, Rule(RuleKey(), wanted), Rate())


@pytest.mark.parametrize(
    ("written", "kinds"),
    [
        ({"delay": 0}, []),
        ({"delay": 50}, ["netem"]),
        ({"rate": "1mbit"}, ["tbf", "bfifo"]),
        ({"rate": "1mbit", "queue": 10}, ["tbf", "pfifo"]),
        ({"rate": "1mbit", "burst": "1MB"}, ["tbf", "pfifo"]),
        ({"rate": "1mbit", "loss": 1}, ["tbf", "netem", "bfifo"]),
    ],
)
def test_only_the_needed_qdiscs_are_stacked(written, kinds):
    assert [item.kind for item in settings(impairment(**written))] == kinds


@given(impairments)
@example(impairment(rate="10gbit", burst=1514))
@example(impairment(rate="10tbit", burst=2**31 - 1))
@example(impairment(rate="100mbit", burst=2**31 - 1))
@example(impairment(rate="10tbit", queue="1d"))
@example(impairment(rate="100bit", queue="1d"))
@example(impairment(loss=1e-9, loss_correlation=99.9))
@example(impairment(loss=99.9999999, loss_correlation=100))
@example(impairment(duplicate=1e-9, duplicate_correlation=0.01))
@example(impairment(corrupt=99.99999999, corrupt_correlation=50))
@example(impairment(gemodel={"p": 1e-12, "bad_loss": 1e-12}))
def test_the_read_form_fed_back_gives_the_same_settings(wanted):
    fed_back = impairment(**options.formatted(read_back(wanted)))
    divergences.check_possible(fed_back, LINK)
    assert settings(fed_back) == settings(wanted)


@given(impairments)
def test_typed_values_read_back_as_typed(wanted):
    """The kernel rounds a burst to ticks and a queue's time to bytes."""
    exact = replace(wanted, burst_bytes=0, queue=None)
    assert read_back(exact) == exact


@pytest.mark.parametrize("rate", ["1mbit", "100mbit", "1gbit", "10gbit"])
@pytest.mark.parametrize(
    "more", [{"burst": "32kB"}, {"burst": "64KiB"}, {"burst": 1514}, {"queue": "80ms"}, {"queue": 9}]
)
def test_usual_bursts_and_queues_read_back_as_typed(rate, more):
    wanted = impairment(rate=rate, **more)
    assert read_back(wanted) == wanted


def test_only_jitter_that_keeps_order_gives_netem_a_rate():
    rates = [settings(impairment(delay=9, **more))[0].bytes_per_second for more in ({}, {"jitter": 1, "keep_order": 0})]
    assert rates == [0, 0]
    assert settings(impairment(delay=9, jitter=1))[0].bytes_per_second == netem.ORDER_KEEPING_RATE


def test_a_kernel_without_seeds_satisfies_a_seeded_rule():
    wanted = Netem(10, seed=0)
    assert Netem(10).satisfies(wanted)
    assert not Netem(10, seed=1).satisfies(wanted)
    assert not Netem(11).satisfies(wanted)
    assert not Fifo(10).satisfies(wanted)


@given(impairments)
def test_an_impairment_is_held_as_it_was_foreseen(wanted):
    assert stack.as_held(wanted, LINK.frame_bytes) == read_back(wanted)
