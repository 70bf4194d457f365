#!/usr/bin/python
# Copyright: the chaos.network maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: chaos_ports
short_description: Join two ports in a transparent bridge, and bind them as port1 and port2
version_added: 0.1.0
description:
  - A step of the role C(chaos.network.chaos_bridge). Use the role, which also brings the bridge back at boot.
  - Refuses an interface that carries Ansible's connection, has an address, or belongs to another device.
extends_documentation_fragment:
  - chaos.network.common
attributes:
  diff_mode:
    description: Shows one line for each device that changes.
    support: full
options:
  ports:
    description: Two interfaces, port1 first. Where both have PCI addresses, port1 must have the lower one.
    type: raw
  mtu:
    description: The MTU of both ports. By default they keep their own.
    type: raw
  state:
    description: V(absent) clears the ports' rules, gives them their earlier settings and removes the bridge.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Bridge two spare ports until the next boot
  chaos.network.chaos_ports:
    ports: [eth1, eth2]
"""

RETURN = r"""
ports:
  description: C(port1) and C(port2), each with its C(interface), C(ifindex) and PCI address C(bdf).
  returned: when O(state=present)
  type: dict
netem:
  description: Whether the kernel has netem.
  returned: when O(state=present)
  type: bool
managers:
  description: Those of V(NetworkManager) and V(systemd-networkd) that are running.
  returned: success
  type: list
  elements: str
"""

from pathlib import Path
from typing import Any

from ..module_utils import api
from ..module_utils._ansible import task
from ..module_utils._appliance import bridge
from ..module_utils._model.values import Json

_MANAGERS = ("NetworkManager", "systemd-networkd")


def bind(check_mode: bool, controller: api.Controller, **options: Any) -> Json:
    if "netns" in options:
        raise api.InputError("netns: an appliance's ports are the host's own. Leave it out.", "netns", options["netns"])
    if options["state"] == "absent":
        result = bridge.remove(check_mode)
    else:
        result = bridge.build(options.get("ports", []), options.get("mtu"), check_mode, controller)
    running = [name for name in _MANAGERS if Path(f"/run/systemd/units/invocation:{name}.service").is_symlink()]
    return {**result, "managers": running}


def main() -> None:
    state = {"type": "str", "choices": ["present", "absent"], "default": "present"}
    task.run({**task.argument_spec(("ports", "mtu", "netns")), "state": state}, bind, returns_rules=False)


if __name__ == "__main__":
    main()
