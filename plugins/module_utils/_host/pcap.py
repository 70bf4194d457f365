"""Compiling pcap expressions with libpcap. Nothing is captured, so it needs no privilege."""

from __future__ import annotations

import contextlib
import ctypes
import functools

from .._model.errors import UnsupportedError

_NAMES = ("libpcap.so.1", "libpcap.so.0.8")
_DLT_ETHERNET, _DLT_RAW = 1, 12
_SNAP_BYTES = 262144
_NETMASK_UNKNOWN = 0xFFFFFFFF
_INSTRUCTION_BYTES = 8


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_uint), ("instructions", ctypes.c_void_p))


@functools.cache
def library() -> ctypes.CDLL:
    for name in _NAMES:
        with contextlib.suppress(OSError):
            found = ctypes.CDLL(name)
            found.pcap_open_dead.restype = ctypes.c_void_p
            found.pcap_geterr.restype = ctypes.c_char_p
            return found
    raise UnsupportedError(
        "drop.filter needs libpcap on this host. Install the package libpcap0.8 on Debian and Ubuntu, libpcap1 on "
        "SUSE, or libpcap elsewhere."
    )


def compile_expression(expression: str, optimise: bool, ethernet: bool) -> bytes:
    """Compiles an expression, or raises ValueError with libpcap's own words."""
    pcap, program = library(), _Program()
    handle = ctypes.c_void_p(pcap.pcap_open_dead(_DLT_ETHERNET if ethernet else _DLT_RAW, _SNAP_BYTES))
    if not handle:
        raise MemoryError
    try:
        netmask = ctypes.c_uint(_NETMASK_UNKNOWN)
        if pcap.pcap_compile(handle, ctypes.byref(program), expression.encode(), optimise, netmask):
            reason = pcap.pcap_geterr(handle).decode(errors="replace")
            raise ValueError(f"does not compile. libpcap says: {reason}. `man pcap-filter` has the syntax.")
        return ctypes.string_at(program.instructions, program.length * _INSTRUCTION_BYTES)
    finally:
        pcap.pcap_freecode(ctypes.byref(program))
        pcap.pcap_close(handle)
