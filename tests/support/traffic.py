"""Test traffic between namespaces: numbered UDP probes, crafted frames and one TCP flow."""

import contextlib
import itertools
import select
import socket
import statistics
import struct
import threading
import time
from dataclasses import dataclass

from .network import SERVER_IPV4

FULL_FRAME_BYTES = 1514
TCP_PAYLOAD_BYTES = 1448
ECN_CAPABLE, ECN_MARKED = 0b10, 0b11

_HEADER_BYTES = {socket.AF_INET: 42, socket.AF_INET6: 62}
_PROBE = struct.Struct("!I")
_TIMESPEC = struct.Struct("@ll")
_SO_SNDBUFFORCE, _SO_RCVBUFFORCE, _SO_TIMESTAMPNS = 32, 33, 35
_ETH_P_ALL, _ETH_P_IP, _ETH_P_IPV6 = 0x0003, 0x0800, 0x86DD
_UDP_SEGMENT, _FRAMES_IN_BUNDLE = 103, 40
_BUFFER_BYTES = 256 << 20
_LONGEST_STREAM_S = 120


def _family(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def _roomy_socket(namespace, *arguments):
    """A socket whose buffers neither hold the sender back nor lose what arrives."""
    opened = namespace.socket(*arguments)
    opened.setsockopt(socket.SOL_SOCKET, _SO_SNDBUFFORCE, _BUFFER_BYTES)
    opened.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
    return opened


@dataclass(frozen=True)
class Arrival:
    number: int
    at_ns: int
    ecn: int


@dataclass(frozen=True)
class Report:
    """What became of numbered probes. Arrivals are in the order, and at the times, that the kernel received them."""

    sent_at_ns: list
    arrivals: list
    frame_bytes: int

    @property
    def sent(self):
        return len(self.sent_at_ns)

    @property
    def numbers(self):
        return [arrival.number for arrival in self.arrivals]

    @property
    def lost(self):
        return sorted(set(range(self.sent)) - set(self.numbers))

    @property
    def loss_percent(self):
        return 100 * len(self.lost) / self.sent

    @property
    def duplicated(self):
        seen = set()
        return [number for number in self.numbers if number in seen or seen.add(number)]

    @property
    def overtaken(self):
        """The probes that arrived after a later one."""
        numbers = self.numbers
        return [number for number, top in zip(numbers, itertools.accumulate(numbers, max), strict=True) if number < top]

    @property
    def delays_ms(self):
        return [(arrival.at_ns - self.sent_at_ns[arrival.number]) / 1e6 for arrival in self.arrivals]

    @property
    def median_delay_ms(self):
        return statistics.median(self.delays_ms)

    def bits_per_second(self, frames):
        """The median rate over runs of so many frames. A stall of the machine spoils only the run that it falls in."""
        times = [arrival.at_ns for arrival in self.arrivals]
        span_ns = statistics.median(end - start for start, end in zip(times, times[frames:], strict=False))
        return frames * self.frame_bytes * 8e9 / span_ns


class Flow(contextlib.ExitStack):
    """Numbered UDP probes from a link's client to `address`, which its server holds."""

    def __init__(self, link, address=SERVER_IPV4, port=5201, source_port=0, frame_bytes=100, ecn=0):
        super().__init__()
        family = _family(address)
        self._destination = (address, port)
        self._frame_bytes = frame_bytes
        self._padding = bytes(frame_bytes - _HEADER_BYTES[family] - _PROBE.size)
        self._sent_at_ns = []
        self._receiver = self.enter_context(_roomy_socket(link.server, family, socket.SOCK_DGRAM))
        self._receiver.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self._receiver.bind(self._destination)
        self._sender = self.enter_context(_roomy_socket(link.client, family, socket.SOCK_DGRAM))
        self._sender.bind(("", source_port))
        if ecn:
            self._sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, ecn)
            self._receiver.setsockopt(socket.IPPROTO_IP, socket.IP_RECVTOS, 1)
        # The kernel turns receive timestamps on from a work queue.
        time.sleep(0.01)

    def send(self, count, per_second=None, stopped=None):
        """Send on a fixed schedule, or with no `per_second` as fast as possible."""
        start = time.monotonic()
        for index in range(count):
            if per_second and (wait_s := start + index / per_second - time.monotonic()) > 0:
                time.sleep(wait_s)
            if stopped and stopped.is_set():
                return
            payload = _PROBE.pack(len(self._sent_at_ns)) + self._padding
            self._sent_at_ns.append(time.time_ns())
            self._sender.sendto(payload, self._destination)

    def send_bundled(self, count):
        """Send in GSO bundles, which outrun any rate that a test asks for."""
        self._sender.setsockopt(socket.SOL_UDP, _UDP_SEGMENT, _PROBE.size + len(self._padding))
        for first in range(0, count, _FRAMES_IN_BUNDLE):
            numbers = range(len(self._sent_at_ns), len(self._sent_at_ns) + min(_FRAMES_IN_BUNDLE, count - first))
            self._sent_at_ns += [time.time_ns()] * len(numbers)
            self._sender.sendto(b"".join(_PROBE.pack(number) + self._padding for number in numbers), self._destination)

    @contextlib.contextmanager
    def streaming(self, per_second):
        """Send from a thread for as long as the block runs."""
        stopped = threading.Event()
        thread = threading.Thread(target=self.send, args=(per_second * _LONGEST_STREAM_S, per_second, stopped))
        thread.start()
        try:
            yield self
        finally:
            stopped.set()
            thread.join(_LONGEST_STREAM_S)

    def report(self, quiet_s=2.0):
        """Collect until every probe is in, or nothing has come for `quiet_s`. Shorten that where loss is expected."""
        arrivals, missing = [], set(range(len(self._sent_at_ns)))
        while True:
            try:
                payload, ancillary, _flags, _source = self._receiver.recvmsg(_PROBE.size, 128, socket.MSG_DONTWAIT)
            except BlockingIOError:
                if missing and select.select([self._receiver], [], [], quiet_s)[0]:
                    continue
                return Report(self._sent_at_ns, arrivals, self._frame_bytes)
            arrivals.append(_arrival(payload, ancillary))
            missing.discard(arrivals[-1].number)


