"""A guest with systemd and two spare ports, vec1 and vec2, which lead to a client and a server."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from tests.lab import wheels
from tests.lab.controller import Controller
from tests.lab.hosts import Remote, guest_host
from tests.lab.processes import output_of, wait_until
from tests.support.network import CLIENT_IPV4, SERVER_IPV4, Namespace, Network

_CONTROLLER, _GUEST = "10.78.0.1", "10.78.0.2"
# TSO and checksums are left out: the driver turns them on unasked whenever the device comes up.
_FOOTPRINT = """
find /opt /etc /run /var/lib /usr/local/bin /usr/local/sbin -maxdepth 1 \\( -name '*chaos*' -o -name NetworkManager \\)
find /etc/systemd -name '*chaos*'
grep chaos /etc/passwd /etc/group
ps -eo user,comm | grep chaos
systemctl list-units --all --no-legend 'chaos*'
ip -oneline link | sed 's/ qdisc [a-z_]*//'
tc qdisc show | grep -v -e 'dev lo ' -e ' 0: '
grep . /proc/sys/net/ipv6/conf/*/disable_ipv6 /proc/sys/net/ipv6/conf/*/addr_gen_mode
ethtool --show-offload vec1 | grep ^generic
"""


class Inline(contextlib.ExitStack):
    """Closing it stops the guest."""

    def __init__(self, controller: Controller, hardware: Sequence[str], client: Namespace) -> None:
        super().__init__()
        self.client = client
        self._boot = functools.partial(guest_host, controller, "br0", _GUEST, True, hardware)
        self.guest = self.enter_context(self._boot())

    def reboot(self) -> None:
        """Off and on again: User-Mode Linux cannot reopen its taps after a restart of its own."""
        hub = self.guest.controller.namespace
        self.guest.controller.disconnect()
        self.guest.run("systemd-run", "--on-active=1", "--timer-property=AccuracySec=1", "systemctl", "poweroff")
        wait_until(lambda: "NO-CARRIER" in hub.ip("link show tap0"), "the guest to power off", 180, interval_s=0.5)
        self.close()
        hub.ip("link del tap0")
        self.enter_context(self._boot())


def _plug(hub: Namespace, tap: str, end: Namespace, address: str) -> None:
    hub.ip(
        f"tuntap add {tap} mode tap",
        f"link set {tap} up",
        f"link add link {tap} name eth0 netns {end.name} type macvlan mode passthru",
    )
    end.ip("link set eth0 up", f"address add {address}/24 dev eth0")


@contextlib.contextmanager
def inline_guest(disk: Path | None = None) -> Iterator[Inline]:
    """The inventory calls it `appliance`, and logs in as `tester`. Its Python has no packages.

    With a `disk`, which is made here, it keeps its files across a reboot.
    """
    with Network() as network:
        hub, client, server = map(network.namespace, ("controller", "client", "server"))
        hub.ip(
            "link set lo up",
            "link add br0 up address 02:78:00:00:00:01 type bridge",
            f"address add {_CONTROLLER}/24 dev br0",
        )
        _plug(hub, "tap1", client, CLIENT_IPV4)
        _plug(hub, "tap2", server, SERVER_IPV4)
        hardware = [f"vec{number}:transport=tap,ifname=tap{number}" for number in (1, 2)]
        if disk:
            output_of(["mkfs.ext4", "-q", disk, "500M"])
            hardware.append(f"ubd0={disk}")
        with Controller(hub) as controller, Inline(controller, hardware, client) as inline:
            controller.add(
                "appliance",
                _GUEST,
                ansible_user="tester",
                ansible_python_interpreter="/usr/bin/python3",
                chaos_bridge_ports=["vec1", "vec2"],
                chaos_service_wheels=str(wheels.DIRECTORY),
                lab_client=client.name,
                lab_server_address=SERVER_IPV4,
            )
            yield inline


def footprint(guest: Remote) -> list[str]:
    """All that the roles could leave behind."""
    return guest.run("sh", "-c", _FOOTPRINT).splitlines()
