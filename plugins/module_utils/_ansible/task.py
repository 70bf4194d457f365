"""Running one call of the Python interface as an Ansible module."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .. import api
from .._host.privilege import NET_ADMIN, PRIVATE_PYTHON, has_capability
from .._model.values import Json
from . import transfers

# Takes `check_mode`, `controller` and the options, as the functions of api.py do.
Call = Callable[..., Json]

_FLAGS = ("force", "remove_foreign")
_HINTS = {"ssh_port": "int", "is_here": "bool", "onward": "dict", "pyroute2": "dict"}
_CONTROLLER = {"type": "dict", "options": {name: {"type": kind} for name, kind in _HINTS.items()}}


def argument_spec(keys: Iterable[str]) -> Json:
    """Values stay raw: Ansible would turn `delay: no` into text, and our own reader gives better errors."""
    return {key: {"type": "bool" if key in _FLAGS else "raw"} for key in keys}


def _perform(call: Call, options: Json, check_mode: bool, hints: Mapping[str, Any]) -> Json:
    controller = api.Controller(hints.get("ssh_port"), bool(hints.get("is_here")), hints.get("onward") or {})
    try:
        return call(check_mode=check_mode, controller=controller, **options)
    except api.MissingLibraryError:
        if not hints.get("pyroute2"):
            raise
    transfers.add_bundled_pyroute2(**hints["pyroute2"])
    return call(check_mode=check_mode, controller=controller, **options)


def _gain_capabilities() -> None:
    """A member of chaos_setcap's group starts again in that role's interpreter."""
    if os.geteuid() and os.access(PRIVATE_PYTHON, os.X_OK) and not has_capability(NET_ADMIN):
        from ansible.module_utils.common.respawn import has_respawned, respawn_module

        if not has_respawned():
            respawn_module(PRIVATE_PYTHON)


def run(spec: Json, call: Call, returns_rules: bool = True) -> None:
    _gain_capabilities()
    module = AnsibleModule({**spec, "controller": _CONTROLLER}, supports_check_mode=True)
    options = {key: module.params[key] for key in spec if module.params[key] is not None}
    try:
        result = _perform(call, options, module.check_mode, module.params["controller"] or {})
    except api.ChaosError as error:
        details = error.result if returns_rules else {}
        if isinstance(error, api.MissingLibraryError):
            details["lacks_pyroute2"] = True
        if error.option:
            details["option"] = error.option
        untouched = returns_rules and not isinstance(error, api.PartlyAppliedError)
        module.fail_json(f"{error} Nothing was changed." if untouched else str(error), exception=None, **details)
        return
    for warning in result.pop("warnings", ()):
        module.warn(warning)
    if not module._diff:
        result.pop("diff", None)
    module.exit_json(**result)
