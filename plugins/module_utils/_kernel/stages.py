"""Turning the stages of a gate into filters."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from .._bpf import classic, drops, expressions
from .._model.drop import EBPF_MODES, FILTER, FLOW, NTH, QUOTA, WINDOW, Flow, Quota, Window
from .._model.errors import UnsupportedError
from .._model.values import read
from .._plan import handles, stage_notes
from .._plan.gates import EXIT, Stage
from . import bpf, clock, cls_bpf, pcap

_SAMPLES = {NTH: 2, QUOTA: Quota(1, 50), WINDOW: Window(0, 1, 50, 2, 1), FLOW: Flow(2)}


def _is_extended(stage: Stage) -> bool:
    """Dropping every packet takes no counter, and so no CAP_BPF."""
    return stage.kind in EBPF_MODES and (stage.kind, stage.settings) != (NTH, 1)


def _listing(stage: Stage, ethernet: bool, sink: int) -> str:
    if stage.kind == NTH:
        return drops.nth(stage.settings, sink)
    if stage.kind == QUOTA:
        return drops.quota(stage.settings, stage.seed, sink)
    if stage.kind == WINDOW:
        return drops.window(stage.settings, stage.seed, (stage.origin_ns or 0) - clock.namespace_offset_ns(), sink)
    return drops.flow(stage.settings, stage.seed, ethernet, sink)


@contextlib.contextmanager
def _loaded(stage: Stage, ethernet: bool, sink: int) -> Iterator[int]:
    with contextlib.ExitStack() as stack:
        try:
            loading = bpf.loaded(f"chaos_{stage.kind}", _listing(stage, ethernet, sink), drops.STATE_BYTES)
            program = stack.enter_context(loading)
        except UnsupportedError as error:
            raise UnsupportedError(f"drop.{stage.kind} {error}") from None
        yield program


def _compiled(expression: str, ethernet: bool, sink: int) -> bytes:
    code = expressions.program(
        expression, functools.partial(pcap.compile_expression, ethernet=ethernet), ethernet, sink
    )
    if not bpf.takes_classic(code):
        raise ValueError("compiles to a program that the kernel refuses, as the loop of protochain is. Do without it.")
    return code


def _classic(stage: Stage, classid: int, ethernet: bool) -> bytes:
    """An unreadable eBPF program cannot be rebuilt, so a rollback leaves in its place one that does nothing."""
    sink = handles.sink_class(classid)
    if stage.kind == FILTER:
        code = read("drop.filter", stage.settings, functools.partial(_compiled, ethernet=ethernet, sink=sink))
    elif stage.kind in (NTH, EXIT):
        verdict = classid & ~0xFFFF | stage.settings[0] if stage.kind == EXIT else sink
        code = classic.INSTRUCTION.pack(classic.RET, 0, 0, verdict)
    else:
        return classic.INSTRUCTION.pack(classic.RET, 0, 0, 0)
    return stage_notes.append_to(code, stage, classid)


@contextlib.contextmanager
def options(stage: Stage, classid: int, ethernet: bool, origin: Callable[[], int]) -> Iterator[bytes]:
    """The options of the stage's filter, good for as long as the block runs. A new window counts from `origin`."""
    if not _is_extended(stage):
        yield cls_bpf.encode(stage.code or _classic(stage, classid, ethernet))
        return
    if stage.kind == WINDOW and stage.origin_ns is None:
        stage = replace(stage, origin_ns=origin())
    with _loaded(stage, ethernet, handles.sink_class(classid)) as program:
        yield cls_bpf.encode_extended(program, stage_notes.encode(stage, classid, bpf.tag_of(program)))


def rehearse(stages: Iterable[tuple[Stage, bool]]) -> None:
    """Raises what writing these would, each on a link with or without Ethernet, and attaches nothing."""
    # The writes that follow reuse what is compiled here. An earlier task's code may have stale addresses for names.
    pcap.compile_expression.cache_clear()
    for stage, ethernet in stages:
        with options(stage, handles.FIRST_GATE, ethernet, clock.now_ns):
            pass


def _works(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except UnsupportedError:
        return False
    return True


def loadable_modes() -> list[str]:
    samples = (Stage(kind=mode, settings=settings) for mode, settings in _SAMPLES.items())
    return [stage.kind for stage in samples if _works(functools.partial(rehearse, [(stage, True)]))]


def has_libpcap() -> bool:
    return _works(pcap.library)
