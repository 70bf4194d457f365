"""The record of a tree survives in filters, also beside what a killed writer left, and is read as input."""

import contextlib
import copy
import functools
import operator
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.chaos.network.plugins.module_utils._bpf import classic
from ansible_collections.chaos.network.plugins.module_utils._model import tables
from ansible_collections.chaos.network.plugins.module_utils._model.impairment import NO_IMPAIRMENT
from ansible_collections.chaos.network.plugins.module_utils._model.match import read_exclude, read_match
from ansible_collections.chaos.network.plugins.module_utils._model.rule import (
    EGRESS,
    IMPAIR,
    INGRESS,
    REFUSE,
    SPARE,
    Pending,
    Resources,
    Rule,
    RuleKey,
    Scenario,
    SshPeer,
)
from ansible_collections.chaos.network.plugins.module_utils._netlink import tc
from ansible_collections.chaos.network.plugins.module_utils._netlink.links import Link
from ansible_collections.chaos.network.plugins.module_utils._store import record, rule_records
from ansible_collections.chaos.network.plugins.module_utils._store.handles import RANGE_SIZE
from ansible_collections.chaos.network.plugins.module_utils._store.versions import NewerFormatError
from ansible_collections.chaos.network.plugins.module_utils._tc import stack
from ansible_collections.chaos.network.plugins.module_utils._tc.objects import Program, Qdisc, Tree
from tests.support import classic_bpf
from tests.support.model_kernel import stored_as_filters
from tests.support.strategies import impairment, impairments, written_drops

LINK = Link(1, "eth0")
TABLES = [tables.parse("lte", "", "-1 0 1"), tables.parse("dsl", "", "7 -32768 " * 9000)]
PEERS = [SshPeer("::1", 22, inbound=True), SshPeer("192.0.2.9", 2222, inbound=False)]
SCOPES = [{"port": "80-90,443"}, {"proto": "icmp", "vlan": 0}, {"src": "10.0.0.0/8", "dst": ["::/0", "10.0.0.1"]}]


def record_of(**match):
    key = RuleKey(INGRESS, read_match("match", match, []), 'caf\u00e9 "1"')
    rule = Rule(key, NO_IMPAIRMENT, read_exclude("exclude", {"vlan": 7}, []), -100, SPARE, 10**15)
    return record.Record(((3, rule),), tuple(PEERS[:1]), 99)


SMALL = record_of(port=80, host="10.0.0.0/8")
LARGE = record_of(dst=[f"2001:db8::{n >> 16:x}:{n & 0xFFFF:x}" for n in random.Random(1).sample(range(2**32), 2000)])

KEY = RuleKey(INGRESS, read_match("match", {"port": 80}, []), "wan")
FULL = record.Record(
    (
        (
            3,
            Rule(
                KEY,
                impairment(jitter=1, distribution="lte", drop={"window": {"outage": "1s"}, "filter": "tcp"}),
                read_exclude("exclude", {"vlan": 7}, []),
                priority=-100,
                management=SPARE,
                deadline_ns=50,
                earlier=Rule(KEY, impairment(delay=5)),
                scenario=Scenario(9, "digest", 30, ("netem", "plug"), stalled=True),
                pending=Pending("change", 40, 2, Rule(KEY, impairment(loss=1))),
                unrestored="No room.",
                resources=Resources((TABLES[0],), (("tcp", classic.verdict(1)),), 20),
            ),
        ),
    ),
    tuple(PEERS[:1]),
    99,
)
FULL_DOCUMENT = {
    "format": 2,
    "rules": [
        {
            "class": 3,
            "match": {"port": 80},
            "layer": "wan",
            "options": {
                "jitter": "1ms",
                "distribution": "lte",
                "drop": {"window": {"outage": "1s", "percent": "100%"}, "filter": ["tcp"]},
            },
            "exclude": [{"vlan": 7}],
            "priority": -100,
            "management": "spare",
            "deadline_ns": 50,
            "earlier": {"match": {"port": 80}, "layer": "wan", "options": {"delay": "5ms"}},
            "scenario": {"token": 9, "digest": "digest", "start_ns": 30, "shape": ["netem", "plug"], "stalled": True},
            "pending": {
                "name": "change",
                "deadline_ns": 40,
                "size": 2,
                "earlier": {"match": {"port": 80}, "layer": "wan", "options": {"loss": "1%"}},
            },
            "unrestored": "No room.",
            "tables": [TABLES[0].id],
            "filters": {"tcp": "BgAAAAEAAAA="},
            "window_origin_ns": 20,
        }
    ],
    "tables": [{"name": "lte", "id": TABLES[0].id, "entries": "//8AAAEA", "written_entries": 3}],
    "spared": [{"address": "::1", "port": 22, "inbound": True}],
    "classifier_crc": 99,
}


