"""Throwaway network namespaces, and the small topologies that tests build from them.

Starting a process is slow in a guest, so namespaces are made with system calls and each is set up by one `ip -batch`.
"""

import contextlib
import ctypes
import fcntl
import itertools
import os
import select
import socket
import stat
import struct
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

CLIENT_IPV4, SERVER_IPV4 = "10.77.0.1", "10.77.0.2"
CLIENT_IPV6, SERVER_IPV6 = "fd77::1", "fd77::2"
CLIENT_MAC, SERVER_MAC = "02:77:00:00:00:01", "02:77:00:00:00:02"

_NAMED_NAMESPACES = Path("/run/netns")
_TUN_DEVICE = Path("/dev/net/tun")
_THREAD_NAMESPACE = "/proc/thread-self/ns/net"
_COMMAND_TIMEOUT_S = 60
_CLONE_NEWNET = 0x40000000
_MS_BIND = 0x1000
_MNT_DETACH = 2
_TUNSETIFF = 0x400454CA
_IFF_TUN_WITHOUT_PACKET_INFO = 0x1001

_libc = ctypes.CDLL(None, use_errno=True)
_serial_numbers = itertools.count()


def _system_call(name, *arguments):
    if getattr(_libc, name)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


@contextlib.contextmanager
def _returning_to_this_namespace():
    with open(_THREAD_NAMESPACE) as home:
        try:
            yield
        finally:
            _system_call("setns", home.fileno(), _CLONE_NEWNET)


class Namespace:
    """A named network namespace. Its interfaces send nothing unasked: IPv6 is off unless `ipv6` is set."""

    def __init__(self, role, ipv6=False):
        self.name = f"test-{role}-{os.getpid()}-{next(_serial_numbers)}"
        self.path = _NAMED_NAMESPACES / self.name
        _NAMED_NAMESPACES.mkdir(exist_ok=True)
        self.path.touch(exist_ok=False)
        with _returning_to_this_namespace():
            _system_call("unshare", _CLONE_NEWNET)
            _system_call("mount", _THREAD_NAMESPACE.encode(), bytes(self.path), None, ctypes.c_ulong(_MS_BIND), None)
        self.sysctl("ipv6/conf/default/disable_ipv6", int(not ipv6))
        self.sysctl("ipv6/conf/default/accept_dad", 0)
        self.sysctl("ipv6/conf/default/router_solicitations", 0)

    @contextlib.contextmanager
    def entered(self):
        """Move the calling thread in. Sockets, threads and processes that it starts meanwhile stay there."""
        with _returning_to_this_namespace():
            with self.path.open() as namespace:
                _system_call("setns", namespace.fileno(), _CLONE_NEWNET)
            yield self

    def socket(self, *arguments):
        with self.entered():
            return socket.socket(*arguments)

    def sysctl(self, key, value):
        """Set a key below /proc/sys/net."""
        with self.entered():
            Path("/proc/sys/net", key).write_text(str(value))

    def run(self, *command, stdin=""):
        """Run a command inside and return its output."""
        with self.entered():
            done = subprocess.run(
                command, input=stdin, capture_output=True, text=True, timeout=_COMMAND_TIMEOUT_S, check=False
            )
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed in {self.name}: {done.stderr}{stdin}")
        return done.stdout

    def ip(self, *lines):
        return self.run("ip", "-batch", "-", stdin="\n".join(lines) + "\n")

    def tc(self, *lines):
        return self.run("tc", "-batch", "-", stdin="\n".join(lines) + "\n")

    def add_interfaces(self, *names):
        """Add interfaces that are up and lead nowhere: veths whose other ends are called `far-NAME`."""
        self.ip(
            *(f"link add {name} up type veth peer name far-{name}" for name in names),
            *(f"link set far-{name} up" for name in names),
        )

    def remove(self):
        if self.path.exists():
            _system_call("umount2", bytes(self.path), _MNT_DETACH)
            self.path.unlink()


@dataclass(frozen=True)
class Link:
    """A client and a server, each with an `eth0`, and the bridge between them if there is one.

    The bridge's `eth1` faces the client and its `eth2` the server.
    """

    client: Namespace
    server: Namespace
    bridge: "Namespace | None" = None

    def reversed(self):
        return Link(self.server, self.client, self.bridge)


def _addressing(ipv4, ipv6, with_ipv6):
    lines = ["link set lo up", "link set eth0 up", f"address add {ipv4}/24 dev eth0"]
    return [*lines, f"address add {ipv6}/64 dev eth0 nodad"] if with_ipv6 else lines


def _fixed_neighbour(ipv4, ipv6, mac, with_ipv6):
    addresses = [ipv4, ipv6] if with_ipv6 else [ipv4]
    return [f"neighbour add {address} lladdr {mac} dev eth0 nud permanent" for address in addresses]


