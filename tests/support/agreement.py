"""Checks applied states against all that `tc -j` shows of them."""

import pytest

from . import witness

# netem keeps order by way of a rate too high to slow anything down.
_ORDERING_BYTES_PER_SECOND = 10**12


class _Anything:
    def __eq__(self, other):
        return True

    __hash__ = None

    def __repr__(self):
        return "anything"


class _Enormous(_Anything):
    def __eq__(self, other):
        return other >= _ORDERING_BYTES_PER_SECOND

    __hash__ = None


def _close(value):
    """tc prints six digits, and rounds times down to microseconds by way of 64 ns ticks."""
    return pytest.approx(value, rel=1e-4, abs=1.1e-6)


def _loss(loss):
    if loss["model"] == "gilbert-elliott":
        percents = [loss[f"{name}_percent"] for name in ("p", "r", "bad_loss", "good_loss")]
    elif "correlation_percent" in loss:
        independent = 1 - loss["correlation_percent"] / 100
        percents = [loss["percent"] * independent, (100 - loss["percent"]) * independent, 100, 0]
    else:
        return {"loss-random": {"loss": _close(loss["percent"] / 100), "correlation": 0}}
    return {
        "loss-gemodel": {
            key: _close(value / 100) for key, value in zip(("p", "r", "1-h", "1-k"), percents, strict=True)
        }
    }


def _chance(name, wire):
    """A correlated threshold is compensated, so only packets can tell whether it is right."""
    correlation = wire.get("correlation_percent", 0) / 100
    return {name: _Anything() if correlation else _close(wire["percent"] / 100), "correlation": _close(correlation)}


def _netem(impairment):
    shown = {
        name: _chance(name, impairment[name]) for name in ("duplicate", "corrupt", "reorder") if name in impairment
    }
    if latency := impairment.get("latency"):
        seconds = {name: _close(latency.get(f"{name}_ns", 0) / 1e9) for name in ("delay", "jitter")}
        shown["delay"] = {**seconds, "correlation": 0}
        if latency.get("keep_order"):
            shown["rate"] = {
                "rate": _Enormous(),
                "packetoverhead": _Anything(),
                "cellsize": 0,
                "celloverhead": _Anything(),
            }
    if "loss" in impairment:
        shown.update(_loss(impairment["loss"]))
    if slot := impairment.get("slot"):
        delays = {f"{end}-delay": _close(slot[f"{end}_delay_ns"] / 1e9) for end in ("min", "max")}
        shown["slot"] = {**delays, **{cap: slot.get(cap, _Anything()) for cap in ("packets", "bytes")}}
    if not shown:
        return None
    return {
        **shown,
        "limit": impairment["limit"]["packets"] if "limit" in impairment else _Anything(),
        "ecn": impairment.get("ecn", False),
        "gap": impairment.get("reorder", {}).get("gap", 0),
    }


def _expected_stack(impairment):
    netem = _netem(impairment)
    stack = [("netem", netem)] if netem else []
    if rate := impairment.get("rate"):
        # The kernel gives the burst back as a time in whole ticks, which tc rounds to microseconds.
        burst = pytest.approx(rate["burst_bytes"], abs=2 + rate["bits_per_second"] / 8e6)
        tbf = {"rate": rate["bits_per_second"] // 8, "burst": burst}
        stack = [("tbf", tbf), *stack, ("pfifo", {"limit": impairment["queue"]["size"]})]
    return stack or [("pfifo", {"limit": 1000})]


def _in_full_frames(qdisc, frame_bytes):
    if qdisc["kind"] != "bfifo":
        return qdisc
    return {**qdisc, "kind": "pfifo", "options": {"limit": qdisc["options"]["limit"] / frame_bytes}}


def _shown_stack(qdiscs):
    ignored = {"tbf": ("lat", "limit"), "netem": ("seed",)}
    return [
        (
            qdisc["kind"],
            {key: value for key, value in qdisc["options"].items() if key not in ignored.get(qdisc["kind"], ())},
        )
        for qdisc in qdiscs
    ]


def _shown_stacks(qdiscs, device):
    roots = [qdisc for qdisc in qdiscs if qdisc["dev"] == device and qdisc.get("root") and qdisc["handle"] != "0:"]
    if roots and roots[0]["kind"] == "htb":
        parent = roots[0]["handle"]
        roots = [qdisc for qdisc in qdiscs if qdisc["dev"] == device and qdisc.get("parent", "").startswith(parent)]
    return [_shown_stack(witness.chain(qdiscs, root)) for root in roots]


def assert_tc_agrees(snapshot, interface, states):
    """Each applied state is one stack of qdiscs with its settings, plus a sink for `drop`. There is nothing else."""
    helper = f"chaos-{snapshot['links'][interface]['ifindex']:x}"
    qdiscs = [_in_full_frames(qdisc, snapshot["links"][interface]["mtu"] + 14) for qdisc in snapshot["qdiscs"]]
    for direction, device in (("egress", interface), ("ingress", helper)):
        shown = _shown_stacks(qdiscs, device)
        impairments = [state["impairment"] for state in states if state["direction"] == direction]
        sinks = [[("blackhole", {})] for impairment in impairments if "drop" in impairment]
        expected = [*map(_expected_stack, impairments), *sinks]
        assert len(shown) == len(expected), f"{device} has {shown}, not {expected}"
        for stack in expected:
            assert stack in shown, f"{device} has {shown}, without {stack}"
        for stack in shown:
            assert stack in expected, f"{device} has {stack}, which is none of {expected}"
