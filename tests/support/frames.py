"""Packets built byte by byte, for shapes that no ordinary socket sends."""

import ipaddress
import struct
from dataclasses import dataclass

from . import traffic
from .network import CLIENT_MAC, SERVER_MAC

DOT1Q, DOT1AD = 0x8100, 0x88A8
IPV4_SHAPES = ("plain", "options", "longest-options", "first-fragment", "later-fragment")
IPV6_SHAPES = ("plain", "hop-by-hop", "header-chain", "authenticated", "first-fragment", "later-fragment")

_EXPERIMENTAL_ETHERTYPE = 0x88B5
_PROTOCOLS = {"tcp": 6, "udp": 17, "sctp": 132, "gre": 47}
_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _DESTINATION = 0, 43, 44, 51, 60
_FLOW_LABEL = 0xFEDCB
_TRAILER = struct.Struct("!4sI")
_TRAILER_MAGIC = b"test"

# Each header's type, and its bytes after the "next header" field.
_IPV6_EXTENSIONS = {
    "plain": [],
    "hop-by-hop": [(_HOP_BY_HOP, bytes([0, 1, 4, 0, 0, 0, 0]))],
    "header-chain": [
        (_HOP_BY_HOP, bytes([0, 1, 4, 0, 0, 0, 0])),
        (_ROUTING, bytes([2, 253, 0]) + bytes(20)),
        (_DESTINATION, bytes([1, 0x1E, 12]) + bytes(12)),
    ],
    "authenticated": [(_AUTHENTICATION, bytes([4]) + bytes(22))],
    "first-fragment": [(_FRAGMENT, struct.pack("!BHI", 0, 1, 7))],
    "later-fragment": [(_FRAGMENT, struct.pack("!BHI", 0, 185 << 3, 8))],
}
_IPV4_OPTIONS = {"options": b"\x01" * 4, "longest-options": b"\x01" * 40}
_IPV4_FRAGMENT_FIELD = {"first-fragment": 0x2000, "later-fragment": 185}


@dataclass(frozen=True)
class Packet:
    """One packet. The bytes of the two ports are always there, also where they only look like ports."""

    src: str
    dst: str
    proto: str = "udp"
    src_port: int = 40000
    dst_port: int = 9
    shape: str = "plain"
    tags: tuple = ()  # (protocol, tag control) pairs, the outer one first
    is_ip: bool = True  # False sends the same bytes under another EtherType
    traffic_class: int = 0  # the DSCP, then two bits of ECN

    @property
    def version(self):
        return 6 if ":" in self.src else 4

    @property
    def vlan(self):
        return self.tags[0][1] & 0xFFF if self.tags else None

    def ip_bytes(self, number):
        payload = struct.pack("!HH", self.src_port, self.dst_port) + bytes(20) + _TRAILER.pack(_TRAILER_MAGIC, number)
        addresses = ipaddress.ip_address(self.src).packed + ipaddress.ip_address(self.dst).packed
        if self.version == 4:
            return _ipv4(addresses, _PROTOCOLS.get(self.proto, 1), self.shape, payload, self.traffic_class)
        return _ipv6(addresses, _PROTOCOLS.get(self.proto, 58), self.shape, payload, self.traffic_class)

    def ethernet_bytes(self, number):
        ethertype = {4: 0x0800, 6: 0x86DD}[self.version] if self.is_ip else _EXPERIMENTAL_ETHERTYPE
        addresses = bytes.fromhex((SERVER_MAC + CLIENT_MAC).replace(":", ""))
        tags = b"".join(struct.pack("!HH", *tag) for tag in self.tags)
        return addresses + tags + struct.pack("!H", ethertype) + self.ip_bytes(number)


def _ipv4(addresses, protocol, shape, payload, traffic_class):
    options = _IPV4_OPTIONS.get(shape, b"")
    length = 20 + len(options)
    fragment = _IPV4_FRAGMENT_FIELD.get(shape, 0)
    start = struct.pack("!BBHHHBB", 0x40 | length // 4, traffic_class, length + len(payload), 1, fragment, 64, protocol)
    checksum = -int.from_bytes(start + addresses + options, "big") % 0xFFFF
    return start + struct.pack("!H", checksum) + addresses + options + payload


def _ipv6(addresses, protocol, shape, payload, traffic_class):
    for header_type, body in reversed(_IPV6_EXTENSIONS[shape]):
        protocol, payload = header_type, bytes([protocol]) + body + payload
    return (
        struct.pack("!IHBB", 6 << 28 | traffic_class << 20 | _FLOW_LABEL, len(payload), protocol, 64)
        + addresses
        + payload
    )


def dropped(link, packets, ethernet=True, **options):
    """Send each packet once from client to server, and return those that did not arrive."""
    build = Packet.ethernet_bytes if ethernet else Packet.ip_bytes
    frames = [build(packet, number) for number, packet in enumerate(packets)]
    trailers = {frame[-_TRAILER.size :] for frame in traffic.carry(link, frames, ethernet, **options)}
    return [packet for packet, frame in zip(packets, frames, strict=True) if frame[-_TRAILER.size :] not in trailers]
