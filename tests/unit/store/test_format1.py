"""What format 1 kept in marks, notes and ceilings is still read. The numbers here are that format, and never change."""

import json
import struct
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ansible_collections.chaos.network.plugins.module_utils._model import tables
from ansible_collections.chaos.network.plugins.module_utils._model.request import MAX_EXPIRE_NS
from ansible_collections.chaos.network.plugins.module_utils._model.rule import (
    EGRESS,
    IMPAIR,
    REFUSE,
    Rule,
    RuleKey,
    Scenario,
)
from ansible_collections.chaos.network.plugins.module_utils._netlink import tc
from ansible_collections.chaos.network.plugins.module_utils._netlink.links import Link
from ansible_collections.chaos.network.plugins.module_utils._store import record, table_files
from ansible_collections.chaos.network.plugins.module_utils._tc import htb, netem, stack, tbf
from ansible_collections.chaos.network.plugins.module_utils._tc.fifo import Fifo
from ansible_collections.chaos.network.plugins.module_utils._tc.netem import Netem
from ansible_collections.chaos.network.plugins.module_utils._tc.objects import Branch, Program, Qdisc, Tree
from ansible_collections.chaos.network.plugins.module_utils._tc.plug import Plug
from tests.support.model_kernel import stored_as_filters
from tests.support.strategies import impairment, written_drops

LINK = Link(1, "eth0")
STEP_NS, DIAL = 20_000_000, 2**28 - 1
ROOT, DROP_CLASS, EXIT_PRIORITY = 0x7CA30000, 0x1000, 0xFFF0
DELAY = Netem(100_000, delay_ns=50_000_000)
SETTINGS = {"exclude": [], "priority": 0, "management": "refuse", "deadline_ns": None}


def branch_of(*settings):
    return Branch(tuple(Qdisc(item.kind, 0, 0, item) for item in settings))


def lone(*settings, now_ns=0):
    branch = branch_of(*settings)
    found = record.read(Tree(replace(branch.stack[0], parent=tc.ROOT), {0: branch}), EGRESS, LINK, now_ns)
    assert found.is_outdated
    return found.record.entries[0][1]


def under_htb(branches, minor, **more):
    rule = {"slot": minor, "match": {}, "layer": "default", **SETTINGS, **more}
    programs = stored_as_filters({"format": 1, "rules": [rule], "spared": [], "classifier_crc": 0})
    return record.read(Tree(Qdisc("htb", ROOT, tc.ROOT), branches, record=programs), EGRESS, LINK, 0).record.entries[0][
        1
    ]


def test_a_netem_has_its_mark_in_the_packet_overhead():
    dumped = bytes.fromhex(
        "c8eb0b00 e8030000 00000000 00000000 00000000 00000000"  # tc_netem_qopt
        "1400 0600 00000000 330000b0 00000000 00000000"  # RATE: a seed and a limit were given, consent, 1 s
        "0c00 0a00 80f0fa0200000000"  # LATENCY64
        "0c00 0e00 1300000000000000"  # PRNG_SEED
    )
    wanted = impairment(delay=50, limit=1000, seed=19)
    assert lone(netem.decode(dumped)) == Rule(RuleKey(), wanted, management=IMPAIR, deadline_ns=10**9)


@pytest.mark.parametrize(
    ("mark", "given"),
    [("00000000", {}), ("00000020", {"burst": 3028}), ("00000040", {"queue": 42}), ("00000080", {"queue": "50ms"})],
)
def test_a_tbf_has_its_mark_in_the_mtu(mark, given):
    dumped = bytes.fromhex(f"2800 0100 0001 0000 0000 0000 d0121300 {'00' * 12} 24f40000 d9930000 {mark}")
    assert lone(tbf.decode(dumped), Fifo(42)) == Rule(RuleKey(), impairment(rate="10mbit", **given))


def test_with_no_mark_there_is_no_deadline_and_nothing_was_given():
    assert lone(replace(DELAY, seed=77), now_ns=10**12) == Rule(RuleKey(), impairment(delay=50))


def test_a_mark_tells_correlated_loss_from_the_same_two_states():
    wanted = impairment(loss=5, loss_correlation=25)
    (settings,) = stack.settings_for(wanted, LINK.frame_bytes)
    assert lone(replace(settings, packet_overhead=1 << 30)).impairment == wanted
    assert lone(settings).impairment == impairment(gemodel={"p": 3.75, "r": 71.25})


@given(st.integers(0, 2**60), st.integers(-MAX_EXPIRE_NS, MAX_EXPIRE_NS), st.sampled_from([REFUSE, IMPAIR]))
@example((2**28 - 2) * STEP_NS, STEP_NS, REFUSE)
def test_a_deadline_reads_back_at_any_uptime(now_ns, left_ns, management):
    deadline_ns = max(STEP_NS, now_ns + left_ns) // STEP_NS * STEP_NS
    mark = deadline_ns // STEP_NS % DIAL + 1 | (management == IMPAIR) << 28 | 0xA0000000
    found = lone(replace(DELAY, packet_overhead=mark), now_ns=now_ns)
    assert (found.deadline_ns, found.management) == (deadline_ns, management)


