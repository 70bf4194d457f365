from __future__ import annotations

from ..plugin_utils.action import ChaosAction


class ActionModule(ChaosAction):
    always_lists = ()

    @property
    def needs_management_path(self) -> bool:  # type: ignore[override]
        return bool(self._task.args.get("step") == "apply" or self._task.args.get("detail"))
