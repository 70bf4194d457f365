"""Named links, built in and the user's own."""

import re
from pathlib import Path

import pytest

from ansible_collections.chaos.network.plugins.module_utils._model import profiles, request
from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError

BLANK = {"delay": 0, "jitter": 0, "loss": 0, "rate": 0}


def test_each_way_gets_half_the_round_trip_and_its_own_rate():
    assert profiles.halves("3g") == (
        {**BLANK, "delay": "150ms", "rate": "768kbit"},
        {**BLANK, "delay": "150ms", "rate": "1.6mbit"},
    )


@pytest.mark.parametrize(
    ("written", "name"),
    [("3G", "3g"), (" Dial up ", "dial-up"), ("satellite_GEO", "satellite-geo"), ("Fiber", "fibre"), ("4G/LTE", "lte")],
)
def test_case_and_separators_do_not_matter(written, name):
    assert profiles.find("profile", written).name == name


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match=r"rules\[0\].profile: '6g' is no profile.* dial-up, .*wifi-poor, mine, or"):
        request.read_impair({"interface": "eth0", "rules": [{"profile": "6g"}], "profiles": {"mine": {"rtt": 1}}})


def test_own_profiles_win_and_can_differ_by_direction():
    own = {"3G": {"rtt": 60, "loss": "1%", "down": "20 Mbit/s", "up": {"rate": "2mbit", "queue": "800ms", "loss": 0}}}

    assert profiles.halves("3g", own) == (
        {**BLANK, "delay": "30ms", "rate": "2mbit", "queue": "800ms"},
        {**BLANK, "delay": "30ms", "rate": "20mbit", "loss": "1%"},
    )


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (["mine"], "is not a mapping"),
        ({"mine": None}, "profiles.mine: None is not a mapping"),
        ({"mine": {}}, "profiles.mine is empty"),
        ({"mine": {"rt": 5}}, "Did you mean `rtt`"),
        ({"mine": {"rtt": 5, "delay": 5}}, "Give only one"),
        ({"mine": {"down": 5}}, "profiles.mine.down: 5 needs a unit"),
        ({"mine": {"up": {"rate": "1mbps"}}}, "profiles.mine.up.rate"),
        ({"mine": {"rtt": 5, "queue": 5}}, "queue does nothing without rate"),
        ({"mine": {"rtt": 5}, "Mine": {"rtt": 6}}, "are one name"),
    ],
)
def test_a_bad_definition_is_named(own, message):
    with pytest.raises(InputError, match=re.escape(message)):
        profiles.halves("mine", own)


def test_uplink_needs_a_profile():
    with pytest.raises(InputError, match="uplink does nothing without profile"):
        request.read_impair({"interface": "eth0", "delay": 5, "uplink": "ingress"})


def test_the_manual_has_the_figures_of_the_code():
    manual = Path(__file__).parents[3].joinpath("docs/profiles.md").read_text()
    rows = re.findall(r"^\| `(\S+)` \| (\S+bit) \| (\S+bit) \| (\S+) \|", manual, re.MULTILINE)

    assert rows == [
        (name, link.get("down", link.get("rate")), link.get("up", link.get("rate")), link["rtt"])
        for name, link in profiles.BUILT_IN.items()
    ]
