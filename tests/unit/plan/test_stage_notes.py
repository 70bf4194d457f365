"""A stage's note gives the stage back, and only beside the program that it was written for."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.chaos.network.plugins.module_utils._model.drop import EBPF_MODES, Window
from ansible_collections.chaos.network.plugins.module_utils._plan import stage_notes
from ansible_collections.chaos.network.plugins.module_utils._plan.gates import Stage, gate_for
from tests.support import classic_bpf
from tests.support.strategies import impairment, written_drops

GATE = 0x7CA31000
RETURN_7 = bytes.fromhex("0600 0000 07000000")
LONGEST_NAME = 256


def test_the_stored_format_is_pinned():
    note = b'chaos-1-b216935b ["window",[1,2,50.0,4,1],9,77]'
    stage = Stage(kind="window", settings=Window(1, 2, 50.0, 4, 1), seed=9, origin_ns=77)
    assert stage_notes.encode(stage, GATE, b"tag") == note


@given(written_drops, st.none() | st.just(2**64 - 1))
def test_every_stage_reads_back_from_either_kind_of_filter(written, seed):
    for stage in gate_for(replace(impairment(drop=written), seed=seed), GATE, 5).stages:
        name = stage_notes.encode(replace(stage, origin_ns=2**63), GATE, b"tag")
        assert len(name) < LONGEST_NAME or stage.kind not in EBPF_MODES
        found = stage_notes.decode(name + b"\0", GATE, b"tag")
        assert (found, found.origin_ns) == (stage, 2**63)

        code = stage_notes.append_to(RETURN_7, stage, GATE)
        assert stage_notes.read_from(code, GATE) == stage
        assert classic_bpf.run(code, classic_bpf.Skb(b"")) == 7


def test_a_note_is_void_on_another_program_or_gate():
    stage = Stage(kind="nth", settings=3)
    name, code = stage_notes.encode(stage, GATE, b"tag"), stage_notes.append_to(RETURN_7, stage, GATE)

    assert stage_notes.decode(name, GATE, b"other") == stage_notes.decode(name, GATE + 1, b"tag") == Stage()
    assert stage_notes.read_from(bytes.fromhex("0600 0000 00000000") + code[8:], GATE) == Stage()


@given(st.lists(st.binary(min_size=8, max_size=8), min_size=1).map(b"".join))
def test_any_other_program_is_unreadable(code):
    assert stage_notes.read_from(code, GATE) == stage_notes.decode(code, GATE, b"") == Stage()
