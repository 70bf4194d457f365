# Copyright: the chaos.network maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from collections.abc import Callable

from ..plugin_utils.fleet.run_store import QUERY, RunStore

DOCUMENTATION = r"""
name: participant
short_description: Whether a host has a part in a run of the role chaos_fleet
version_added: 0.1.0
author:
  - The chaos.network maintainers (!UNKNOWN)
description:
  - The role uses it to let idle hosts go. It takes the same time however many hosts there are.
positional: run
options:
  _input:
    description: The host's inventory name.
    type: str
    required: true
  run:
    description: What the step V(begin) of M(chaos.network.chaos_fleet) returned.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Let the hosts go that have no part
  ansible.builtin.meta: end_role
  when: inventory_hostname is not chaos.network.participant(chaos_fleet_begun.run)
"""

RETURN = r"""
_value:
  description: Whether it has.
  type: bool
"""


def participant(host: str, run: str) -> bool:
    return RunStore(str(run)).has(QUERY, str(host))


class TestModule:
    def tests(self) -> dict[str, Callable[..., bool]]:
        return {"participant": participant}
