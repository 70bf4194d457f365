"""Loading eBPF programs through bpf(2), and having classic ones checked. Mirrors linux/bpf.h."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import socket
import struct
from collections.abc import Callable, Iterator

from .._model.errors import UnsupportedError
from .privilege import BPF, SYS_ADMIN, has_capability

# By the start of the machine's name: the call's number for a 32-bit and for a 64-bit process.
_SYSTEM_CALLS = {
    ("x86_64", "i386", "i486", "i586", "i686"): (357, 321),
    ("aarch64", "arm"): (386, 280),
    ("riscv", "loongarch"): (280, 280),
    ("ppc",): (361, 361),
    ("s390",): (351, 351),
}
_MAP_CREATE, _PROG_LOAD = 0, 5
_ARRAY, _SCHED_CLS = 2, 3
_MAP = struct.Struct("=4I")  # type, key size, value size, entries
_PROGRAM = struct.Struct("=IIQQ24x16s")  # type, instructions and their address, licence, name
_INSTRUCTION_BYTES = 8
_SO_ATTACH_FILTER = 26
# The verifier gives up with EAGAIN when a signal arrives.
_ATTEMPTS = 5


def _refusal(code: int) -> UnsupportedError:
    if code != errno.EPERM:
        return UnsupportedError(
            f"needs eBPF, which this kernel refused ({os.strerror(code)}). Use Linux 5.8 or later, with bpf(2)."
        )
    if not (has_capability(BPF) or has_capability(SYS_ADMIN)):
        return UnsupportedError(
            "needs CAP_BPF. Use `become: true`, give a container `--cap-add BPF`, or grant it with the role "
            "chaos.network.chaos_setcap."
        )
    return UnsupportedError(
        "needs CAP_BPF outside any user namespace, which a rootless container cannot have. Run it on the host. "
        "Otherwise a seccomp or SELinux policy forbids bpf(2) or, before Linux 5.11, `ulimit -l` is too low."
    )


def _call(command: int, attributes: bytes) -> int:
    machine = os.uname().machine
    numbers = next((pair for names, pair in _SYSTEM_CALLS.items() if machine.startswith(names)), None)
    if not numbers:
        raise UnsupportedError(f"needs bpf(2), whose number on {machine} we do not know. Use `filter` or `loss`.")
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    number, buffer = numbers[ctypes.sizeof(ctypes.c_void_p) == 8], ctypes.create_string_buffer(attributes)
    for _attempt in range(_ATTEMPTS):
        result: int = syscall(ctypes.c_long(number), ctypes.c_long(command), buffer, ctypes.c_long(len(attributes)))
        if result >= 0:
            return result
        if ctypes.get_errno() != errno.EAGAIN:
            break
    raise _refusal(ctypes.get_errno())


@contextlib.contextmanager
def _opened(command: int, attributes: bytes) -> Iterator[int]:
    descriptor = _call(command, attributes)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def loaded(name: str, assemble: Callable[[int], bytes], state_bytes: int) -> Iterator[int]:
    """Loads a program, and yields its descriptor. It outlives the block only if a filter holds it.

    `assemble` gets the descriptor of its memory. The message of an UnsupportedError lacks its subject.
    """
    with _opened(_MAP_CREATE, _MAP.pack(_ARRAY, 4, state_bytes, 1)) as state:
        code = assemble(state)
        buffers = [ctypes.create_string_buffer(data) for data in (code, b"GPL")]
        count = len(code) // _INSTRUCTION_BYTES
        request = _PROGRAM.pack(_SCHED_CLS, count, *map(ctypes.addressof, buffers), name.encode())
        with _opened(_PROG_LOAD, request) as program:
            yield program


def takes_classic(code: bytes) -> bool:
    """Whether the kernel takes classic code, tried on a socket. Only there is the memory for it limited."""
    buffer = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // _INSTRUCTION_BYTES, ctypes.addressof(buffer))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as unconnected:
        try:
            unconnected.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
        except OSError as error:
            return error.errno != errno.EINVAL
    return True
