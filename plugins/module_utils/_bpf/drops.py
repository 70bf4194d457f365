"""The eBPF programs of `drop`. Each returns the class of the blackhole, or zero to hand the packet to the next filter.

They run under the lock of the root qdisc, one packet at a time, so plain loads and stores count exactly on any number
of processors. They have no loops and no pointer arithmetic, which the verifier denies to users without CAP_PERFMON.
"""

from __future__ import annotations

from .._model.drop import Flow, Quota, Window
from . import packet, predicate
from .classic import Assembler
from .matches import NEIGHBOUR_DISCOVERY
from .predicate import all_of, negated, within
from .translator import instruction, translate

STATE_BYTES = 16
_COUNT, _DRAWS = "*(u64 *)(r9 + 0)", "*(u64 *)(r9 + 8)"
# In struct __sk_buff. For a GSO bundle it counts the headers of every segment.
_WIRE_LENGTH = "*(u32 *)(r6 + 160)"

_GOLDEN_RATIO = 0x9E3779B97F4A7C15
_PROTOCOLS_WITH_PORTS = (6, 17, 132)
_CYCLES_IN_BLOCK = 8


def _program(body: str, blackhole: int) -> str:
    """The body goes to `keep`, or to `drop` by running off its end."""
    return f"""
        r6 = r1
        r9 = state
        {body}
    drop:
        w0 = {blackhole}
        exit
    keep:
        r0 = 0
        exit
    """


def _mix(register: str) -> str:
    """The output function of SplitMix64. It destroys r1."""

    def fold(bits: int) -> str:
        return f"r1 = {register}\nr1 >>= {bits}\n{register} ^= r1"

    return f"""
        {fold(30)}
        r1 = 0xBF58476D1CE4E5B9 ll
        {register} *= r1
        {fold(27)}
        r1 = 0x94D049BB133111EB ll
        {register} *= r1
        {fold(31)}
    """


def _key(seed: int, purpose: int) -> int:
    """So that two uses of one seed, or two nearby seeds, do not draw the same numbers."""
    return (seed * 0xD1342543DE82EF95 + (purpose << 56) + 1) % 2**64


def _chance(percent: float, seed: int | None, purpose: int) -> str:
    """Goes to `keep`, except in `percent` of cases. The kernel's generator takes no seed."""
    threshold = max(1, round(percent / 100 * 2**32))
    if threshold == 2**32:
        return ""
    if seed is None:
        return f"call get_prandom_u32\nif w0 >= {threshold} goto keep"
    return f"""
        r0 = {_DRAWS}
        r1 = {_GOLDEN_RATIO} ll
        r0 += r1
        {_DRAWS} = r0
        r1 = {_key(seed, purpose)} ll
        r0 += r1
        {_mix("r0")}
        if w0 >= {threshold} goto keep
    """


def nth(every: int, blackhole: int) -> str:
    body = f"""
        r0 = {_COUNT}
        r0 += 1
        {_COUNT} = r0
        if r0 < {every} goto keep
        r0 = 0
        {_COUNT} = r0
    """
    return _program(body, blackhole)


def quota(settings: Quota, seed: int | None, blackhole: int) -> str:
    body = f"""
        r0 = {_COUNT}
        r1 = {settings.size_bytes} ll
        if r0 >= r1 goto spent
        r1 = {_WIRE_LENGTH}
        r0 += r1
        {_COUNT} = r0
        goto keep
    spent:
        {_chance(settings.percent, seed, 0)}
    """
    return _program(body, blackhole)


def _jittered(nominal_ns: int, jitter_ns: int) -> str:
    """From a draw in the low 16 bits of r2, to a time within the jitter of the nominal one."""
    return f"""
        r2 &= 0xFFFF
        r1 = {2 * jitter_ns} ll
        r2 *= r1
        r2 /= 0xFFFF
        r1 = {nominal_ns - jitter_ns} ll
        r2 += r1
    """