def test_a_table_is_taken_from_its_file_and_keeps_its_id_without_one(tmp_path, monkeypatch):
    monkeypatch.setattr(table_files, "DIRECTORY", str(tmp_path))
    table = tables.parse("lte", "", "-1 0 1")
    settings = replace(DELAY, jitter_ns=1000, table_id=table.id)
    assert [(found.id, len(found.entries)) for found in lone(settings).resources.tables] == [(table.id, 0)]

    (tmp_path / "lte.table").write_text("-1 0 1")
    rule = lone(settings)
    assert (rule.impairment.distribution, list(rule.resources.tables[0].entries)) == ("lte", [-1, 0, 1])


def returning(value):
    return struct.pack("=HBBI", 6, 0, 0, value)


def noted(code, note, priority=1024):
    """A classic filter has its note after its code, and ends with the number of instructions that hold it."""
    text = f"chaos-1-00000000 {note}".encode()
    words = [int.from_bytes(text[at : at + 4].ljust(4, b"\0"), "big") for at in range(0, len(text), 4)]
    return Program(
        code + b"".join(struct.pack("=HBBI", 0, 0, 0, word) for word in words) + returning(len(words)), priority
    )


def with_drop_filters(*filters, seed=None):
    last = noted(returning(ROOT | 5), json.dumps(["exit", [5, len(filters)], seed, None]), EXIT_PRIORITY)
    return under_htb({DROP_CLASS: Branch(filters=(*filters, last)), 5: branch_of(DELAY)}, DROP_CLASS)


def test_the_notes_of_drop_filters_are_pinned():
    rule = with_drop_filters(
        Program(label='["nth",3,null,null]'),
        Program(label='["quota",[1000,100.0],null,null]'),
        Program(label='["window",[1,2,50.0,4,1],9,77]'),
        Program(label='["flow",[4,["src","dst"]],9,null]'),
        noted(returning(ROOT | 0x2000), '["filter","udp port 53",null,null]'),
        seed=9,
    )
    drop = {
        "nth": 3,
        "quota": {"bytes": 1000},
        "window": {"start": "1ns", "outage": "2ns", "percent": 50, "period": "4ns", "jitter": "1ns"},
        "flow": {"one_in": 4, "fields": "src,dst"},
        "filter": "udp port 53",
    }
    assert rule.impairment == impairment(delay=50, seed=9, drop=drop)
    assert rule.resources == ((), (("udp port 53", returning(1)),), 77)


@given(written_drops, st.none() | st.just(2**64 - 1), st.booleans())
def test_every_mode_reads_back_from_either_kind_of_filter(written, seed, is_classic):
    wanted = replace(impairment(delay=50, drop=written), seed=seed)
    modes = wanted.drop.modes
    filters = [noted(returning(7), json.dumps(["filter", text, None, None])) for text in modes.pop("filter", ())]
    for mode, settings in modes.items():
        note = json.dumps([mode, settings, seed, 2**63 if mode == "window" else None])
        filters.append(noted(returning(7), note) if is_classic else Program(label=note))

    rule = with_drop_filters(*filters, seed=seed)

    assert (rule.impairment, rule.resources.window_origin_ns) == (wanted, 2**63 if "window" in modes else None)


@given(st.lists(st.binary(min_size=8, max_size=8)).map(b"".join))
def test_any_other_program_is_passed_over(code):
    rule = with_drop_filters(Program(code), Program(label='["nth",3,null,null]'))
    assert rule.impairment == impairment(delay=50, drop={"nth": 3})


@pytest.mark.parametrize(
    ("mark", "stalled", "given"), [("32000001", False, {}), ("32007001", True, {"burst": 5000, "queue": 50})]
)
def test_a_scenario_has_its_step_in_the_ceiling_of_its_class(mark, stalled, given):
    dumped = bytes.fromhex(
        "3000 0100 0001 0000 0000 0000 48e80100"  # PARMS, the rate
        "0001 0000 0000 0000 ffffffff"  # the ceiling
        f"68890900 {mark} 00000100 00000000 00000000"  # buffer, cbuffer, quantum, level, prio
        "0c00 0700 0900000000040000"  # CEIL64, with the token
    )
    branch = branch_of(DELAY, Plug())._replace(rate=htb.decode_class(dumped), options=dumped)
    earlier = {**SETTINGS, "deadline_ns": 99, "options": {"loss": "1%"}}
    stored = {"token": 9, "digest": "ab", "start_ns": 30, "shape": ["netem", "plug"], "idle": False}

    rule = under_htb({7: branch}, 7, deadline_ns=50, scenario={**stored, "earlier": earlier, "earlier_table_id": 0})

    assert (rule.scenario, rule.deadline_ns) == (Scenario(9, "ab", 30, ("netem", "plug"), stalled), 50)
    assert rule.impairment == impairment(delay=50, rate="1mbit", **given)
    assert (rule.earlier.impairment, rule.earlier.deadline_ns) == (impairment(loss=1), 99)
