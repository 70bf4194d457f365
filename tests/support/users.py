"""Running part of a test as a user who has only some capabilities."""

import ctypes
import os
import struct

from . import processes

NET_ADMIN, NET_RAW, BPF = 12, 13, 39

_NOBODY = 65534
_PR_SET_KEEPCAPS = 8
_CAPABILITY_VERSION_3 = 0x20080522


def _become(capabilities):
    libc = ctypes.CDLL(None)
    high, low = divmod(sum(1 << number for number in capabilities), 1 << 32)
    assert libc.prctl(_PR_SET_KEEPCAPS, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    os.setgroups([])
    os.setgid(_NOBODY)
    os.setuid(_NOBODY)
    header = ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITY_VERSION_3, 0))
    assert libc.capset(header, struct.pack("=6I", low, low, 0, high, high, 0)) == 0


def run_with(capabilities, function):
    """Runs in a child process."""

    def limited():
        _become(capabilities)
        function()

    assert processes.exit_codes(limited) == [0]
