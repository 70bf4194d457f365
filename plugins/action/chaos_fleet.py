from __future__ import annotations

import functools
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._model.errors import InputError
from ..module_utils._model.values import Json
from ..plugin_utils.fleet import coordinator, inventory_context
from ..plugin_utils.fleet.member import Member
from ..plugin_utils.fleet.run_store import RunStore
from ..plugin_utils.fleet.variables import PREFIX

_ARGUMENTS = {
    "step": {
        "required": True,
        "choices": ["begin", "survey", "plan", "rehearse", "apply", "verify", "confirm", "revert", "report"],
    },
    "job": {"choices": ["link", "status", "wan", "partition"]},
    "run": {},
}


class ActionModule(ActionBase):
    def variable(self, name: str) -> Any:
        written = self._task_vars.get(PREFIX + name)
        return None if written is None else inventory_context.plain(PREFIX + name, self._templar.template(written))

    def _begin(self, job: str) -> RunStore:
        strategy = self._task.get_play().strategy
        if strategy.rpartition(".")[2] in ("free", "host_pinned"):
            message = "Hosts must take each step together. Use `strategy: linear` in this play."
            raise InputError(message, "strategy", strategy)
        return coordinator.begin(job, inventory_context.of(self))

    def _take(self, step: str, store: RunStore) -> Json:
        if step == "plan":
            coordinator.plan(store, functools.cache(lambda: list(inventory_context.routed_addresses(self))))
            return {}
        if step == "report":
            result = coordinator.report(store, self._task.check_mode)
            for note in result["notes"]:
                Display().warning(note)
            return result
        return dict(getattr(Member(self, store), step)())

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        self._task_vars = task_vars or {}
        arguments = self.validate_argument_spec(_ARGUMENTS, required_one_of=[("job", "run")])[1]
        if arguments["step"] != "begin":
            return {"changed": False, **self._take(arguments["step"], RunStore(str(arguments["run"])))}
        try:
            return {"changed": False, "run": self._begin(arguments["job"]).name, "failure": None}
        except (InputError, AnsibleError) as error:
            sentence = str(error) if isinstance(error, InputError) else f"{error}."
            return {"changed": False, "failure": f"{sentence} Nothing was changed."}
