#!/usr/bin/python
# Copyright: the chaos.network maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: chaos_impair
short_description: Make a network link slow, lossy or broken
version_added: 0.1.0
description:
  - Sets rules. A rule is a key (O(netns), O(interface), O(direction), O(match), O(layer)) and an impairment.
  - Every write is read back from the kernel, and what differs from the request is returned as a divergence.
  - A task that fails leaves every interface as it found it. Changing a value loses no packet.
  - A rule whose options are all zero is removed. Needs C(CAP_NET_ADMIN).
extends_documentation_fragment:
  - chaos.network.common
  - chaos.network.common.rule
  - chaos.network.impairment
options:
  rules:
    description:
      - A list of rules. Each takes every option of the task but O(rules), O(state), O(force) and O(profiles), and
        the task's own are its defaults. A rule's O(match) replaces the task's.
      - An interface holds up to 512 rules, and 16384 addresses and ports, in each direction.
    type: raw
  state:
    description:
      - With V(replaced) (the default) each named rule becomes exactly this.
      - With V(merged) the given options overlay what is there, and a zero clears that one option.
      - V(overridden) is as V(replaced), and our other rules on the named interfaces go. If the task has a O(layer),
        only those of that layer do.
    type: raw
seealso:
  - module: chaos.network.chaos_clear
  - module: chaos.network.chaos_facts
"""

EXAMPLES = r"""
- name: Make a link slow and lossy
  chaos.network.chaos_impair:
    interface: eth1
    delay: 50ms
    jitter: 5ms
    loss: 1%
    rate: 10mbit

- name: Add corruption to that rule, and take its loss away
  chaos.network.chaos_impair:
    interface: eth1
    state: merged
    corrupt: 0.1%
    loss: 0

- name: Put a client on 3G, with some loss
  chaos.network.chaos_impair:
    interface: eth2
    profile: 3g
    loss: 0.5%

- name: Drop every tenth packet that arrives, and all of them for two seconds in each minute
  chaos.network.chaos_impair:
    interface: eth2
    direction: ingress
    drop:
      nth: 10
      window: {start: 30s, outage: 2s, period: 1m}

- name: Slow a database down and cut a network off for ten minutes, on the interface that Ansible uses
  chaos.network.chaos_impair:
    interface: eth0
    management: spare
    expire: 10m
    rules:
      - match: {port: 5432, proto: tcp}
        delay: 200ms
      - match: {host: [10.2.0.0/16, "2001:db8::/32"]}
        direction: both
        loss: 100%

- name: Test under a fault, and put back whatever was there
  block:
    - name: Lose packets in bursts
      chaos.network.chaos_impair:
        interface: eth1
        loss: 5%
        loss_correlation: 25%
      register: fault
  always:
    - name: Restore the earlier rules
      chaos.network.chaos_impair:
        rules: "{{ fault.before }}"
        state: overridden
"""

RETURN = r"""
applied:
  description:
    - One state for each rule that the task named or removed, in the wire form, as read back from the kernel.
    - In check mode each is marked C(predicted).
  returned: always
  type: list
  elements: dict
  sample:
    - interface: eth1
      direction: egress
      layer: default
      summary: delay 50ms
      impairment: {latency: {kind: constant, delay_ns: 50000000}}
divergences:
  description:
    - What differs from the request, as C(interface), C(direction), C(field), C(requested), C(applied) and C(reason).
    - The reasons are V(kernel-rounded), V(kernel-rejected), V(unsupported-by-backend), V(foreign-state) and
      V(not-restored).
  returned: always
  type: list
  elements: dict
  sample:
    - {interface: eth1, direction: egress, field: rate, requested: 1001bit, applied: 1kbit, reason: kernel-rounded}
before:
  description: The earlier rules of the named interfaces. As O(rules), with O(state=overridden), they restore them.
  returned: always
  type: list
  elements: dict
option:
  description: The path of the option at fault, such as V(rules[2].match.port).
  returned: when one option made the task fail
  type: str
spared:
  description: The SSH peers that rules leave alone, each with C(interface), C(address), C(port) and C(inbound).
  returned: success
  type: list
  elements: dict
"""

from ..module_utils._ansible import quick_start  # noqa: F401 pylint: disable=unused-import

# isort: split
from ..module_utils import api
from ..module_utils._ansible import task
from ..module_utils._model.request import IMPAIR_KEYS


def main() -> None:
    task.run(task.argument_spec(IMPAIR_KEYS), api.impair)


if __name__ == "__main__":
    main()
