#!/usr/bin/python
# Copyright: the chaos.network maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: chaos_change
short_description: Change rules so that they go back by themselves unless confirmed
version_added: 0.1.0
description:
  - One host's part in a change of many hosts. The roles for links, site tables and partitions call it.
  - The way back is stored on the host before the first write. It restores only the rules that the change touched,
    and leaves those that a later task has set or cleared.
  - Every step but V(survey) needs C(CAP_NET_ADMIN).
extends_documentation_fragment:
  - chaos.network.common
options:
  step:
    description:
      - V(survey) reads what a plan needs.
      - V(apply) sets O(rules) and starts the countdown. In check mode it is the rehearsal.
      - V(verify) fails unless the rules are still as they were written, and restarts the countdown.
      - V(confirm) keeps the change, and V(revert) takes it back now.
    type: raw
  name:
    description: The name of the change, for every step but V(survey).
    type: raw
  within:
    description: For V(apply) and V(verify), how long the host waits for the next step. The default is V(60s).
    type: raw
  rules:
    description:
      - For V(apply), rules as M(chaos.network.chaos_impair) takes them, without C(netns) and C(layer).
      - One with C(dst) in its C(match) and no C(interface) goes on the interfaces that lead to those addresses.
    type: raw
  state:
    description:
      - For V(apply), as for M(chaos.network.chaos_impair), but V(overridden) replaces O(layer) on every interface.
      - Under V(overridden) on a kernel without netem, a rule with only a C(loss) of V(100%) drops every packet.
    type: raw
  layer:
    description: For V(apply), the layer of the rules. The default is V(default).
    type: raw
  profiles:
    description: For V(apply), as for M(chaos.network.chaos_impair).
    type: raw
  undo:
    description: For V(revert), RV(undo), with which even a confirmed change goes back.
    type: raw
  detail:
    description: For V(survey), whether to return the facts of each interface, or only the names of the layers in use.
    type: raw
  interface:
    description: For V(survey), names and altnames to look up.
    type: raw
  toward:
    description: For V(survey), addresses whose next hops to look up.
    type: raw
  netns:
    description: Not supported. A change is made in the host's own namespace.
    type: raw
seealso:
  - module: chaos.network.chaos_impair
"""

EXAMPLES = r"""
- name: Limit a link, for a minute unless that is confirmed
  chaos.network.chaos_change:
    step: apply
    name: trial
    within: 1m
    rules:
      - {interface: eth1, rate: 1mbit}
  register: trial

- name: Keep the limit
  chaos.network.chaos_change:
    step: confirm
    name: trial
  when: trial.unconfirmed
"""

RETURN = r"""
applied:
  description: The C(interface), C(direction), C(layer) and C(summary) of each rule that was named or removed.
  returned: from V(apply)
  type: list
  elements: dict
divergences:
  description: As from M(chaos.network.chaos_impair).
  returned: from V(apply)
  type: list
  elements: dict
writes:
  description: Whether the step writes to the kernel. A restarted countdown does, and is no change.
  returned: from V(apply)
  type: bool
unconfirmed:
  description:
    - From V(apply), whether there is anything to confirm.
    - From V(survey), the unconfirmed changes, each with C(interface), C(layer) and C(left_ns).
  returned: from V(apply) and V(survey)
  type: raw
undo:
  description: The way back, as text.
  returned: from V(verify)
  type: str
addresses:
  description: The addresses of each interface, with their prefix lengths.
  returned: from V(survey)
  type: dict
"""

from ..module_utils._ansible import quick_start  # noqa: F401 pylint: disable=unused-import

# isort: split
from ..module_utils import api
from ..module_utils._ansible import task
from ..module_utils._model.change import KEYS


def main() -> None:
    task.run(task.argument_spec((*KEYS, "netns")), api.change, returns_rules=False)


if __name__ == "__main__":
    main()
