#!/usr/bin/python
# Copyright: the chaos.network maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: chaos_scenario
short_description: Play a timeline of impairments, or replay a trace
version_added: 0.1.0
description:
  - Starts a scenario for a rule key (O(netns), O(interface), O(direction), O(match), O(layer)) and returns. The target
    plays it by itself, and at its end the earlier rule with that key comes back.
  - Every step is checked before the first is written. The task's own impairment options are defaults for each step.
  - Repeating the task does not restart a scenario that is playing. M(chaos.network.chaos_clear), or a new rule with its
    key, stops it. M(chaos.network.chaos_facts) shows how far it has got.
extends_documentation_fragment:
  - chaos.network.common
  - chaos.network.common.rule
  - chaos.network.impairment
attributes:
  diff_mode:
    description: Shows one line for each rule, and a checksum of the steps for a scenario.
    support: full
options:
  steps:
    description:
      - A list of up to 100000 steps. Each has C(at), its time from the start with a unit, and any impairment options
        or a O(profile). It replaces the step before it.
      - "C(stall: true) holds packets back until a later step. A last step with only C(at) marks the end."
    type: raw
  trace:
    description:
      - Instead of O(steps), a file on the controller, of up to 256 MiB. It is looked for in C(files/) too.
      - It is in mahimahi's format, or is CSV with a time column and any of delay, rtt, jitter, loss and rate. Units go
        in the header or in the cells. A rate of zero stalls the link.
    type: raw
  duration:
    description:
      - How long one round lasts, with a unit. By default the last step lasts as long as the one before it.
    type: raw
  repeat:
    description:
      - How many rounds to play in all, or V(forever). The default is V(1).
    type: raw
  start_at:
    description:
      - When to start, by the target's clock. By default, at once.
      - V(+10s) counts from when the first host reaches the task, and so starts a fleet together. A date such as
        V(2030-01-31T12:00:00Z) needs its zone, and a number is seconds since 1970.
      - A host that comes late joins in at the step that is due.
    type: raw
  brought:
    description: The C(option), C(path) and C(sha256) of a file that the action plugin has sent. Leave it out.
    type: dict
seealso:
  - module: chaos.network.chaos_impair
  - module: chaos.network.chaos_facts
"""

EXAMPLES = r"""
- name: Drive into a tunnel and out again
  chaos.network.chaos_scenario:
    interface: eth1
    steps:
      - {at: 0, profile: lte}
      - {at: 20s, profile: 3g}
      - {at: 30s, loss: 100%}
      - {at: 35s, profile: lte}
      - {at: 1m}

- name: Cut the database off for two seconds in every ten, on all hosts at the same moments
  chaos.network.chaos_scenario:
    interface: eth0
    match: {port: 5432}
    management: spare
    start_at: +10s
    steps:
      - {at: 8s, loss: 100%}
    duration: 10s
    repeat: 30

- name: Replay a recorded download, 20 ms away
  chaos.network.chaos_scenario:
    interface: eth2
    direction: ingress
    trace: drive.down
    delay: 20ms
    repeat: forever
"""

RETURN = r"""
scenarios:
  description:
    - One for each rule, as in the facts. C(state) is V(waiting) or V(playing), and C(start_wall_clock_ns) is the
      moment from which the steps count.
  returned: always
  type: list
  elements: dict
applied:
  description: The present step of each rule, in the wire form, as read back from the kernel.
  returned: always
  type: list
  elements: dict
divergences:
  description: What will differ from the request. For each option it names the first step in which that happens.
  returned: always
  type: list
  elements: dict
before:
  description: The earlier rules. M(chaos.network.chaos_impair) restores them with its state V(overridden).
  returned: always
  type: list
  elements: dict
spared:
  description: The SSH peers that rules leave alone.
  returned: success
  type: list
  elements: dict
"""

from ..module_utils._ansible import quick_start  # noqa: F401 pylint: disable=unused-import

# isort: split
import json
import tempfile
from typing import Any

from ..module_utils import api
from ..module_utils._ansible import task
from ..module_utils._ansible.transfers import copy_checked
from ..module_utils._model.values import Json
from ..module_utils._scenario.script import KEYS


def start(brought: Json | None = None, **options: Any) -> Json:
    if not brought:
        return api.scenario(**options)
    with tempfile.NamedTemporaryFile() as copy:
        copy_checked(f"The copy of {brought['option']}", brought["path"], brought["sha256"], copy)
        copy.seek(0)
        given = {**options, brought["option"]: json.load(copy) if brought["option"] == "steps" else copy.name}
        return api.scenario(trace_name=options.get("trace"), **given)


def main() -> None:
    task.run({**task.argument_spec(KEYS), "brought": {"type": "dict"}}, start)


if __name__ == "__main__":
    main()
