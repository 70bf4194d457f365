from __future__ import annotations

from ..plugin_utils.action import ChaosAction


class ActionModule(ChaosAction):
    needs_management_path = False
