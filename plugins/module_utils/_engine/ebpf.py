"""Loading the eBPF programs of filters."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator

from .._bpf import drops, extended
from .._host import bpf_syscall, clock
from .._model.errors import UnsupportedError
from .._tc.objects import Program


@contextlib.contextmanager
def loaded(program: Program) -> Iterator[int]:
    """Yields a descriptor. The program outlives the block only if a filter holds it."""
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
        with loaded(program):
            pass
