"""Options are the bytes that linux/pkt_sched.h, pkt_cls.h and tc_mirred.h describe, on a little-endian machine."""

import struct
from dataclasses import replace

from ansible_collections.chaos.network.plugins.module_utils._model.impairment import Slot
from ansible_collections.chaos.network.plugins.module_utils._tc import cls_bpf, fifo, htb, netem, tbf
from ansible_collections.chaos.network.plugins.module_utils._tc.netem import Netem
from ansible_collections.chaos.network.plugins.module_utils._tc.objects import Rate
from ansible_collections.chaos.network.plugins.module_utils._tc.plug import Plug
from ansible_collections.chaos.network.plugins.module_utils._tc.tbf import Tbf

NETEM = Netem(
    limit=1000,
    delay_ns=0x4000,
    jitter_ns=0x80,
    delay_correlation=1,
    loss=(2, 3),
    gemodel=(4, 5, 6, 7),
    duplicate=(8, 9),
    corrupt=(10, 11),
    reorder=(12, 13),
    gap=14,
    bytes_per_second=2**60,
    ecn=True,
    slot=Slot(15, 16, 17, 18),
    seed=19,
    table_id=20,
)
NETEM_BYTES = bytes.fromhex(
    "00010000 e8030000 02000000 0e000000 08000000 02000000"  # tc_netem_qopt
    "1000 0100 01000000 03000000 09000000"  # CORR
    "0a00 0200 ffff 0000 0100 0000"  # DELAY_DIST, padded
    "0c00 0300 0c000000 0d000000"  # REORDER
    "0c00 0400 0a000000 0b000000"  # CORRUPT
    "1800 0500 1400 0200 04000000 05000000 06000000 07000000"  # LOSS, holding NETEM_LOSS_GE
    "1400 0600 ffffffff 00000000 00000000 14000000"  # RATE
    "0c00 0800 0000000000000010"  # RATE64
    "0800 0700 01000000"  # ECN
    "0c00 0a00 0040000000000000"  # LATENCY64
    "0c00 0b00 8000000000000000"  # JITTER64
    "2c00 0c00 0f00000000000000 1000000000000000 11000000 12000000 0000000000000000 0000000000000000"  # SLOT
    "0c00 0e00 1300000000000000"  # PRNG_SEED
)
RETURN_ALL = bytes.fromhex("0600 00 00 ffffffff")


def attributes(data, offset=0):
    found = {}
    while offset < len(data):
        length, number = struct.unpack_from("=HH", data, offset)
        found[number] = data[offset + 4 : offset + length]
        offset += length + 3 & ~3
    return found


def test_netem_is_pinned():
    assert netem.encode(NETEM, [-1, 0, 1]) == NETEM_BYTES
    assert netem.decode(NETEM_BYTES) == NETEM


def test_netem_sends_zeros_because_a_change_keeps_what_it_omits():
    assert set(attributes(netem.encode(Netem(1), None), 24)) == {1, 3, 4, 6, 7, 10, 11, 12}


def test_a_delay_past_32_bits_of_ticks_and_a_zero_seed_survive():
    wanted = Netem(1, delay_ns=86400 * 10**9, seed=0)
    assert netem.decode(netem.encode(wanted, None)) == wanted


def test_a_seed_that_nobody_chose_is_left_to_the_kernel():
    assert netem.decode(netem.encode(Netem(1), None)).seed is None
    assert Netem(1, seed=99).satisfies(Netem(1))


def test_netem_reads_older_and_newer_kernels():
    assert netem.decode(NETEM_BYTES[:-12]) == replace(NETEM, seed=None)
    assert netem.decode(NETEM_BYTES + bytes.fromhex("0800 6300 01000000")) == NETEM
    assert netem.decode(NETEM_BYTES[:24]).delay_ns == 0x4000


