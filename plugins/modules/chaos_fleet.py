#!/usr/bin/python
# Copyright: the chaos.network maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: chaos_fleet
short_description: Take one step of a job on links, a site table or a partition
version_added: 0.1.0
author:
  - The chaos.network maintainers (!UNKNOWN)
description:
  - The roles C(chaos_link), C(chaos_status), C(chaos_wan) and C(chaos_partition) are made of these steps. Use those.
  - It is an action on the controller. It reads the roles' variables, and calls M(chaos.network.chaos_change) and
    M(chaos.network.chaos_clear), or the modules of the host's C(chaos_impairer).
attributes:
  check_mode:
    description: The rehearsal stands for the change.
    support: full
  diff_mode:
    description: Shows one line for each rule.
    support: full
  platform:
    description: The systems that the module can manage.
    support: N/A
    platforms: [linux]
options:
  step:
    description: V(begin), V(plan) and V(report) run once, and the others on each host.
    type: str
    required: true
    choices: [begin, survey, plan, rehearse, apply, verify, confirm, revert, report]
  job:
    description: For V(begin), what to do.
    type: str
    choices: [link, status, wan, partition]
  run:
    description: For the other steps, RV(run).
    type: str
"""

EXAMPLES = r"""
- name: Read and check the variables of a site table, and contact no host
  chaos.network.chaos_fleet:
    step: begin
    job: wan
  run_once: true
"""

RETURN = r"""
run:
  description: The name of this run of the job.
  returned: from V(begin)
  type: str
failure:
  description: Why the job cannot begin or has failed, or null. The step itself does not fail.
  returned: from V(begin) and V(report)
  type: str
changed_hosts:
  description: The hosts whose rules changed, or in check mode would.
  returned: from V(report)
  type: list
  elements: str
divergences:
  description: Those of M(chaos.network.chaos_impair), each with its C(host).
  returned: from V(report)
  type: list
  elements: dict
notes:
  description: The text of the job's warnings.
  returned: from V(report)
  type: list
  elements: str
"""