def _configure_ends(link, ipv6, fixed_neighbours):
    client = _addressing(CLIENT_IPV4, CLIENT_IPV6, ipv6)
    server = _addressing(SERVER_IPV4, SERVER_IPV6, ipv6)
    if fixed_neighbours:
        client += _fixed_neighbour(SERVER_IPV4, SERVER_IPV6, SERVER_MAC, ipv6)
        server += _fixed_neighbour(CLIENT_IPV4, CLIENT_IPV6, CLIENT_MAC, ipv6)
    link.client.ip(*client)
    link.server.ip(*server)
    return link


def _open_tun(namespace):
    if not _TUN_DEVICE.exists():
        # A guest without udev has no node, and it is opening the node that loads the module.
        _TUN_DEVICE.parent.mkdir(exist_ok=True)
        os.mknod(_TUN_DEVICE, stat.S_IFCHR | 0o600, os.makedev(10, 200))
    with namespace.entered():
        descriptor = os.open(_TUN_DEVICE, os.O_RDWR)
    fcntl.ioctl(descriptor, _TUNSETIFF, struct.pack("16sH22x", b"eth0", _IFF_TUN_WITHOUT_PACKET_INFO))
    return descriptor


def _relay(one, other, stopped):
    while not stopped.is_set():
        for source in select.select([one, other], [], [], 0.05)[0]:
            packet = os.read(source, 65536)
            # A tun that is not up yet refuses the write.
            with contextlib.suppress(OSError):
                os.write(other if source == one else one, packet)


class Network(contextlib.ExitStack):
    """Builds namespaces and links, and removes them all when it is closed.

    Neighbours are fixed by default, so that an impairment cannot hold traffic up by hitting ARP.
    """

    def namespace(self, role="host", ipv6=False):
        namespace = Namespace(role, ipv6)
        self.callback(namespace.remove)
        return namespace

    def direct(self, ipv6=False, fixed_neighbours=True):
        """Client and server on the two ends of one veth."""
        link = Link(self.namespace("client", ipv6), self.namespace("server", ipv6))
        link.client.ip(
            f"link add eth0 address {CLIENT_MAC} type veth peer name eth0 address {SERVER_MAC} netns {link.server.name}"
        )
        return _configure_ends(link, ipv6, fixed_neighbours)

    def bridged(self, ipv6=False, fixed_neighbours=True):
        """Client and server with a transparent two-port bridge between them."""
        link = Link(self.namespace("client", ipv6), self.namespace("server", ipv6), self.namespace("bridge"))
        link.bridge.ip(
            "link set lo up",
            "link add br0 up type bridge mcast_snooping 0",
            f"link add eth1 up master br0 type veth peer name eth0 address {CLIENT_MAC} netns {link.client.name}",
            f"link add eth2 up master br0 type veth peer name eth0 address {SERVER_MAC} netns {link.server.name}",
        )
        _configure_ends(link, ipv6, fixed_neighbours)
        # The kernel acts on a carrier change up to a second late, unless someone asks for that very link.
        link.bridge.ip("link show eth1", "link show eth2")
        return link

    def tun(self):
        """Client and server on tun devices, which have no Ethernet header, joined by a thread."""
        link = Link(self.namespace("client", ipv6=True), self.namespace("server", ipv6=True))
        ends = [_open_tun(link.client), _open_tun(link.server)]
        for end in ends:
            self.callback(os.close, end)
        stopped = threading.Event()
        relay = threading.Thread(target=_relay, args=(*ends, stopped), daemon=True)
        relay.start()
        self.callback(relay.join, _COMMAND_TIMEOUT_S)
        self.callback(stopped.set)
        return _configure_ends(link, ipv6=True, fixed_neighbours=False)

    def wireguard(self):
        """Client and server on WireGuard devices, whose encrypted packets cross a namespace's loopback."""
        link = Link(self.namespace("client", ipv6=True), self.namespace("server", ipv6=True))
        underlay = self.namespace("underlay")
        ends = (link.client, link.server)
        # A WireGuard device keeps its socket in the namespace where it was made.
        underlay.ip("link set lo up", *(f"link add eth0 netns {end.name} type wireguard" for end in ends))
        keys = [underlay.run("wg", "genkey").strip() for _end in ends]
        for index, end in enumerate(ends):
            peer = underlay.run("wg", "pubkey", stdin=keys[1 - index])
            settings = (
                f"[Interface]\nPrivateKey={keys[index]}\nListenPort={51820 + index}\n"
                f"[Peer]\nPublicKey={peer}Endpoint=127.0.0.1:{51821 - index}\nAllowedIPs=0.0.0.0/0,::/0\n"
            )
            end.run("wg", "setconf", "eth0", "/proc/self/fd/0", stdin=settings)
        return _configure_ends(link, ipv6=True, fixed_neighbours=False)
