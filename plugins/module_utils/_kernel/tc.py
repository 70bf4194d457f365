"""Traffic control messages: listing and writing qdiscs, classes and filters. Mirrors linux/rtnetlink.h."""

from __future__ import annotations

import socket
import struct
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from .._plan import handles
from .._plan.objects import BFIFO, NETEM, PFIFO, TBF, Fifo, Qdisc, Settings
from . import netem, tbf
from .attributes import U32, U64, numbers, unpack_attributes
from .netlink import Layout, Netlink, Reply, Request

NEW_QDISC, DELETE_QDISC, _GET_QDISC = 36, 37, 38
NEW_CLASS, DELETE_CLASS, _GET_CLASS = 40, 41, 42
NEW_FILTER, DELETE_FILTER, _GET_FILTER = 44, 45, 46
INGRESS_HOOK, EGRESS_HOOK = 0xFFFFFFF2, 0xFFFFFFF3

_MESSAGE = Layout(
    (("family", "I"), ("index", "i"), ("handle", "I"), ("parent", "I"), ("info", "I")),
    ((1, "KIND", "asciiz"), (2, "OPTIONS", "cdata"), (7, "STATS2", "cdata"), (11, "CHAIN", "uint32")),
)
_BARE = Layout(_MESSAGE.fields, ())
_INDEX_AND_HANDLE = struct.Struct("=4xiI")
# A filter for one protocol would miss VLAN-tagged frames.
_ALL_PROTOCOLS = socket.htons(3)

_BASIC, _QUEUE, _PACKETS64 = 1, 3, 8
_BASIC_STATS, _QUEUE_STATS = struct.Struct("=QI"), struct.Struct("=5I")


@dataclass(frozen=True)
class Filter:
    ours: bool
    chain: int
    priority: int
    options: bytes


def qdisc_request(kind: int, index: int, qdisc: Qdisc, options: bytes | None = None, flags: int = 0) -> Request:
    values = {"index": index, "handle": qdisc.handle, "parent": qdisc.parent, "KIND": qdisc.kind}
    return Request(_MESSAGE, kind, {**values, "OPTIONS": options} if options else values, flags)


def class_request(
    kind: int, index: int, classid: int, options: bytes | None = None, flags: int = 0, parent: int = 0
) -> Request:
    values = {"index": index, "handle": classid, "parent": parent or classid & ~0xFFFF}
    return Request(_MESSAGE, kind, {**values, "OPTIONS": options} if options else values, flags)


def filter_request(
    index: int, parent: int, chain: int, priority: int, options: bytes | None, flags: int = 0
) -> Request:
    """With no options it deletes the whole priority: deleting by handle fails for a program of over a page."""
    values = {"index": index, "parent": parent, "info": priority << 16 | _ALL_PROTOCOLS, "KIND": "bpf", "CHAIN": chain}
    if options is None:
        return Request(_MESSAGE, DELETE_FILTER, values)
    return Request(_MESSAGE, NEW_FILTER, {**values, "handle": handles.FILTER_HANDLE, "OPTIONS": options}, flags)


def counters_of(reply: Reply) -> dict[str, int]:
    found = unpack_attributes(reply.get("STATS2", b""))
    sent_bytes, packets = numbers(_BASIC_STATS, found.get(_BASIC))
    length, backlog, dropped, requeues, overlimits = numbers(_QUEUE_STATS, found.get(_QUEUE))
    return {
        "tx_bytes": sent_bytes,
        "tx_packets": max(packets, *numbers(U64, found.get(_PACKETS64))),
        "dropped": dropped,
        "overlimits": overlimits,
        "requeues": requeues,
        "backlog_bytes": backlog,
        "backlog_packets": length,
    }


def _settings(kind: str, options: bytes) -> Settings:
    if kind == NETEM:
        return netem.decode(options)
    if kind == TBF:
        return tbf.decode(options)
    return Fifo(numbers(U32, options)[0], kind == BFIFO) if kind in (PFIFO, BFIFO) else None


def qdisc_of(reply: Reply) -> Qdisc:
    settings = _settings(reply["KIND"], reply.get("OPTIONS", b""))
    return Qdisc(reply["KIND"], reply["handle"], reply["parent"], settings, counters_of(reply))


def list_qdiscs(netlink: Netlink, indexes: Collection[int]) -> dict[int, list[Qdisc]]:
    """By ifindex, without the kernel's defaults, which have handle 0. Older kernels list every interface."""

    def wanted(body: bytes) -> bool:
        index, handle = _INDEX_AND_HANDLE.unpack_from(body)
        return bool(handle) and index in indexes

    only = next(iter(indexes)) if len(indexes) == 1 else 0
    found = defaultdict(list)
    for reply in netlink.dump(Request(_MESSAGE, _GET_QDISC, {"index": only}), wanted):
        found[reply["index"]].append(qdisc_of(reply))
    return found


def list_slots(netlink: Netlink, index: int, root: int, lacking: bytes | None = None) -> list[int]:
    """With `lacking`, only those whose message does not have these bytes."""

    def wanted(body: bytes) -> bool:
        return bool(_INDEX_AND_HANDLE.unpack_from(body)[1] & ~0xFFFF == root) and not (lacking and lacking in body)

    replies = netlink.dump(Request(_BARE, _GET_CLASS, {"index": index, "parent": root}), wanted)
    return sorted(reply["handle"] & 0xFFFF for reply in replies)


def list_classes(netlink: Netlink, index: int, root: int, slots: range) -> list[Reply]:
    def wanted(body: bytes) -> bool:
        return _INDEX_AND_HANDLE.unpack_from(body)[1] - root in slots

    return netlink.dump(Request(_MESSAGE, _GET_CLASS, {"index": index, "parent": root}), wanted)


def list_filters(netlink: Netlink, index: int, parent: int) -> list[Filter]:
    """In the order in which they run. Each priority is also listed by itself, with no handle."""
    replies = netlink.dump(
        Request(_MESSAGE, _GET_FILTER, {"index": index, "parent": parent}),
        lambda body: bool(_INDEX_AND_HANDLE.unpack_from(body)[1]),
    )
    return [
        Filter(
            (reply["KIND"], reply["handle"]) == ("bpf", handles.FILTER_HANDLE),
            reply.get("CHAIN", 0),
            reply["info"] >> 16,
            reply.get("OPTIONS", b""),
        )
        for reply in replies
    ]