def _uneven_cycles(settings: Window, key: int) -> str:
    """From the time since the start in r7, to the time within its cycle in r7 and that cycle's outage in r2.

    Cycles come in blocks whose second half mirrors the draws of the first. So each period is uniform, and a block has
    a fixed length: one division finds it, however long the link was silent.
    """
    half = _CYCLES_IN_BLOCK // 2
    steps = "".join(
        f"""
        r2 = r8
        r2 >>= {16 * (cycle % half)}
        r2 ^= {0xFFFF if cycle >= half else 0}
        {_jittered(settings.period_ns, settings.jitter_ns)}
        if r7 < r2 goto in_cycle
        r7 -= r2
        r0 += 1
        """
        for cycle in range(_CYCLES_IN_BLOCK - 1)
    )
    return f"""
        r1 = {_CYCLES_IN_BLOCK * settings.period_ns} ll
        r8 = r7
        r8 /= r1
        r7 %= r1
        r1 = {key} ll
        r8 += r1
        {_mix("r8")}
        r0 = r8                 ; r8 has the block's draws, and r0 counts on from them
        {steps}
    in_cycle:
        r2 = r0
        {_mix("r2")}
        {_jittered(settings.outage_ns, settings.jitter_ns)}
    """


def window(settings: Window, seed: int | None, origin_ns: int, blackhole: int) -> str:
    """`origin_ns` is when the window was set, on the kernel's boot-time clock."""
    if settings.jitter_ns:
        cycle = _uneven_cycles(settings, _key(origin_ns if seed is None else seed, 1))
    else:
        recur = f"r1 = {settings.period_ns} ll\nr7 %= r1" if settings.period_ns else ""
        cycle = f"{recur}\nr2 = {settings.outage_ns} ll"
    body = f"""
        call ktime_get_boot_ns
        r7 = r0
        r1 = {(origin_ns + settings.start_ns) % 2**64} ll
        r7 -= r1
        r1 = {2**63} ll
        if r7 >= r1 goto keep   ; before the start
        {cycle}
        if r7 >= r2 goto keep
        {_chance(settings.percent, seed, 2)}
    """
    return _program(body, blackhole)


def _headers(by_port: bool, ethernet: bool) -> str:
    """Ends the program for what belongs to no flow. A later fragment has no ports, and is lost with the first."""
    tests = [
        within(packet.ETHERTYPE, ((kind, kind) for kind in packet.IP_ETHERTYPES.values())),
        negated(NEIGHBOUR_DISCOVERY),
        *([within(packet.SRC_PORT, [(0, 0xFFFF)])] if by_port else []),
    ]
    code = Assembler()
    end = code.here
    entry = predicate.emit(code, all_of(tests), end, code.ret(0))
    return translate(code.finish(packet.prologue(code, packet.TRANSPORT, ethernet, entry)))


def _absorb(*fields: packet.Field) -> str:
    return "\n".join(f"{instruction(*field)}\nr8 += r0\n{_mix('r8')}" for field in fields)


def _end(end: str, fields: tuple[str, ...], key: int) -> str:
    """Adds the hash of one end to r9."""
    address = f"""
        {instruction(*packet.ETHERTYPE)}
        if w0 == {packet.IP_ETHERTYPES[6]} goto {end}_ipv6
        {_absorb(*packet.ADDRESSES[4, end])}
        goto {end}_hashed
    {end}_ipv6:
        {_absorb(*packet.ADDRESSES[6, end])}
    {end}_hashed:
    """
    has_port = "\n".join(f"if w0 == {number} goto {end}_port" for number in _PROTOCOLS_WITH_PORTS)
    port = f"""
        {instruction(*packet.PROTO)}
        {has_port}
        goto {end}_done
    {end}_port:
        {_absorb(packet.SRC_PORT if end == "src" else packet.DST_PORT)}
    {end}_done:
    """
    return f"""
        r8 = {key} ll
        {address if end in fields else ""}
        {port if f"{end}_port" in fields else ""}
        r9 += r8
    """


def flow(settings: Flow, seed: int | None, ethernet: bool, blackhole: int) -> str:
    """The hashes of the two ends are added, so both directions of a conversation get the same verdict."""
    fields, key = settings.fields, _key(seed or 0, 3)
    body = f"""
        {_headers("src_port" in fields or "dst_port" in fields, ethernet)}
        {instruction(*packet.PROTO) if "proto" in fields else "r0 = 0"}
        r9 = r0
        {_end("src", fields, key)}
        {_end("dst", fields, key)}
        {_mix("r9")}
        r9 %= {settings.one_in}
        if r9 != 0 goto keep
    """
    return _program(body, blackhole)
