#!/usr/bin/python
# Copyright: the chaos.network maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: chaos_facts
short_description: Gather the impairments that a host's kernel holds
version_added: 0.1.0
description:
  - Reads rules, their counters and the host's capabilities into C(ansible_facts.chaos). Needs no privilege.
extends_documentation_fragment:
  - chaos.network.common
attributes:
  diff_mode:
    description: It changes nothing, so there is no diff.
    support: N/A
options:
  interface:
    description: A name, an altname, a glob, or a list of those. By default, every interface.
    type: raw
  gather_subset:
    description:
      - What to gather besides the rules, as a list of V(stats), V(capabilities) or V(all).
      - V(min) is the rules alone, and a leading V(!) leaves a subset out.
    type: raw
seealso:
  - module: chaos.network.chaos_impair
"""

EXAMPLES = r"""
- name: Gather rules, counters and capabilities
  chaos.network.chaos_facts:
    gather_subset: all

- name: Show what eth1 does to its packets
  ansible.builtin.debug:
    msg: "{{ ansible_facts.chaos.interfaces.eth1.applied | map(attribute='summary') }}"
"""

RETURN = r"""
ansible_facts:
  description: The facts, under C(chaos).
  returned: success
  type: dict
  contains:
    chaos:
      description: What the kernel holds.
      type: dict
      contains:
        interfaces:
          description:
            - By name. C(status) is V(clean), V(impaired) or V(foreign), and C(management) says whether it carries
              Ansible's connections.
            - C(rules) are shaped as the input of M(chaos.network.chaos_impair), and C(applied) is their wire form.
              C(divergences) tells of qdiscs that someone else installed or changed, and of rules that could
              not be put back.
            - C(scenarios) has the C(state), C(step), C(worst_lateness_ns) and C(failure) of each scenario that plays or
              has ended there.
            - On request, C(stats) has the cumulative counters of each rule.
          type: dict
        ports:
          description:
            - On an appliance, C(port1) and C(port2), each with its C(interface), C(ifindex) and PCI address C(bdf).
              Elsewhere it is empty.
          type: dict
        capabilities:
          description:
            - On request. C(backend), C(version), C(kinds), C(distributions), C(ebpf_modes), and feature flags.
            - Each is probed on a device that carries no traffic. Without C(CAP_NET_ADMIN) it is V(unknown).
          type: dict
"""

from ..module_utils._ansible import quick_start  # noqa: F401 pylint: disable=unused-import

# isort: split
from typing import Any

from ..module_utils import api
from ..module_utils._ansible import task
from ..module_utils._model.request import CAPABILITIES, FACTS_KEYS, STATS, read_subsets
from ..module_utils._model.values import Json


def gather(gather_subset: object = (), **options: Any) -> Json:
    subsets = read_subsets(gather_subset)
    facts = {"interfaces": api.read(**options, stats=STATS in subsets)}
    facts["ports"] = api.ports(options.get("netns"))
    if CAPABILITIES in subsets:
        facts["capabilities"] = api.capabilities()
    return {"ansible_facts": {"chaos": facts}}


def main() -> None:
    task.run(task.argument_spec(FACTS_KEYS), gather, returns_rules=False)


if __name__ == "__main__":
    main()
