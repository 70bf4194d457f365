"""Applying and clearing over and over in one process, and looking for what that leaves behind."""

import ctypes
import functools
import gc
import itertools
import os
import platform
import struct
import sys

from ansible_collections.chaos.network.plugins.module_utils import api

from . import processes, witness

_CACHE = type(functools.lru_cache(print))
_BPF = {"x86_64": 321}.get(platform.machine(), 280)
_PROG_GET_NEXT_ID, _MAP_GET_NEXT_ID = 11, 12
CHEAP = [{"rate": "1mbit"}, {"rate": "2mbit", "match": {"port": 80}}, {"drop": {"nth": 7}}]
# Deleting a device or starting the runner takes tens of milliseconds, so these come seldom.
COSTLY = [{"rate": "1mbit", "direction": "both"}, {"rate": "1mbit", "expire": "1h"}]


def bpf_objects(command):
    libc, ids, last = ctypes.CDLL(None), set(), 0
    while libc.syscall(_BPF, command, query := ctypes.create_string_buffer(struct.pack("=I", last), 12), 12) == 0:
        last = struct.unpack_from("=I", query, 4)[0]
        ids.add(last)
    return ids


def all_bpf_objects():
    return {(command, found) for command in (_PROG_GET_NEXT_ID, _MAP_GET_NEXT_ID) for found in bpf_objects(command)}


def cycle(netns, count, made):
    for number, cheap in zip(range(count), itertools.cycle(CHEAP)):
        rule = COSTLY[number // 20 % 2] if number % 20 == 0 else cheap
        earlier = all_bpf_objects() if "drop" in rule else None
        api.impair(netns=netns, interface="eth0", **rule)
        if earlier is not None:
            made |= all_bpf_objects() - earlier
            made &= all_bpf_objects()
        api.clear(netns=netns, interface="eth0")


def allocated_blocks():
    """Without what is in caches of a fixed size, such as the description of each new helper device."""
    for found in gc.get_objects():
        if type(found) is _CACHE and found.cache_parameters()["maxsize"]:
            found.cache_clear()
    gc.collect()
    return sys.getallocatedblocks()


def assert_cycles_leak_nothing(network, host, cycles):
    """No descriptor, device, BPF object, process or memory. The caller is inside `host`."""
    other = network.namespace()
    other.add_interfaces("eth0")
    start, made = witness.snapshot(other), set()
    cycle(other.name, 60, made)
    descriptors, blocks = set(os.listdir("/proc/self/fd")), allocated_blocks()

    cycle(other.name, cycles, made)

    assert made
    assert set(os.listdir("/proc/self/fd")) == descriptors
    assert witness.snapshot(other) == start
    # Even one block lost in each cycle would show in the long run.
    assert allocated_blocks() - blocks < 1000
    processes.wait_until(lambda: not made & all_bpf_objects() and not processes.runners(host))
