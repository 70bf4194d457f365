from __future__ import annotations

from ..plugin_utils.action import ChaosAction


class ActionModule(ChaosAction):
    always_lists = ()
    follows_impairer = False
