"""Stands in for every host of a site table: it does the controller's share of a step for each, and contacts none."""

from typing import Any

from ansible.plugins.action import ActionBase

from ansible_collections.chaos.network.plugins.plugin_utils.downstream_hosts import downstream_of
from ansible_collections.chaos.network.plugins.plugin_utils.fleet import coordinator
from ansible_collections.chaos.network.plugins.plugin_utils.fleet.run_store import HOST_PLAN, RunStore


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        store, step = RunStore(str(self._task.args["run"])), self._task.args["step"]
        rules = 0
        for number, host in enumerate(map(str, task_vars["ansible_play_batch"])):
            if step == "survey":
                # Scattered, so that no two addresses can be joined into a network.
                high, low = divmod(number, 100)
                addresses = {"eth0": [f"10.1.{high}.{2 * low + 1}/16", f"fd00::{2 * number + 1:x}/64"]}
                store.write(step, host, {"addresses": addresses, "names": {}, "layers": [], "unconfirmed": []})
            elif not coordinator.failed_step(store, step):
                rules += len(store.read(HOST_PLAN, host)["change"]["rules"])
                store.write(step, host, {"changed": True})
        if step != "survey":
            downstream_of(task_vars, task_vars["inventory_hostname"], is_controller=False)
        return {"changed": False, "rules": rules}
