"""Finding out what this kernel can do by trying it, on a device that carries no traffic."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from .._host import namespaces
from .._host.privilege import NET_ADMIN, SYS_ADMIN, has_capability
from .._model.errors import ChaosError, UnsupportedError
from .._model.rule import EGRESS
from .._netlink import links, tc
from .._netlink.connection import Netlink
from .._netlink.links import Link
from .._plan.planner import CLSACT
from .._plan.steps import CREATE, REPLACE, ClassStep, FilterStep, HookStep, IfbStep, QdiscStep, Step
from .._store import handles
from .._tc import cls_bpf
from .._tc.htb import Htb
from .._tc.netem import Netem
from .._tc.objects import (
    HTB,
    INGRESS_HOOK,
    NETEM,
    PLUG,
    REDIRECT,
    SEED,
    SEVERAL_DUPLICATING,
    TBF,
    Program,
    Qdisc,
    Settings,
    State,
)
from .._tc.plug import Plug
from .._tc.tbf import Tbf
from .snapshot import qdisc_of
from .writer import Writer

_ROOT = 1 << 16


def _qdisc(settings: Settings, major: int = 1, parent: int = tc.ROOT) -> Step:
    return QdiscStep(REPLACE, Qdisc(settings.kind, major << 16, parent, settings))


_CLASSES = (_qdisc(Htb()), ClassStep(CREATE, _ROOT | 1), ClassStep(CREATE, _ROOT | 2))
_EXPERIMENTS: dict[str, tuple[Step, ...]] = {
    **dict.fromkeys((NETEM, SEED), (_qdisc(Netem(1)),)),
    TBF: (_qdisc(Tbf(125_000, 0, 1, 1 << 18)),),
    PLUG: (_qdisc(Plug()),),
    HTB: (*_CLASSES, FilterStep(CREATE, _ROOT, 0, Program(cls_bpf.hook_code(0, claims=False), 1))),
    INGRESS_HOOK: (IfbStep(CREATE), QdiscStep(CREATE, CLSACT), HookStep(REDIRECT)),
    SEVERAL_DUPLICATING: (*_CLASSES, _qdisc(Netem(1), 2, _ROOT | 1), _qdisc(Netem(1, duplicate=(1, 0)), 3, _ROOT | 2)),
}


@contextlib.contextmanager
def _scratch_device() -> Iterator[tuple[Netlink, Link | None]]:
    """Yields the loopback of a new namespace or, without CAP_SYS_ADMIN, an ifb that belongs to no interface."""
    private = has_capability(SYS_ADMIN)
    with namespaces.inside(None) if private else contextlib.nullcontext():
        socket = Netlink()
    with contextlib.closing(socket):
        if private:
            yield socket, links.find_link(socket, 1)
            return
        name = handles.ifb_name(1 << 31 | int.from_bytes(os.urandom(3), "big"))
        socket.write(links.add_ifb(name, handles.IFB_MTU))
        link = links.find_link(socket, name)
        try:
            yield socket, link
        finally:
            for device in (link, link and links.find_link(socket, handles.ifb_name(link.index))):
                if device:
                    socket.write(links.delete_link(device.index))


def _experiment(socket: Netlink, link: Link, feature: str) -> ChaosError | None:
    writer = Writer(socket, State(link))
    try:
        for step in _EXPERIMENTS[feature]:
            writer.write(EGRESS, step)
    except ChaosError as error:
        return error
    qdiscs = map(qdisc_of, tc.list_qdiscs(socket, [link.index])[link.index] if feature == SEED else ())
    ignored = any(isinstance(qdisc.settings, Netem) and qdisc.settings.seed is None for qdisc in qdiscs)
    return UnsupportedError("This kernel's netem ignores seeds.") if ignored else None


def refusals(features: set[str]) -> dict[str, ChaosError] | None:
    """Tries these features, and returns the error of each that fails. Returns None where we may not try."""
    if not has_capability(NET_ADMIN):
        return None
    found = {}
    try:
        for feature in sorted(features):
            with _scratch_device() as (socket, link):
                refusal = _experiment(socket, link, feature) if link else None
            if refusal:
                found[feature] = refusal
    except ChaosError:
        return None
    return found


def lacks(feature: str) -> bool:
    return feature in (refusals({feature}) or {})
