"""A device's PCI address and its offloads, by ioctl. Mirrors linux/ethtool.h."""

from __future__ import annotations

import fcntl
import os
import re
import socket
import struct
from array import array
from collections.abc import Mapping

from .._model.errors import KernelError

_SIOCETHTOOL = 0x8946
_GDRVINFO, _GSTRINGS, _GSSET_INFO, _GFEATURES, _SFEATURES = 0x03, 0x1B, 0x37, 0x3A, 0x3B
_FEATURE_NAMES = 4
_NAME_BYTES = 32
_DRVINFO_BYTES, _BUS_INFO = 196, slice(100, 132)
_PCI_ADDRESS = re.compile(rb"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7](?=\0)")


def _call(name: str, request: bytes, answer_bytes: int = 0) -> bytes:
    """In the thread's namespace. Only a change needs privilege."""
    buffer = array("B", request + bytes(answer_bytes))
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as handle:
            fcntl.ioctl(handle, _SIOCETHTOOL, struct.pack("16sP16x", os.fsencode(name), buffer.buffer_info()[0]))
    except OSError as error:
        raise KernelError(error.errno or 0, f"{error.strerror} (ethtool on {name})") from None
    return buffer.tobytes()


def pci_address(name: str) -> str | None:
    try:
        found = _PCI_ADDRESS.match(_call(name, struct.pack("=I", _GDRVINFO), _DRVINFO_BYTES)[_BUS_INFO])
    except KernelError:
        return None
    return found[0].decode() if found else None


def _feature_names(name: str) -> list[str]:
    (count,) = struct.unpack_from("=I", _call(name, struct.pack("=IIQ", _GSSET_INFO, 0, 1 << _FEATURE_NAMES), 4), 16)
    table = _call(name, struct.pack("=III", _GSTRINGS, _FEATURE_NAMES, count), count * _NAME_BYTES)[12:]
    return [text.rstrip(b"\0").decode() for (text,) in struct.iter_unpack(f"{_NAME_BYTES}s", table)]


def offloads(name: str) -> dict[str, bool]:
    """The features that are on or asked for, each with whether asking can turn it off."""
    names = _feature_names(name)
    words = (len(names) + 31) // 32
    blocks = list(struct.iter_unpack("=4I", _call(name, struct.pack("=II", _GFEATURES, words), 16 * words)[8:]))
    found = {}
    for number, feature in enumerate(names):
        changeable, requested, active, _never = (word >> number % 32 & 1 for word in blocks[number // 32])
        if active or (changeable and requested):
            found[feature] = bool(changeable and requested)
    return found


def set_offloads(name: str, wanted: Mapping[str, bool]) -> None:
    names = _feature_names(name)
    blocks = [[0, 0] for _word in range(0, len(names), 32)]
    for number, feature in enumerate(names):
        if feature in wanted:
            blocks[number // 32][0] |= 1 << number % 32
            blocks[number // 32][1] |= wanted[feature] << number % 32
    _call(name, b"".join(struct.pack("=II", *pair) for pair in ((_SFEATURES, len(blocks)), *blocks)))
