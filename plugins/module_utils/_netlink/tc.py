"""Traffic control messages: listing and writing qdiscs, classes and filters. Their options stay as bytes here."""

from __future__ import annotations

import errno
import socket
from collections import defaultdict
from collections.abc import Collection, Iterator

from .._model.errors import KernelError
from .connection import ECHO, Netlink
from .library import Layout
from .messages import Reply, Request

NEW_QDISC, DELETE_QDISC, _GET_QDISC = 36, 37, 38
NEW_CLASS, DELETE_CLASS, _GET_CLASS = 40, 41, 42
NEW_FILTER, DELETE_FILTER, _GET_FILTER = 44, 45, 46
ROOT, CLSACT_PARENT, INGRESS_HOOK, EGRESS_HOOK = 0xFFFFFFFF, 0xFFFFFFF1, 0xFFFFFFF2, 0xFFFFFFF3

_STATS = Layout("rtnl.tcmsg.common.stats2", ((4, "TCA_STATS_APP", "cdata"), (8, "TCA_STATS_PKT64", "uint64")))
MESSAGE = Layout(
    "rtnl.tcmsg.tcmsg", ((2, "TCA_OPTIONS", "cdata"), (7, "TCA_STATS2", _STATS), (11, "TCA_CHAIN", "uint32"))
)
# A filter for one protocol would miss VLAN-tagged frames.
_ALL_PROTOCOLS = socket.htons(3)
# What the kernel answers where there is no qdisc, only its own placeholder, or no such device.
_ABSENT = (errno.ENOENT, errno.EINVAL, errno.ENODATA, errno.ENODEV)
_QUEUE_COUNTERS = {
    "dropped": "drops",
    "overlimits": "overlimits",
    "requeues": "requeues",
    "backlog_bytes": "backlog",
    "backlog_packets": "qlen",
}


def counters(reply: Reply | None) -> dict[str, int]:
    """Decodes the counters of a qdisc or a class."""
    stats = reply.get("TCA_STATS2", {}) if reply else {}
    basic, queue = stats.get("TCA_STATS_BASIC", {}), stats.get("TCA_STATS_QUEUE", {})
    return {
        "tx_bytes": basic.get("bytes", 0),
        "tx_packets": max(basic.get("packets", 0), stats.get("TCA_STATS_PKT64", 0)),
        **{name: queue.get(field, 0) for name, field in _QUEUE_COUNTERS.items()},
    }


def request(
    message: int, index: int, handle: int, parent: int, kind: str | None, options: bytes | None = None, flags: int = 0
) -> Request:
    """Makes a request about a qdisc or a class."""
    values = {"index": index, "handle": handle, "parent": parent, "TCA_KIND": kind, "TCA_OPTIONS": options}
    return Request(MESSAGE, message, values, flags)


def filter_request(
    index: int, parent: int, chain: int, priority: int, handle: int, options: bytes | None, flags: int = 0
) -> Request:
    """Sets a BPF filter. With no options it deletes the priority: by handle that fails for a program of over a page."""
    values = {"index": index, "parent": parent, "info": priority << 16 | _ALL_PROTOCOLS, "TCA_CHAIN": chain}
    if options is None:
        return Request(MESSAGE, DELETE_FILTER, {**values, "TCA_KIND": "bpf"})
    return Request(MESSAGE, NEW_FILTER, {**values, "handle": handle, "TCA_KIND": "bpf", "TCA_OPTIONS": options}, flags)


def list_classes(netlink: Netlink, index: int, qdisc: int = 0) -> list[Reply]:
    """Lists the classes of one qdisc, or of all on the device."""
    return netlink.dump(Request(MESSAGE, _GET_CLASS, {"index": index, "parent": qdisc}))


def _qdiscs_one_by_one(netlink: Netlink, index: int) -> Iterator[Reply]:
    """Asks for each qdisc by its parent. The kernel also sends the answers to whoever monitors tc."""
    for parent in (ROOT, CLSACT_PARENT, *(reply["handle"] for reply in list_classes(netlink, index) if reply["info"])):
        try:
            yield netlink.get(Request(MESSAGE, _GET_QDISC, {"index": index, "parent": parent}, ECHO))
        except KernelError as error:
            if error.code not in _ABSENT:
                raise


def list_qdiscs(netlink: Netlink, indexes: Collection[int]) -> dict[int, list[Reply]]:
    """Lists qdiscs by ifindex, without the kernel's defaults, which have handle 0. Older kernels dump every device."""
    only = next(iter(indexes)) if len(indexes) == 1 else 0
    replies = netlink.dump_across_devices(Request(MESSAGE, _GET_QDISC, {"index": only}))
    if replies is None:
        replies = [reply for index in indexes for reply in _qdiscs_one_by_one(netlink, index)]
    found = defaultdict(list)
    for reply in replies:
        if reply["handle"] and reply["index"] in indexes:
            found[reply["index"]].append(reply)
    return found


def list_filters(netlink: Netlink, index: int, parent: int, chain: int | None = None) -> list[Reply]:
    """Lists filters in the order in which they run. Each priority also comes by itself, with no handle."""
    replies = netlink.dump(Request(MESSAGE, _GET_FILTER, {"index": index, "parent": parent, "TCA_CHAIN": chain}))
    return [reply for reply in replies if reply["handle"]]
