"""The record of a tree survives in filters, also beside what a killed writer left."""

import json
import random
import zlib
from dataclasses import replace

from ansible_collections.chaos.network.plugins.module_utils._model.impairment import NO_IMPAIRMENT
from ansible_collections.chaos.network.plugins.module_utils._model.match import read_exclude, read_match
from ansible_collections.chaos.network.plugins.module_utils._model.rule import INGRESS, SPARE, RuleKey, Rule, SshPeer
from ansible_collections.chaos.network.plugins.module_utils._plan import record
from ansible_collections.chaos.network.plugins.module_utils._plan.objects import Program
from ansible_collections.chaos.network.plugins.module_utils._plan.operations import BANK_SIZE
from tests.support import classic_bpf


def record_of(**match):
    place = RuleKey(INGRESS, read_match("match", match, []), 'caf\u00e9 "1"')
    rule = Rule(place, NO_IMPAIRMENT, read_exclude("exclude", {"vlan": 7}, []), -100, SPARE, 10**15)
    return record.Record({3: rule}, (SshPeer("::1", 22, inbound=True),), 99)


SMALL = record_of(port=80, host="10.0.0.0/8")
LARGE = record_of(dst=[f"2001:db8::{n >> 16:x}:{n & 0xFFFF:x}" for n in random.Random(1).sample(range(2**32), 2000)])


def in_bank(bank, programs):
    return tuple(replace(program, priority=bank * BANK_SIZE + at) for at, program in enumerate(programs))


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
    data = zlib.compress(json.dumps({"format": 1, "rules": [rule], "spared": [peer], "classifier_crc": 99}).encode())
    code = b"".join(bytes(4) + data[at : at + 4].ljust(4, b"\0") for at in range(0, len(data), 4)) + b"\x06" + bytes(7)
    assert record.decode([Program(code)], INGRESS)[0] == SMALL


def test_a_large_record_spans_valid_programs_that_claim_no_packet():
    programs = record.encode(LARGE)
    assert len(programs) > 1
    assert classic_bpf.classify(programs, classic_bpf.Skb(b"")) == 0
    assert record.decode(programs, INGRESS) == (LARGE, programs)


def test_part_of_a_record_is_passed_over():
    partial, whole = in_bank(1, record.encode(LARGE)[:-1]), in_bank(2, record.encode(SMALL))
    assert record.decode(partial + whole, INGRESS) == (SMALL, whole)
    assert record.decode(partial, INGRESS) is None
    assert record.decode((), INGRESS) is None
