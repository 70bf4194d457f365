"""From words to a request, and from counters to rates."""

import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.chaos.network.appliance.command import arguments, lines, rates
from ansible_collections.chaos.network.appliance.command.client import CommandError
from ansible_collections.chaos.network.plugins.module_utils._model import request
from tests.lab.cache import CHECKOUT


def body(line):
    return arguments.options_in(arguments.parse(shlex.split(line)))


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("--match port=80,443,proto=tcp", {"match": {"port": "80,443", "proto": "tcp"}}),
        ("--match 'Dst-Port = 80, 443  host=::1'", {"match": {"dst_port": "80, 443", "host": "::1"}}),
        ("--match port=80 --match port=81", {"match": {"port": ["80", "81"]}}),
        ("""--match '{"port": 80}'""", {"match": {"port": 80}}),
        ("--exclude port=1 --exclude vlan=2", {"exclude": [{"port": "1"}, {"vlan": "2"}]}),
        (
            "--drop 'quota.bytes=1kB,filter=ip and len=5'",
            {"drop": {"quota": {"bytes": "1kB"}, "filter": "ip and len=5"}},
        ),
        ("--drop 0 --no-keep-order --priority -5", {"drop": "0", "keep_order": False, "priority": "-5"}),
        ("--layer [a=b", {"layer": "[a=b"}),
    ],
)
def test_words_become_options(words, options):
    assert body(f"impair port1,Port2 {words}") == {"interface": ["port1", "port2"], **options}


@pytest.mark.parametrize("words", ["--delay 1 --delay 2", "--match 80", "--match {", "--drop quota=1,quota.bytes=2"])
def test_what_is_ambiguous_names_its_flag(words):
    with pytest.raises(CommandError, match=words.split()[0]):
        body(f"impair port1 {words}")


@given(st.lists(st.text('ab.=, {}[]"0', max_size=12), min_size=1, max_size=3))
def test_no_pairs_crash_the_reader(words):
    try:
        options = arguments.options_in(arguments.parse(["impair", "port1", *(f"--drop={word}" for word in words)]))
    except CommandError as error:
        options = {"drop": error}
    assert "drop" in options


def test_the_examples_of_the_help_and_the_manual_are_valid():
    text = arguments._EXAMPLES + (CHECKOUT / "docs" / "command.md").read_text()
    examples = re.findall(r"^[ $]*chaos (impair port.*)$", text, re.MULTILINE)
    assert len(examples) >= 10
    for example in examples:
        assert request.read_impair(body(example)).entries


def stats(second, sent, *rules):
    link = {"monotonic_ns": second * 10**9, "tx_bytes": 100 * sent, "tx_packets": sent}
    counters = [
        {"port": port, "direction": direction, "layer": "default", "tx_bytes": tx, "tx_packets": tx, "dropped": dropped}
        | {"backlog_packets": 1, "backlog_bytes": 100}
        for port, direction, tx, dropped in rules
    ]
    return {"port1": {"interface": "eth1", "link": link, "rules": counters}}


def test_rates_add_up_the_rules_on_the_way_and_survive_a_reset():
    earlier = stats(1, 10, ("port1", "egress", 50, 5), ("port2", "ingress", 50, 5), ("port1", "ingress", 0, 0))
    later = stats(3, 30, ("port1", "egress", 60, 9), ("port2", "ingress", 2, 6), ("port1", "ingress", 9, 99))

    assert rates.between("port1", earlier, later) == rates.Rates(8000, 10, (4 + 6) / 2, 2, 200)
    assert rates.between("port1", later, stats(4, 3)) == rates.Rates(2400, 3, 0, 0, 0)
    assert rates.between("port1", later, earlier) is None


def test_numbers_and_names_are_shown_plainly():
    assert [rates.scaled(value, "b") for value in (0, 0.5, 999.7, 12_345_678)] == ["0 b", "0.5 b", "1 kb", "12.3 Mb"]
    assert lines.printable("é\x1b[2J") == "é\\x1b[2J"
