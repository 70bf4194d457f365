"""Sending the steps of a plan to the kernel."""

from __future__ import annotations

import contextlib
import errno
import functools
from collections.abc import Iterable, Iterator

from .._bpf import drops, extended
from .._host import bpf_syscall, clock
from .._host.privilege import lacks_net_admin
from .._model.errors import ChaosError, KernelError, UnsupportedError
from .._model.rule import EGRESS, INGRESS
from .._netlink import connection, links, tc
from .._netlink.connection import Netlink
from .._netlink.messages import Reply, Request
from .._plan import steps
from .._plan.steps import CHANGE, CREATE, DELETE, REPLACE, ClassStep, FilterStep, HookStep, IfbStep, QdiscStep, Step
from .._store import handles
from .._tc import cls_bpf, htb
from .._tc.objects import REDIRECT, Program, State

_FLAGS = {CREATE: connection.CREATE | connection.EXCLUSIVE, REPLACE: connection.CREATE | connection.REPLACE, CHANGE: 0}


def lacks_module(module: str) -> UnsupportedError:
    return UnsupportedError(
        f"This kernel has no {module} module. Install the package that has it: kernel-modules-extra on the RHEL "
        "family and Fedora, linux-modules-extra-$(uname -r) on Ubuntu, or a standard linux-image on Debian. "
        "A container uses its host's modules."
    )


def _missing_module(step: Step, error: KernelError) -> str | None:
    if isinstance(step, steps.Together):
        return next(filter(None, (_missing_module(one, error) for one in step.steps)), None)
    if isinstance(step, QdiscStep) and step.action in (CREATE, REPLACE) and error.code == errno.ENOENT:
        named = "sch_ingress" if step.qdisc.kind == "clsact" else f"sch_{step.qdisc.kind}"
        return named if "parent" not in str(error) and "class" not in str(error) else None
    if isinstance(step, (FilterStep, HookStep)) and error.code == errno.ENOENT:
        return "act_mirred" if "action" in str(error) else "cls_bpf" if "classifier" in str(error) else None
    return "ifb" if isinstance(step, IfbStep) and "Unknown device type" in str(error) else None


@contextlib.contextmanager
def _loaded(program: Program) -> Iterator[int]:
    """Loads an eBPF program, and yields its descriptor. It outlives the block only if a filter holds it."""
    listing = program.listing(clock.namespace_offset_ns()) if program.listing else ""
    name, assemble = f"chaos_{program.option.rpartition('.')[2]}", functools.partial(extended.assemble, listing)
    with contextlib.ExitStack() as held:
        try:
            descriptor = held.enter_context(bpf_syscall.loaded(name, assemble, drops.STATE_BYTES))
        except UnsupportedError as error:
            raise UnsupportedError(f"{program.option} {error}", program.option) from None
        yield descriptor


def rehearse(programs: Iterable[Program]) -> None:
    """Raises what writing these would, and attaches nothing."""
    for program in programs:
        with _loaded(program):
            pass


def _qdisc_requests(index: int, step: QdiscStep) -> Iterator[Request]:
    qdisc, flags = step.qdisc, _FLAGS.get(step.action, 0)
    if step.action == DELETE:
        yield tc.request(tc.DELETE_QDISC, index, qdisc.handle, qdisc.parent, qdisc.kind)
        return
    for options in qdisc.settings.payloads(step.action == CHANGE) if qdisc.settings else [None]:
        yield tc.request(tc.NEW_QDISC, index, qdisc.handle, qdisc.parent, qdisc.kind, options, flags)
        flags = _FLAGS[CHANGE]


def _class_request(index: int, step: ClassStep) -> Request:
    root = step.classid & ~0xFFFF
    if step.action == DELETE:
        return tc.request(tc.DELETE_CLASS, index, step.classid, root, None)
    options = htb.encode_class(step.rate)
    return tc.request(tc.NEW_CLASS, index, step.classid, root | step.parent, None, options, _FLAGS[step.action])


def _filter_request(index: int, step: FilterStep, loaded: contextlib.ExitStack) -> Request:
    program, options = step.program, None
    if step.action != DELETE and program.listing:
        options = cls_bpf.encode_extended(loaded.enter_context(_loaded(program)), program.label)
    elif step.action != DELETE:
        options = cls_bpf.encode(program.code)
    flags = _FLAGS.get(step.action, 0)
    return tc.filter_request(index, step.parent, step.chain, program.priority, handles.FILTER_HANDLE, options, flags)


class Writer:
    """Writes to one interface and its ifb."""

    def __init__(self, netlink: Netlink, state: State) -> None:
        self._netlink = netlink
        self._link = state.link
        self._ifb = state.ifb

    def device(self, direction: str) -> int:
        if direction == EGRESS:
            return self._link.index
        self._ifb = self._ifb or links.find_link(self._netlink, handles.ifb_name(self._link.index))
        if not self._ifb:
            raise KernelError(errno.ENODEV)
        return self._ifb.index

    def _interface_request(self, step: Step) -> Request:
        index = self._link.index
        if isinstance(step, HookStep):
            redirects = step.hook == REDIRECT
            code = cls_bpf.hook_code(step.side_effects, redirects)
            options = cls_bpf.encode(code, self.device(INGRESS) if redirects else 0) if step.hook else None
            where = (tc.INGRESS_HOOK, 0, handles.HOOK_PRIORITY, handles.FILTER_HANDLE)
            return tc.filter_request(index, *where, options, _FLAGS[REPLACE])
        if isinstance(step, steps.TxqueuelenStep):
            return links.set_txqueuelen(index, step.packets)
        if isinstance(step, IfbStep) and step.action == CREATE:
            return links.add_ifb(handles.ifb_name(index), handles.IFB_MTU + step.side_effects)
        return links.delete_link(self.device(INGRESS))

    def _requests(self, index: int, step: Step, loaded: contextlib.ExitStack) -> list[Request]:
        if isinstance(step, steps.Together):
            return [request for one in step.steps for request in self._requests(index, one, loaded)]
        if isinstance(step, QdiscStep):
            return list(_qdisc_requests(index, step))
        if isinstance(step, ClassStep):
            return [_class_request(index, step)]
        return [_filter_request(index, step, loaded) if isinstance(step, FilterStep) else self._interface_request(step)]

    def _explained(self, step: Step, error: KernelError) -> ChaosError:
        if error.code == errno.EPERM:
            return lacks_net_admin()
        if module := _missing_module(step, error):
            return lacks_module(module)
        return KernelError(error.code, f"{error.detail}, while {self._link.name} was being changed")

    def write(self, direction: str, step: Step, echo: bool = False) -> Reply | None:
        """Takes a step. With `echo` it returns the object as the kernel then holds it."""
        try:
            with contextlib.ExitStack() as loaded:
                requests = self._requests(self.device(direction), step, loaded)
                last = requests.pop() if echo else None
                if requests:
                    self._netlink.write(*requests)
                return self._netlink.get(last._replace(flags=last.flags | connection.ECHO)) if last else None
        except KernelError as error:
            raise self._explained(step, error) from error
