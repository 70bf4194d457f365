"""Stands in for every host of a site table: it does the controller's share of a step for each, and contacts none."""

from typing import Any

from ansible.plugins.action import ActionBase

from ansible_collections.chaos.network.plugins.plugin_utils.fleet import coordinator
from ansible_collections.chaos.network.plugins.plugin_utils.fleet.ledger import ORDER, Ledger
from ansible_collections.chaos.network.plugins.plugin_utils.onward import onward_from


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        ledger, step = Ledger(str(self._task.args["run"])), self._task.args["step"]
        rules = 0
        for number, host in enumerate(map(str, task_vars["ansible_play_batch"])):
            if step == "survey":
                # Scattered, so that no two addresses can be joined into a network.
                high, low = divmod(number, 100)
                addresses = {"eth0": [f"10.1.{high}.{2 * low + 1}/16", f"fd00::{2 * number + 1:x}/64"]}
                ledger.write(step, host, {"addresses": addresses, "names": {}, "layers": [], "unconfirmed": []})
            elif not coordinator.failed_step(ledger, step):
                rules += len(ledger.read(ORDER, host)["change"]["rules"])
                ledger.write(step, host, {"changed": True})
        if step != "survey":
            onward_from(task_vars, task_vars["inventory_hostname"], is_controller=False)
        return {"changed": False, "rules": rules}
