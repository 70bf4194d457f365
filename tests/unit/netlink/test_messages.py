"""Messages are made and read by pyroute2's classes, with our additions."""

import struct

import pytest

from ansible_collections.chaos.network.plugins.module_utils._netlink import library, links, messages, tc
from ansible_collections.chaos.network.plugins.module_utils._netlink.library import Layout
from ansible_collections.chaos.network.plugins.module_utils._tc import cls_bpf, fifo, htb, netem, plug, tbf
from ansible_collections.chaos.network.plugins.module_utils._tc.objects import Rate

NUMBERED = Layout(attributes=((1, "ONE", "cdata"), (2, "TWO", "cdata"), (3, "THREE", "cdata")))
CHAIN_9 = struct.pack("=IHHII", 44, 44, 0, 0, 0) + bytes(20) + bytes.fromhex("0800 0b00 09000000")


def stock():
    return library.load().modules["pyroute2.netlink"]


def test_attributes_are_padded_and_none_is_left_out():
    assert messages.pack(NUMBERED, ONE=b"a", TWO=None, THREE=b"") == bytes.fromhex("0500 0100 61000000 0400 0300")


def test_attribute_flags_and_a_broken_tail_are_ignored():
    reply = messages.Reply(tc.MESSAGE, bytes(20) + bytes.fromhex("0500 0280 61000000 0000 0b00 ffff"))
    assert (reply.get("TCA_OPTIONS"), reply.get("TCA_CHAIN")) == (b"a", None)
    assert messages.unpack(NUMBERED, bytes.fromhex("0500 0180 61000000"))["ONE"] == b"a"


def test_a_request_is_pinned():
    request = tc.request(tc.NEW_QDISC, 7, 0x10000, tc.ROOT, "tbf", b"ab", flags=0x400)
    assert messages.encode(request, 1, 9) == bytes.fromhex(
        "34000000 2400 0104 09000000 00000000"  # nlmsghdr
        "00000000 07000000 00000100 ffffffff 00000000"  # tcmsg
        "0800 0100 74626600 0600 0200 6162 0000"  # KIND, OPTIONS
    )


def test_a_subclass_has_its_own_attributes_after_its_parent_has_been_used():
    parent = stock().rtnl.tcmsg.tcmsg
    parent(CHAIN_9).decode()
    assert parent._nlmsg_base__compiled_nla, "pyroute2 has renamed the flag that our subclasses reset"

    ours = library.message_class(Layout("rtnl.tcmsg.tcmsg", ((11, "TCA_OURS", "uint32"),)))(CHAIN_9)
    ours.decode()
    theirs = parent(CHAIN_9)
    theirs.decode()

    assert isinstance(ours, parent)
    assert (ours.get_attr("TCA_OURS"), theirs.get_attr("TCA_OURS")) == (9, None)


@pytest.fixture
def classes_at_work(monkeypatch):
    """Lists the ancestors of each object of pyroute2's that encodes or decodes."""
    found = {"encode": set(), "decode": set()}
    for method, names in found.items():
        original = getattr(stock().nlmsg_base, method)

        def spy(self, *arguments, original=original, names=names):
            names.update(ancestor.__module__ for ancestor in type(self).__mro__)
            return original(self, *arguments)

        monkeypatch.setattr(stock().nlmsg_base, method, spy)
    return found


def reply_to(request):
    return messages.Reply(request.layout, messages.encode(request, 0, 0)[messages.HEADER.size :])


# Codecs keep what they have made, so each has a value that no other test uses.
@pytest.mark.parametrize(
    ("module", "there_and_back"),
    [
        ("tcmsg.sched_netem", lambda: netem.decode(netem.encode(netem.Netem(424242), None))),
        ("tcmsg.sched_tbf", lambda: tbf.decode(tbf.encode(tbf.Tbf(424242, 1, 1, 1)))),
        ("tcmsg.sched_htb", lambda: htb.decode_class(htb.encode_class(Rate(424242, 1)))),
        ("tcmsg.sched_pfifo", lambda: fifo.decode(*fifo.Fifo(424242).payloads(False), in_bytes=False)),
        ("tcmsg.sched_plug", lambda: messages.unpack(plug._OPTIONS, plug.Plug(424242).payloads(True)[0])),
        ("tcmsg.sched_bpf", lambda: cls_bpf.decode(cls_bpf.encode(bytes(8), 424242))),
        ("tcmsg", lambda: reply_to(tc.request(tc.NEW_QDISC, 1, 0, 0, "424242")).get("TCA_KIND")),
        ("ifinfmsg", lambda: reply_to(links.set_txqueuelen(1, 424242)).get("IFLA_TXQLEN")),
    ],
)
def test_each_codec_goes_through_the_class_that_pyroute2_has_for_it(classes_at_work, module, there_and_back):
    assert there_and_back()
    assert f"pyroute2.netlink.rtnl.{module}" in classes_at_work["decode"]
    assert f"pyroute2.netlink.rtnl.{module}" in classes_at_work["encode"]