def test_the_largest_slot_caps_are_no_caps():
    dumped = NETEM_BYTES.replace(bytes.fromhex("11000000 12000000"), bytes.fromhex("ffffff7f ffffff7f"))
    assert netem.decode(dumped).slot == Slot(15, 16)


def test_the_uniform_table_is_centred_and_spans_the_jitter():
    table = netem.uniform_table()
    assert (sum(table), min(table), max(table)) == (0, -8190, 8190)


def test_tbf_is_pinned():
    wanted = Tbf(bytes_per_second=1_250_000, burst_ticks=37850, limit=0x10000, burst_bytes=3028)
    data = bytes.fromhex(
        "2800 0100 00 01 0000 0000 0000 d0121300"  # PARMS, the rate
        "00 00 0000 0000 0000 00000000"  # the peak rate
        "00000100 da930000 00000000"  # limit, buffer, mtu
        "0800 0600 d40b0000"  # BURST
    )
    assert tbf.encode(wanted) == data
    assert vars(tbf.decode(data[:-8])) == vars(wanted)


def test_a_rate_past_32_bits_has_its_own_attribute():
    wanted = Tbf(2**36, 1, 1, 1)
    found = attributes(tbf.encode(wanted))
    assert (found[1][8:12], found[4]) == (b"\xff" * 4, bytes.fromhex("0000000010000000"))
    assert tbf.decode(tbf.encode(wanted)) == wanted


def test_htb_has_no_default_class_and_whole_structs():
    assert attributes(htb.Htb().payloads(False)[0])[2] == bytes.fromhex("03000000 0a000000") + bytes(12)
    sizes = {number: len(data) for number, data in attributes(htb.encode_class(Rate())).items()}
    assert sizes == {1: 44, 6: 8, 7: 8}


def test_a_class_reads_back_with_its_rate():
    for rate in (Rate(), Rate(125_000, 7), Rate(2**36, 7)):
        assert htb.decode_class(htb.encode_class(rate)) == rate


def test_the_largest_fifo_limit_is_unsigned():
    assert fifo.Fifo(2**31, in_bytes=True).payloads(changing=False) == (bytes.fromhex("00000080"),)
    assert fifo.decode(bytes.fromhex("00000080"), in_bytes=True).limit == 2**31


def test_a_plug_takes_one_command_in_each_message():
    limit, hold, release = map(bytes.fromhex, ("03000000 09000000", "00000000 00000000", "02000000 00000000"))
    assert Plug(9, stalled=True).payloads(changing=False) == (None, limit, hold)
    assert Plug().payloads(changing=True) == (release,)


def test_a_filter_and_its_redirect_are_pinned():
    plain = bytes.fromhex("0600 0400 0100 0000 0c00 0500") + RETURN_ALL  # OPS_LEN, OPS
    action = bytes.fromhex(
        "3800 0180 3400 0100"  # ACT, flagged as nested, and the first action
        "0b00 0100 6d697272656400 00"  # KIND
        "2400 0280 2000 0200"  # OPTIONS, MIRRED_PARMS
        "00000000 00000000 04000000 00000000 00000000 01000000 09000000"  # stolen, egress redirect, ifindex
    )
    assert (cls_bpf.encode(RETURN_ALL), cls_bpf.encode(RETURN_ALL, 9)) == (plain, plain + action)
    assert (cls_bpf.decode(plain), cls_bpf.decode(plain + action)) == ((RETURN_ALL, "", None), (RETURN_ALL, "", 9))
    assert cls_bpf.decode(plain + action[:-4] + bytes(4)) == (RETURN_ALL, "", 0)


def test_the_hook_stores_its_side_effects_in_front_of_its_verdict():
    assert cls_bpf.hook_code(3, claims=True) == bytes.fromhex("0000 00 00 03000000") + RETURN_ALL
    assert cls_bpf.hook_code(0, claims=False)[-4:] == bytes(4)
    assert cls_bpf.first_constant(cls_bpf.hook_code(3, claims=False)) == 3