def _tuples(items):
    return st.lists(st.sampled_from(items), unique=True).map(tuple)


_times = st.integers(1, 2**62)
_names = st.sampled_from(["default", "wan", 'caf\u00e9 "1"', "0", "no"])
_matches = st.sampled_from([{}, *SCOPES]).map(lambda written: read_match("match", written, []))
_drops = written_drops.map(lambda written: impairment(drop=written, seed=0))
_as_held = impairments.map(lambda wanted: stack.as_held(wanted, LINK.frame_bytes))
_shapes = _tuples(["tbf", "netem", "plug", "bfifo"])
_filters = _tuples([("tcp", classic.verdict(1)), ("host a", classic.verdict(0) * 3)])


def _rules(earlier):
    return st.builds(
        Rule,
        key=st.builds(RuleKey, st.just(INGRESS), _matches, _names),
        impairment=st.one_of(st.just(NO_IMPAIRMENT), impairments, _as_held, _drops),
        exclude=st.lists(st.sampled_from(SCOPES)).map(lambda written: read_exclude("exclude", written, [])),
        priority=st.integers(-(2**31), 2**31 - 1),
        management=st.sampled_from([REFUSE, SPARE, IMPAIR]),
        deadline_ns=st.none() | _times,
        earlier=earlier,
        scenario=st.none() | st.builds(Scenario, st.integers(1, 2**32 - 1), _names, _times, _shapes, st.booleans()),
        pending=st.none() | st.builds(Pending, _names, _times, st.integers(0, 999), earlier),
        unrestored=st.text(max_size=9),
        resources=st.builds(Resources, _tuples(TABLES), _filters, st.none() | _times),
    )


def _earlier(earlier):
    return st.none() | _rules(earlier).filter(lambda rule: rule.is_active)


_entries = st.tuples(st.integers(record.NO_CLASS, 0x1FFF), _rules(_earlier(_earlier(st.none()))))
records = st.builds(record.Record, st.lists(_entries, max_size=3).map(tuple), _tuples(PEERS), st.integers(0, 2**32 - 1))


def read(programs, direction=INGRESS):
    return record.read(Tree(Qdisc("htb", 0x7CA30000, tc.ROOT), record=tuple(programs)), direction, LINK, 0)


def in_range(number, programs):
    return tuple(replace(program, priority=number * RANGE_SIZE + at) for at, program in enumerate(programs))


def contents_of_tables(found):
    rules = (one for _minor, rule in found.entries for one in rule.history())
    return [(list(table.entries), table.written_entries) for rule in rules for table in rule.resources.tables]


def paths(value, path=()):
    """Yields the path of every part of a document, with that part."""
    yield path, value
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from paths(inner, (*path, key))


def edited(path, value):
    document = copy.deepcopy(FULL_DOCUMENT)
    functools.reduce(operator.getitem, path[:-1], document)[path[-1]] = value
    return stored_as_filters({"record": document})


@given(records)
def test_any_record_reads_back(written):
    found = read(record.encode(written))
    assert (found.record, found.is_outdated) == (written, False)
    assert contents_of_tables(found.record) == contents_of_tables(written)


