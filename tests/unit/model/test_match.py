"""Two spellings of one match are one rule key."""

import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.module_utils._model.match import (
    coalesced,
    format_match,
    read_exclude,
    read_match,
)
from ansible_collections.chaos.network.plugins.module_utils._model.rule import MAX_MATCH_ITEMS, Rule, RuleKey


def match(**written):
    return read_match("match", written, [])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"port": 80}, {"port": ["80", "80-80"], "proto": "UDP, tcp"}),
        ({"port": "80-82"}, {"port": [82, " 80 \u2013 81 "]}),
        ({"dst_port": "80:90"}, {"dst_port": "85-90,80-87"}),
        ({"port": 80, "proto": "tcp"}, {"port": 80, "proto": ["tcp", "icmp"]}),
        ({"host": "10.0.0.1"}, {"host": [" 10.0.0.1/32", "10.0.0.1"]}),
        ({"src": "10.0.0.0/24"}, {"src": ["10.0.0.128/25", "10.0.0.7", "10.0.0.0/25"]}),
        ({"dst": "2001:db8::1, 10.0.0.1"}, {"dst": ["10.0.0.1", "[2001:0DB8:0:0::1]"]}),
    ],
)
def test_spellings_agree(one, other):
    assert match(**one) == match(**other)


@given(st.sampled_from(["0.0.0.0/0", "10.0.0.0/26", "::/0", "2001:db8::/122"]), st.data())
def test_networks_collapse_as_the_standard_library_has_it(whole, data):
    parts = [part for bits in range(6) for part in ipaddress.ip_network(whole).subnets(bits)]
    chosen = data.draw(st.lists(st.sampled_from(parts), min_size=1))
    found = match(host=list(map(str, chosen)))
    expected = ipaddress.collapse_addresses(chosen)
    assert list(found.host) == [(net.version, int(net.network_address), net.prefixlen) for net in expected]
    assert match(**format_match(found)) == found


@pytest.mark.parametrize(
    "written", [{}, {"port": 80}, {"proto": "tcp", "src_port": [22, "80-90"]}, {"proto": ["tcp", "udp"], "vlan": 0}]
)
def test_a_clean_match_is_formatted_as_written(written):
    assert format_match(match(**written)) == written


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"host": "db1.example.com"}, "match.host: 'db1.example.com' .* give the address"),
        ({"host": "010.0.0.1"}, "not an IP address"),
        ({"host": "10.0.0.5/24"}, "10.0.0.5 for the host or 10.0.0.0/24 for its network"),
        ({"src": "10.0.0.0/33"}, "from 0 to 32"),
        ({"dst": ""}, "is empty"),
        ({"dst": None}, "not a single value"),
        ({"port": 65536}, "0 to 65535"),
        ({"port": "90-80"}, "rising range"),
        ({"vlan": 4096}, "0 to 4095"),
        ({"proto": "gre"}, "tcp, udp, sctp, icmp"),
        ({"proto": "icmp", "port": 1}, "icmp has no ports"),
        ({"ports": 80}, "Did you mean .port"),
        ({"port": [1] * (MAX_MATCH_ITEMS + 1)}, f"at most {MAX_MATCH_ITEMS}"),
    ],
)
def test_a_wrong_match_is_refused(written, message):
    with pytest.raises(InputError, match=message):
        match(**written)


def test_an_empty_list_matches_nothing_and_warns():
    warnings = []
    assert read_match("match", {"port": 80, "host": []}, warnings) is None
    assert read_exclude("exclude", [{"src": []}], warnings) == ()
    assert [warning.split()[0] for warning in warnings] == ["match.host", "exclude[0].src"]


def test_excludes_have_no_order_and_cannot_take_everything():
    one, other = {"port": 22}, {"host": "::1"}
    assert read_exclude("exclude", [one, other, one], []) == read_exclude("exclude", [other, one], [])
    assert read_exclude("exclude", one, []) == (match(**one),)
    with pytest.raises(InputError, match="would exclude every packet"):
        read_exclude("exclude", [{}], [])


def test_only_matches_that_differ_in_one_list_are_joined():
    apart = match(host="10.0.0.3", port=23)
    joined = coalesced([match(host="10.0.0.1", port=22), apart, match(host="10.0.0.2", port=22)])
    assert set(joined) == {apart, match(host="10.0.0.1,10.0.0.2", port=22)}


@pytest.mark.parametrize("written", [46, "46", "EF", " ef ", "0x2E", ["ef", 46], "ef, 46"], ids=repr)
def test_a_dscp_is_a_number_or_a_name(written):
    assert format_match(read_match("match", {"dscp": written}, [])) == {"dscp": 46}


@pytest.mark.parametrize("written", [64, 184, -1, "af44", "cs8", "0xb8"], ids=repr)
def test_what_is_no_dscp_is_refused(written):
    with pytest.raises(InputError, match=r"match\.dscp: .* is no DSCP\. Give a name"):
        read_match("match", {"dscp": written}, [])


@pytest.mark.parametrize("wider", [["ef", "af41"], "40-47", "0-63", ["ef", "cs7"]], ids=repr)
def test_of_two_dscp_rules_the_narrower_wins(wider):
    narrow, wide = (Rule(RuleKey(match=read_match("match", {"dscp": one}, []))) for one in ("ef", wider))
    assert narrow.rank() < wide.rank()
