"""The inventory hosts that Ansible reaches from the controller, or through another host."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.loader import connection_loader

from ..module_utils._host.resolver import resolve
from . import run_cache
from .ssh_routes import Endpoint, route

Downstream = dict[str, list[int]]

_CONTROLLER = ""
_SSH_CONNECTIONS = ("ssh", "smart", "paramiko", "paramiko_ssh", "libssh", "network_cli")
_ARGUMENT_OPTIONS = ("ssh_args", "ssh_common_args", "ssh_extra_args")


def uses_ssh(connection: str) -> bool:
    return connection.rpartition(".")[2] in _SSH_CONNECTIONS


def _route(name: str, variables: Mapping[str, Any]) -> list[Endpoint]:
    def option(key: str) -> Any:
        return constants.config.get_config_value(key, plugin_type="connection", plugin_name="ssh", variables=variables)

    try:
        if not uses_ssh(variables.get("ansible_connection", constants.DEFAULT_TRANSPORT)):
            return []
        arguments = tuple(word for key in _ARGUMENT_OPTIONS for word in shlex.split(option(key) or ""))
        return route(Endpoint(str(option("host") or name), option("port")), arguments)
    except (AnsibleError, ValueError):
        # Ansible cannot connect to a host whose settings it cannot work out, so there is no path to keep.
        return []


def _survey(hostvars: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Each machine's next hops, the address of each inventory host, and the addresses of the jump hosts."""
    connection_loader.get("ssh", class_only=True)
    routes = {name: _route(name, hostvars[name]) for name in names}
    next_hops: dict[str, dict[str, set[int | None]]] = {}
    for hops in routes.values():
        for source, hop in zip([_CONTROLLER, *(hop.host for hop in hops)], hops):
            next_hops.setdefault(source, {}).setdefault(hop.host, set()).add(hop.port)
    return {
        "next_hops": {
            source: {host: list(ports) for host, ports in hops.items()} for source, hops in next_hops.items()
        },
        "hosts": {name: hops[-1].host for name, hops in routes.items() if hops},
        "jump_addresses": resolve(next_hops.keys() - {_CONTROLLER}),
    }


def downstream_of(task_vars: Mapping[str, Any], name: str, is_controller: bool) -> Downstream:
    """Finds the hosts and ports that Ansible reaches through a host, known by inventory name, SSH name or address."""
    names = task_vars["groups"]["all"]
    if names == [name] and not is_controller:
        return {}
    survey = run_cache.once(lambda: _survey(task_vars["hostvars"], names), "downstream", names)
    sources = {_CONTROLLER} if is_controller else set()
    jumps = survey["next_hops"].keys() - {_CONTROLLER}
    if jumps:
        host = survey["hosts"].get(name, name)
        known_as = {name, host, *run_cache.once(lambda: resolve([host]).get(host, []), "addresses", host)}
        sources |= {jump for jump in jumps if known_as & {jump, *survey["jump_addresses"].get(jump, ())}}
    downstream: Downstream = {}
    for source in sorted(sources):
        for host, ports in survey["next_hops"].get(source, {}).items():
            downstream.setdefault(host, []).extend(ports)
    return downstream