def _arrival(payload, ancillary):
    details = {(level, kind): data for level, kind, data in ancillary}
    seconds, nanoseconds = _TIMESPEC.unpack(details[socket.SOL_SOCKET, _SO_TIMESTAMPNS])
    type_of_service = details.get((socket.IPPROTO_IP, socket.IP_TOS), b"\0")[0]
    return Arrival(_PROBE.unpack(payload)[0], seconds * 10**9 + nanoseconds, type_of_service & ECN_MARKED)


def probe(link, count, per_second=None, quiet_s=2.0, **flow_options):
    """Send `count` probes from client to server and report on them."""
    with Flow(link, **flow_options) as flow:
        flow.send(count, per_second)
        return flow.report(quiet_s)


def least_delay_ms(link, **flow_options):
    """The delay of the quickest of ten probes, all of which must arrive. A busy machine only ever adds to it."""
    report = probe(link, 10, per_second=250, **flow_options)
    assert report.lost == []
    return min(report.delays_ms)


def loss_percent(link, **flow_options):
    """The loss among ten probes over a link with no delay: enough to tell an open path from a cut one."""
    return probe(link, 10, quiet_s=0.2, **flow_options).loss_percent


def carry(link, frames, ethernet=True, quiet_s=0.15):
    """Put crafted frames on the client's eth0, and return all that then comes out of the server's, in order.

    The kernel takes an outer VLAN tag off on receipt. Without `ethernet` these are bare IP packets, and are
    captured behind the server's ingress filters rather than in front of them.
    """
    with contextlib.ExitStack() as stack:
        sender = stack.enter_context(_roomy_socket(link.client, socket.AF_PACKET, socket.SOCK_RAW))
        receivers = []
        with link.server.entered():
            for protocol in [_ETH_P_ALL] if ethernet else [_ETH_P_IP, _ETH_P_IPV6]:
                receivers.append(stack.enter_context(_roomy_socket(link.server, socket.AF_PACKET, socket.SOCK_RAW)))
                receivers[-1].bind(("eth0", protocol))
        for frame in frames:
            protocol = 0 if ethernet else {4: _ETH_P_IP, 6: _ETH_P_IPV6}[frame[0] >> 4]
            sender.sendto(frame, ("eth0", protocol))
        return list(_captured(receivers, quiet_s))


def _captured(receivers, quiet_s):
    deadline = time.monotonic() + _LONGEST_STREAM_S
    while time.monotonic() < deadline and (ready := select.select(receivers, [], [], quiet_s)[0]):
        for receiver in ready:
            frame, (_name, _protocol, packet_type, *_rest) = receiver.recvfrom(65536)
            if packet_type != socket.PACKET_OUTGOING:
                yield frame


@contextlib.contextmanager
def tcp_connection(link, address=SERVER_IPV4, port=5201, timeout_s=10):
    """Yield the client's and the server's end of a new connection, or raise TimeoutError."""
    with contextlib.ExitStack() as stack:
        listener, client = (
            stack.enter_context(_roomy_socket(namespace, _family(address), socket.SOCK_STREAM))
            for namespace in (link.server, link.client)
        )
        for end in (listener, client):
            end.settimeout(timeout_s)
            # Closing resets the connection, so that nothing lingers or is sent again.
            end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((address, port))
        listener.listen()
        client.connect((address, port))
        server = stack.enter_context(listener.accept()[0])
        server.settimeout(timeout_s)
        yield client, server


def _pour(connection):
    block = bytes(1 << 20)
    with contextlib.suppress(OSError):
        while True:
            connection.sendall(block)


def tcp_rates(link, seconds, interval_s=0.5, **connection_options):
    """Run one TCP flow from client to server, and yield each interval's payload in bits a second."""
    with tcp_connection(link, **connection_options) as (client, server):
        client.setsockopt(socket.SOL_SOCKET, _SO_SNDBUFFORCE, 16 << 20)
        sender = threading.Thread(target=_pour, args=(client,))
        sender.start()
        buffer = bytearray(1 << 20)
        try:
            for _interval in range(round(seconds / interval_s)):
                start, received = time.monotonic(), 0
                while (elapsed_s := time.monotonic() - start) < interval_s:
                    received += server.recv_into(buffer)
                yield received * 8 / elapsed_s
        finally:
            client.shutdown(socket.SHUT_RDWR)
            sender.join(_LONGEST_STREAM_S)


def tcp_throughput(link, seconds=2, **options):
    """The median payload rate of one TCP flow, in bits a second."""
    return statistics.median(tcp_rates(link, seconds, **options))
