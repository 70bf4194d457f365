#!/usr/bin/python
# Copyright: the chaos.network maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: chaos_clear
short_description: Remove impairments from network links
version_added: 0.1.0
description:
  - Removes rules that this collection set. When the last one goes, the interface is as it was before the first.
  - It is never refused for safety, and an interface or a namespace that has vanished is only a warning.
  - Other owners' qdiscs and filters stay. Needs C(CAP_NET_ADMIN).
extends_documentation_fragment:
  - chaos.network.common
options:
  interface:
    description: A name, an altname, a glob, or a list of those. By default, every interface with something of ours.
    type: raw
  direction:
    description: V(egress), V(ingress) or V(both) (the default).
    type: raw
  match:
    description:
      - Only the rule with this match, written as for M(chaos.network.chaos_impair). By default, all rules.
      - V({}) is the rule for the whole interface.
      - With no O(direction), it names a pair that was set with V(both), or a rule of one direction.
    type: raw
  layer:
    description: Only the rules of this layer. By default, those of all layers.
    type: raw
  remove_foreign:
    description: Also destroy a root qdisc that someone else installed. Needs O(interface). The default is V(false).
    type: bool
seealso:
  - module: chaos.network.chaos_impair
"""

EXAMPLES = r"""
- name: Remove one scoped rule
  chaos.network.chaos_clear:
    interface: eth0
    match: {port: 5432, proto: tcp}

- name: Remove every rule of one interface
  chaos.network.chaos_clear:
    interface: eth1

- name: Remove every rule on the host
  chaos.network.chaos_clear:
"""

RETURN = r"""
applied:
  description: One state, with an empty impairment, for each rule that was removed.
  returned: always
  type: list
  elements: dict
divergences:
  description: A V(foreign-state) entry for each named interface that keeps someone else's root qdisc.
  returned: always
  type: list
  elements: dict
before:
  description: The earlier rules. M(chaos.network.chaos_impair) restores them with its state V(overridden).
  returned: always
  type: list
  elements: dict
spared:
  description: The SSH peers that the remaining rules leave alone.
  returned: success
  type: list
  elements: dict
"""

from ..module_utils._ansible import quick_start  # noqa: F401 pylint: disable=unused-import

# isort: split
from ..module_utils import api
from ..module_utils._ansible import task
from ..module_utils._model.request import CLEAR_KEYS


def main() -> None:
    task.run(task.argument_spec(CLEAR_KEYS), api.clear)


if __name__ == "__main__":
    main()
