"""The BPF filter, and its action that redirects to an ifb. Mirrors linux/pkt_cls.h and tc_act/tc_mirred.h."""

from __future__ import annotations

import functools
from typing import NamedTuple

from .._bpf import classic
from .._bpf.classic import INSTRUCTION
from .._netlink import messages
from .._netlink.library import Layout
from .._netlink.messages import nest

# pyroute2 has both attributes of classic code as numbers.
_OPTIONS = Layout("rtnl.tcmsg.sched_bpf.options", ((4, "TCA_BPF_OPS_LEN", "uint16"), (5, "TCA_BPF_OPS", "cdata")))
_STOLEN, _EGRESS_REDIRECT = 4, 1


class Filter(NamedTuple):
    """The options of a filter. `redirect` is None without an action, and 0 if its device is gone."""

    code: bytes
    label: str
    redirect: int | None


def encode(code: bytes, redirect_to: int = 0) -> bytes:
    mirred = nest(TCA_MIRRED_PARMS=nest(action=_STOLEN, eaction=_EGRESS_REDIRECT, ifindex=redirect_to))
    actions = nest(TCA_ACT_PRIO_1=nest(TCA_ACT_KIND="mirred", TCA_ACT_OPTIONS=mirred)) if redirect_to else None
    return messages.pack(_OPTIONS, TCA_BPF_OPS_LEN=len(code) // INSTRUCTION.size, TCA_BPF_OPS=code, TCA_BPF_ACT=actions)


def encode_extended(descriptor: int, label: str) -> bytes:
    return messages.pack(_OPTIONS, TCA_BPF_FD=descriptor, TCA_BPF_NAME=f"chaos {label}")


@functools.lru_cache(maxsize=256)
def decode(data: bytes) -> Filter:
    """The label of an eBPF filter follows the first word of its name."""
    found = messages.unpack(_OPTIONS, data)
    redirect = None
    for action in found.get("TCA_BPF_ACT", {}).get("repeated", ()):
        is_mirred = isinstance(action, dict) and action.get("TCA_ACT_KIND") == "mirred"
        redirect = action["TCA_ACT_OPTIONS"]["TCA_MIRRED_PARMS"]["ifindex"] if is_mirred else 0
    return Filter(found.get("TCA_BPF_OPS", b""), str(found.get("TCA_BPF_NAME", "")).partition(" ")[2], redirect)


def hook_code(side_effects: int, claims: bool) -> bytes:
    """Returns a program that claims every packet or none. Its first instruction only stores a number."""
    return INSTRUCTION.pack(classic.LD_IMM, 0, 0, side_effects) + classic.verdict(0xFFFFFFFF if claims else 0)


def first_constant(code: bytes) -> int:
    return int(INSTRUCTION.unpack_from(code)[-1]) if code else 0
