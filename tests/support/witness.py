"""What iproute2 sees in a namespace: an account of the kernel's state that owes nothing to the collection."""

import contextlib
import json
import select
import socket

_RTMGRP_TC = 8
_STEADY_LINK_KEYS = ("ifindex", "ifname", "ifalias", "mtu", "qdisc", "txqlen", "master", "address")


def qdiscs(namespace, interface=None, counters=False):
    """The qdiscs of one interface or of all, as `tc -j` has them."""
    options = ["-s"] if counters else []
    shown = json.loads(namespace.run("tc", "-j", *options, "qdisc", "show"))
    return [qdisc for qdisc in shown if interface in (None, qdisc["dev"])]


def stack(namespace, interface):
    """The interface's qdiscs from the top down, for as long as each has one child. A lone rule starts below our htb."""
    shown = qdiscs(namespace, interface)
    root, *below = chain(shown, next(qdisc for qdisc in shown if qdisc.get("root")))
    return below if below and root["kind"] == "htb" and root["handle"].startswith("7ca") else [root, *below]


def chain(shown, top):
    """`top` and the qdiscs of `shown` below it, for as long as each has one child."""
    children = [
        qdisc
        for qdisc in shown
        if qdisc["dev"] == top["dev"] and qdisc.get("parent", "").startswith(top["handle"]) and qdisc is not top
    ]
    return [top, *chain(shown, children[0])] if len(children) == 1 else [top]


def kinds(namespace, interface):
    return [qdisc["kind"] for qdisc in stack(namespace, interface)]


def options(namespace, interface, kind):
    """The options of the interface's only qdisc of this kind."""
    (found,) = (qdisc for qdisc in qdiscs(namespace, interface) if qdisc["kind"] == kind)
    return found["options"]


def filters(namespace, interface, hook):
    """The filters on `ingress`, `egress` or `root`, in the order in which they run."""
    shown = json.loads(namespace.run("tc", "-j", "filter", "show", "dev", interface, hook))
    return [entry for entry in shown if "options" in entry]


def links(namespace):
    return {link["ifname"]: link for link in json.loads(namespace.run("ip", "-j", "link", "show"))}


def snapshot(namespace):
    """Every link, qdisc, class and filter, with no clock or counter: equal snapshots mean an equal set-up."""
    try:
        return _snapshot(namespace)
    except RuntimeError as error:
        # It takes several commands, and an expiry can delete an ifb between two of them.
        if "Cannot find device" not in str(error):
            raise
    return snapshot(namespace)


def _snapshot(namespace):
    shown = sorted(qdiscs(namespace), key=lambda qdisc: (qdisc["dev"], qdisc["handle"], qdisc.get("parent", "")))
    queries = []
    for qdisc in shown:
        qdisc.pop("refcnt", None)
        qdisc.get("options", {}).pop("direct_packets_stat", None)
        device = qdisc["dev"]
        if qdisc["kind"] == "htb":
            queries += [f"class show dev {device}", f"filter show dev {device}"]
        elif qdisc["kind"] in ("clsact", "ingress"):
            queries += [f"filter show dev {device} ingress", f"filter show dev {device} egress"]
    return {
        "links": {
            name: {"up": "UP" in link["flags"], **{key: link.get(key) for key in _STEADY_LINK_KEYS}}
            for name, link in links(namespace).items()
        },
        "qdiscs": shown,
        "classes and filters": sorted(namespace.tc(*queries).splitlines()) if queries else [],
    }


def outline(namespace):
    """A snapshot without the handles and indexes, which differ when the same set-up is built a second time."""
    seen = snapshot(namespace)
    return {
        "links": {name: {**link, "ifindex": None, "address": None} for name, link in seen["links"].items()},
        "qdiscs": sorted((qdisc["dev"], qdisc["kind"], json.dumps(qdisc.get("options"))) for qdisc in seen["qdiscs"]),
        "classes and filters": len(seen["classes and filters"]),
    }


@contextlib.contextmanager
def watching(namespace):
    """Yield `written(timeout_s=0)`: has the kernel announced a write to a qdisc, class or filter since the start?"""
    with namespace.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as monitor:
        monitor.bind((0, _RTMGRP_TC))
        yield lambda timeout_s=0: bool(select.select([monitor], [], [], timeout_s)[0])


@contextlib.contextmanager
def untouched(namespace):
    """Fail if the block changes anything. A traffic-control write counts even when it is undone."""
    before = snapshot(namespace)
    with watching(namespace) as written:
        yield
        assert not written(), "the kernel announced a traffic-control write"
    assert snapshot(namespace) == before