def test_the_stored_format_is_pinned():
    assert read(stored_as_filters({"record": FULL_DOCUMENT})).record == FULL
    assert FULL_DOCUMENT["rules"][0].keys() == {"class", *rule_records.KEYS}


def test_a_record_says_nothing_of_its_direction():
    ((_minor, rule),) = read(record.encode(FULL), EGRESS).record.entries
    assert {one.key.direction for one in rule.history()} == {EGRESS}


def test_the_first_stored_format_stays_readable():
    rule = {
        "slot": 3,
        "match": {"proto": ["tcp", "udp"], "port": [[80, 80]], "host": [[4, 167772160, 8]]},
        "layer": 'caf\u00e9 "1"',
        "exclude": [{"vlan": [[7, 7]]}],
        "priority": -100,
        "management": "spare",
        "deadline_ns": 10**15,
    }
    peer = {"address": "::1", "port": 22, "inbound": True}
    found = read(stored_as_filters({"format": 1, "rules": [rule], "spared": [peer], "classifier_crc": 99}))
    assert (found.record, found.is_outdated) == (SMALL, True)


def test_a_large_record_spans_valid_programs_that_claim_no_packet():
    programs = record.encode(LARGE)
    assert len(programs) > 1
    assert classic_bpf.classify(programs, classic_bpf.Skb(b"")) == 0
    assert read(programs) == (LARGE, programs, False)


def test_part_of_a_record_is_passed_over():
    partial, whole = in_range(1, record.encode(LARGE)[:-1]), in_range(2, record.encode(SMALL))
    assert read(partial + whole) == (SMALL, whole, False)
    assert read(partial) is None
    assert read(()) is None


@pytest.mark.parametrize("document", [{"record": {"format": 3, "all": "new"}}, {"format": 3}])
def test_a_newer_format_is_refused_by_name_even_before_one_that_can_be_read(document):
    with pytest.raises(NewerFormatError, match="The record of eth0 ingress has format 3, from a later release"):
        read(in_range(1, stored_as_filters(document)) + in_range(2, record.encode(SMALL)))


@pytest.mark.parametrize(
    "path", [path for path, part in paths(FULL_DOCUMENT) if isinstance(part, dict) and "filters" not in path], ids=str
)
def test_an_unknown_key_is_refused_by_name_wherever_it_stands(path):
    with pytest.raises(NewerFormatError, match=r"The record of eth0 ingress has the key '\S*novel'"):
        read(edited((*path, "novel"), 1))


@pytest.mark.parametrize(
    "wrong", [None, True, -1, 10**40, 0.5, 1e999, float("nan"), "", "x\0", [], [[1]], {}], ids=repr
)
def test_a_wrong_value_anywhere_gives_no_record_or_one_that_can_be_stored_again(wrong):
    for path in (path for path, _part in paths(FULL_DOCUMENT) if path):
        with contextlib.suppress(NewerFormatError) if path == ("format",) else contextlib.nullcontext():
            found = read(edited(path, wrong))
            assert found is None or read(record.encode(found.record)), path


def test_a_flipped_bit_is_damage_unless_it_is_in_padding():
    (program,) = record.encode(FULL)
    draw, outcomes = random.Random(1), []
    for _ in range(500):
        code = bytearray(program.code)
        code[8 * draw.randrange(len(code) // 8 - 1) + 4 + draw.randrange(4)] ^= 1 << draw.randrange(8)
        found = read([Program(bytes(code))])
        outcomes.append(found and found.record)
    assert set(outcomes) <= {None, FULL}
    assert outcomes.count(None) > 490


@given(st.lists(st.lists(st.binary(min_size=8, max_size=8)).map(b"".join), max_size=3))
def test_any_other_programs_are_no_record(codes):
    assert read(map(Program, codes)) is None


@pytest.mark.parametrize("document", [None, 7, "text", [], {}, {"record": []}, {"format": 1}, {"format": 0}], ids=repr)
def test_other_json_is_no_record(document):
    assert read(stored_as_filters(document)) is None
