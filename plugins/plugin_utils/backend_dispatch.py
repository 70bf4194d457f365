"""Runs a module for a task: one of ours, or its namesake in the collection that a host has chosen."""

from __future__ import annotations

import re
from typing import Any

from ansible.errors import AnsibleActionFail

from ..module_utils._model.values import Json

_OURS = "chaos.network"
_VARIABLE = "chaos_impairer"


def impairer_of(action: Any) -> str | None:
    """The other collection that impairs the task's host, if there is one."""
    delegate, variables = action._task.delegate_to, action._task_vars
    if delegate and delegate != variables["inventory_hostname"]:
        written = variables["hostvars"][delegate].get(_VARIABLE)
    else:
        written = action._templar.template(variables.get(_VARIABLE))
    name = _OURS if written is None else str(written).strip().lower() or _OURS
    if not re.fullmatch(r"\w+\.\w+", name, re.ASCII):
        raise AnsibleActionFail(f"{_VARIABLE}: {written!r} is not the name of a collection. Write it like acme.shaper.")
    return None if name == _OURS else name


def _run_module(action: Any, module: str, arguments: Json, check_mode: bool) -> Json:
    """Runs a module over the connection of `action`, and through its action plugin if it has one."""
    loaders = action._shared_loader_obj
    task = action._task.copy()
    task.action, task.args, task.check_mode = module, arguments, check_mode or action._task.check_mode
    redirected = loaders.module_loader.find_plugin_with_context(module).action_plugin
    handler = loaders.action_loader.get(
        redirected or (module if loaders.action_loader.has_plugin(module) else "ansible.legacy.normal"),
        task=task,
        connection=action._connection,
        play_context=action._play_context,
        loader=action._loader,
        templar=action._templar,
        shared_loader_obj=loaders,
    )
    return dict(handler.run(task_vars=action._task_vars))


def run_ours(action: Any, module: str, arguments: Json, check_mode: bool = False) -> Json:
    return _run_module(action, f"{_OURS}.{module}", arguments, check_mode)


def run_theirs(action: Any, impairer: str, module: str, arguments: Json, check_mode: bool = False) -> Json:
    """Runs another collection's module. What that lacks is a failure that names it and the host, and never a skip."""
    whose = f"{impairer}, the {_VARIABLE} of {action._task.delegate_to or action._task_vars['inventory_hostname']},"
    if not action._shared_loader_obj.module_loader.has_plugin(f"{impairer}.{module}"):
        return {"failed": True, "msg": f"{whose} has no module {module}. Install a collection that has, or unset that."}
    given = {key: value for key, value in arguments.items() if key != "controller"}
    result = _run_module(action, f"{impairer}.{module}", given, check_mode)
    if result.pop("skipped", False) or result.get("failed"):
        result.update(failed=True, msg=f"{whose} could not do this: {result.get('msg', 'it gave no reason.')}")
    return result
