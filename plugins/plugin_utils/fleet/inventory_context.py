"""What a job needs from Ansible's variables and inventory, as plain values."""

from __future__ import annotations

import contextlib
import functools
import json
import socket
from collections.abc import Iterator
from ipaddress import ip_address
from typing import Any

from ansible.inventory.manager import InventoryManager
from ansible.utils.vars import load_extra_vars

from ...module_utils._host.resolver import resolve
from ..downstream_hosts import downstream_of
from .job import InventoryContext
from .variables import PREFIX, structured


def plain(name: str, value: Any) -> Any:
    """Strips Ansible's tags from a value, and parses a list or a mapping that came as text."""
    return structured(name, json.loads(json.dumps(value, default=str)))


def _tables(action: Any, name: str) -> list[Any]:
    """Collects the hosts' distinct definitions of a variable, told apart by identity, and templates each once."""
    variable, task_vars = PREFIX + name, action._task_vars
    hostvars, own = task_vars["hostvars"], task_vars.get(variable)
    from_the_play = own is not None and own is not hostvars.raw_get(task_vars["inventory_hostname"]).get(variable)
    if from_the_play or variable in load_extra_vars(action._loader):
        found = [action.variable(name)]
    else:
        raw = {host: hostvars.raw_get(host).get(variable) for host in task_vars["groups"]["all"]}
        holders = {id(value): host for host, value in raw.items() if value is not None}
        found = [plain(variable, hostvars[host][variable]) for host in holders.values()]
    return [table for table in found if table is not None]


def of(action: Any) -> InventoryContext:
    task_vars = action._task_vars
    groups = {str(name): list(map(str, hosts)) for name, hosts in task_vars["groups"].items()}

    @functools.cache
    def inventory() -> InventoryManager:
        """Builds a copy of the inventory, which knows nothing of `--limit`."""
        manager = InventoryManager(action._loader, parse=False)
        for group, hosts in groups.items():
            manager.add_group(group)
            for host in hosts:
                manager.add_host(host, group=group)
        return manager

    return InventoryContext(
        variable=action.variable,
        tables=functools.partial(_tables, action),
        groups=groups,
        matching=lambda pattern: [str(host.name) for host in inventory().get_hosts(pattern)],
        playing=dict.fromkeys(map(str, task_vars["ansible_play_batch"])),
        typed=list(map(str, load_extra_vars(action._loader))),
    )


def _is_on_link(address: str) -> bool:
    """Whether an address needs no router: SO_DONTROUTE refuses any other. Connecting by UDP sends nothing."""
    family = socket.AF_INET if ip_address(address).version == 4 else socket.AF_INET6
    with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_DONTROUTE, 1)
        probe.connect((address, 9))
        # IPv6 ignores the option, and its subnets are /64.
        own = ip_address(probe.getsockname()[0].partition("%")[0])
        return family == socket.AF_INET or own.packed[:8] == ip_address(address).packed[:8]
    return False


def routed_addresses(action: Any) -> Iterator[str]:
    """Where the controller's SSH connections go, if a router is on the way."""
    for addresses in resolve(downstream_of(action._task_vars, "", is_controller=True)).values():
        yield from (address for address in addresses if not _is_on_link(address))
