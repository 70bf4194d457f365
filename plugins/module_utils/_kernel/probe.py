"""Finding out what this kernel can do by trying it, on a device that carries no traffic."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from .._model.errors import ChaosError, UnsupportedError
from .._model.rule import EGRESS
from .._plan import handles
from .._plan.features import INGRESS_HOOK, SCOPES, SEED, SEVERAL_DUPLICATING
from .._plan.objects import HTB, NETEM, PLUG, REDIRECT, TBF, Link, Netem, Program, Qdisc, State, Tbf
from .._plan.operations import CREATE, REPLACE, ClassStep, FilterStep, HelperStep, HookStep, QdiscStep, Step
from .._plan.planner import CLSACT
from . import cls_bpf, links, namespaces, tc
from .netlink import Netlink
from .privilege import NET_ADMIN, SYS_ADMIN, has_capability
from .writer import Writer

_HTB = Qdisc(HTB, handles.root_handle(HTB, zero_txqueuelen=False), handles.ROOT_PARENT)
_SPLIT: tuple[Step, ...] = (
    QdiscStep(REPLACE, _HTB),
    ClassStep(CREATE, _HTB.handle | 1),
    ClassStep(CREATE, _HTB.handle | 2),
)
_EXPERIMENTS: dict[str, tuple[Step, ...]] = {
    NETEM: (QdiscStep(REPLACE, Qdisc(NETEM, 1 << 16, handles.ROOT_PARENT, Netem(1))),),
    TBF: (QdiscStep(REPLACE, Qdisc(TBF, 2 << 16, handles.ROOT_PARENT, Tbf(125_000, 0, 1, 0, 1 << 18))),),
    PLUG: (QdiscStep(REPLACE, Qdisc(PLUG, 5 << 16, handles.ROOT_PARENT)),),
    SCOPES: (*_SPLIT, FilterStep(CREATE, _HTB.handle, 0, Program(cls_bpf.hook_code(0, claims=False), 1))),
    INGRESS_HOOK: (HelperStep(CREATE), QdiscStep(CREATE, CLSACT), HookStep(REDIRECT)),
    SEVERAL_DUPLICATING: (
        *_SPLIT,
        QdiscStep(REPLACE, Qdisc(NETEM, 3 << 16, _HTB.handle | 1, Netem(1))),
        QdiscStep(REPLACE, Qdisc(NETEM, 4 << 16, _HTB.handle | 2, Netem(1, duplicate=(1, 0)))),
    ),
}


@contextlib.contextmanager
def _scratch_device() -> Iterator[tuple[Netlink, Link | None]]:
    """The loopback of a new namespace or, without CAP_SYS_ADMIN, a helper device that belongs to no interface."""
    private = has_capability(SYS_ADMIN)
    with namespaces.inside(None) if private else contextlib.nullcontext():
        socket = Netlink()
    with contextlib.closing(socket):
        if private:
            yield socket, links.find_link(socket, 1)
            return
        name = handles.helper_name(1 << 31 | int.from_bytes(os.urandom(3), "big"))
        socket.write(links.add_helper(name, handles.HELPER_MTU))
        link = links.find_link(socket, name)
        try:
            yield socket, link
        finally:
            for device in (link, link and links.find_link(socket, handles.helper_name(link.index))):
                if device:
                    socket.write(links.delete_link(device.index))


def _experiment(socket: Netlink, link: Link, feature: str) -> ChaosError | None:
    writer = Writer(socket, State(link))
    try:
        for step in _EXPERIMENTS[NETEM if feature == SEED else feature]:
            writer.write(EGRESS, step)
    except ChaosError as error:
        return error
    settings = [qdisc.settings for qdisc in tc.list_qdiscs(socket, [link.index])[link.index]] if feature == SEED else []
    ignored = any(isinstance(item, Netem) and not item.takes_seed for item in settings)
    return UnsupportedError("This kernel's netem ignores seeds.") if ignored else None


def refusals(features: set[str]) -> dict[str, ChaosError] | None:
    """Why each of these features that does not work does not. None where we may not try."""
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
