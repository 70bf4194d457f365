"""Sending the steps of a plan to the kernel."""

from __future__ import annotations

import errno
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from .._model.errors import ChaosError, KernelError, UnsupportedError
from .._model.rule import EGRESS, INGRESS
from .._plan import handles
from .._plan.objects import HTB, REDIRECT, Fifo, Netem, State, Tbf
from .._plan.operations import (
    CHANGE,
    CREATE,
    DELETE,
    REPLACE,
    ClassStep,
    FilterStep,
    HelperStep,
    HookStep,
    QdiscStep,
    Step,
    TxqueuelenStep,
)
from . import clock, cls_bpf, htb, links, netem, netlink, tbf, tc
from .attributes import U32
from .netlink import Netlink, Reply, Request
from .privilege import lacks_net_admin

if TYPE_CHECKING:
    from .._plan.gates import Stage

_FLAGS = {CREATE: netlink.CREATE | netlink.EXCLUSIVE, REPLACE: netlink.CREATE | netlink.REPLACE, CHANGE: 0}


def lacks_module(module: str) -> UnsupportedError:
    return UnsupportedError(
        f"This kernel has no {module} module. Install the package that has it: kernel-modules-extra on the RHEL "
        "family and Fedora, linux-modules-extra-$(uname -r) on Ubuntu, or a standard linux-image on Debian. "
        "A container uses its host's modules."
    )


def _table(step: QdiscStep, settings: Netem) -> Sequence[int] | None:
    """A change with no table keeps the one in the kernel, which is all that can be done once its file is gone."""
    if not settings.table_id:
        return netem.uniform_table() if step.action == CHANGE else None
    from . import table_files

    table = table_files.by_id(settings.table_id) if step.action == CHANGE else table_files.require(settings.table_id)
    return table.entries if table else None


def _qdisc_options(step: QdiscStep) -> bytes | None:
    settings = step.qdisc.settings
    if isinstance(settings, Netem):
        return netem.encode(settings, _table(step, settings))
    if isinstance(settings, Tbf):
        return tbf.encode(settings)
    if isinstance(settings, Fifo):
        return U32.pack(settings.limit)
    if settings:
        from .shapers import encode_command

        return encode_command(settings)
    return htb.QDISC_OPTIONS if step.qdisc.kind == HTB else None


def _class_options(step: ClassStep) -> bytes:
    if not step.shaper:
        return htb.CLASS_OPTIONS
    from .shapers import encode

    return encode(step.shaper)


def _missing_module(step: Step, error: KernelError) -> str | None:
    if isinstance(step, QdiscStep) and step.action in (CREATE, REPLACE) and error.code == errno.ENOENT:
        named = "sch_ingress" if step.qdisc.kind == "clsact" else f"sch_{step.qdisc.kind}"
        return named if "parent" not in str(error) and "class" not in str(error) else None
    if isinstance(step, (FilterStep, HookStep)) and error.code == errno.ENOENT:
        return "act_mirred" if "action" in str(error) else "cls_bpf" if "classifier" in str(error) else None
    return "ifb" if isinstance(step, HelperStep) and "Unknown device type" in str(error) else None


class Writer:
    """Writes to one interface and its helper."""

    def __init__(self, socket: Netlink, state: State) -> None:
        self._socket = socket
        self._link = state.link
        self._helper = state.helper

    def device(self, direction: str) -> int:
        if direction == EGRESS:
            return self._link.index
        self._helper = self._helper or links.find_link(self._socket, handles.helper_name(self._link.index))
        if not self._helper:
            raise KernelError(errno.ENODEV)
        return self._helper.index

    def _hook_request(self, step: HookStep) -> Request:
        redirects = step.hook == REDIRECT
        code = cls_bpf.hook_code(step.traces, redirects)
        options = cls_bpf.encode(code, self.device(INGRESS) if redirects else 0) if step.hook else None
        return tc.filter_request(self._link.index, tc.INGRESS_HOOK, 0, handles.HOOK_PRIORITY, options, _FLAGS[REPLACE])

    def _link_request(self, step: Step) -> Request:
        if isinstance(step, TxqueuelenStep):
            return links.set_txqueuelen(self._link.index, step.packets)
        if isinstance(step, HelperStep) and step.action == CREATE:
            return links.add_helper(handles.helper_name(self._link.index), handles.HELPER_MTU + step.traces)
        return links.delete_link(self.device(INGRESS))

    def _request(self, direction: str, step: Step) -> Request:
        index = self.device(direction)
        if isinstance(step, QdiscStep):
            if step.action == DELETE:
                return tc.qdisc_request(tc.DELETE_QDISC, index, step.qdisc)
            return tc.qdisc_request(tc.NEW_QDISC, index, step.qdisc, _qdisc_options(step), _FLAGS[step.action])
        if isinstance(step, ClassStep):
            if step.action == DELETE:
                return tc.class_request(tc.DELETE_CLASS, index, step.classid)
            return tc.class_request(
                tc.NEW_CLASS, index, step.classid, _class_options(step), _FLAGS[step.action], step.parent
            )
        if isinstance(step, FilterStep):
            options = None if step.action == DELETE else cls_bpf.encode(step.program.code)
            return tc.filter_request(index, step.parent, step.chain, step.program.priority, options, _FLAGS[CREATE])
        return self._hook_request(step) if isinstance(step, HookStep) else self._link_request(step)

    def _explained(self, step: Step, error: KernelError) -> ChaosError:
        if error.code == errno.EPERM:
            return lacks_net_admin()
        module = _missing_module(step, error)
        if module:
            return lacks_module(module)
        return KernelError(error.code, f"{error.detail}, while {self._link.name} was being changed")

    def _write_stage(self, direction: str, step: FilterStep, origin: Callable[[], int]) -> None:
        from . import stages

        index, stage = self.device(direction), cast("Stage", step.program)
        with stages.options(stage, step.parent, self._link.ethernet, origin) as options:
            flags = _FLAGS[step.action]
            self._socket.write(tc.filter_request(index, step.parent, step.chain, stage.priority, options, flags))

    def write(self, direction: str, step: Step, origin: Callable[[], int] = clock.now_ns) -> None:
        """`origin` gives the time from which a new window of `drop` counts."""
        try:
            if isinstance(step, FilterStep) and step.writes_stage:
                self._write_stage(direction, step, origin)
            else:
                self._socket.write(self._request(direction, step))
        except KernelError as error:
            raise self._explained(step, error) from error

    def echo(self, direction: str, step: QdiscStep | ClassStep) -> Reply:
        """Writes, and returns the object as the kernel then holds it."""
        try:
            request = self._request(direction, step)
            return self._socket.get(replace(request, flags=request.flags | netlink.ECHO))
        except KernelError as error:
            raise self._explained(step, error) from error
