"""The action plugin of every module. It adds what only the controller knows, and pyroute2 for a bare target."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._host.logins import SSH_PORT
from ..module_utils._model.errors import InputError
from ..module_utils._model.request import MAPPINGS
from ..module_utils._model.values import Json
from . import backend_dispatch, inline, run_cache
from .bundled_pyroute2 import pyroute2_archive
from .downstream_hosts import downstream_of, uses_ssh

_NOT_YAML = "is neither YAML nor JSON. Quote it whole, as in match='{port: 80}'."


def _names_a_profile(arguments: Json) -> bool:
    lists = (arguments.get(key) for key in ("rules", "steps"))
    items = (item for listed in lists if isinstance(listed, list) for item in listed)
    return any(isinstance(item, Mapping) and item.get("profile") is not None for item in (arguments, *items))


class TransferAction(ActionBase):
    def bring(self, name: str, transfer: Callable[[str], object]) -> str:
        """Has `transfer` put a file where the module can read it, and returns that path."""
        shell = self._connection._shell
        directory = shell.tmpdir or self._make_tmp_path()
        path: str = shell.join_path(directory, name)
        transfer(path)
        if self._is_become_unprivileged():
            self._fixup_perms2((directory, path), execute=False)
        return path

    def bring_data(self, name: str, data: bytes) -> Json:
        path = self.bring(name, lambda remote: self._transfer_data(remote, data))
        return {"path": path, "sha256": hashlib.sha256(data).hexdigest()}


class ChaosAction(TransferAction):
    _supports_async = True

    needs_management_path = True
    follows_impairer = True
    # Keys that a result has even when Ansible refused the arguments, so that an `always` section can use them.
    always_lists: tuple[str, ...] = ("applied", "before", "divergences")

    @property
    def _host_name(self) -> str:
        return str(self._task.delegate_to or self._task_vars["inventory_hostname"])

    def _management_hints(self) -> Json:
        transport = self._connection.transport
        is_here = transport.rpartition(".")[2] == "local"
        return {
            "ssh_port": (self._play_context.port or SSH_PORT) if uses_ssh(transport) else None,
            "is_here": is_here,
            "onward": downstream_of(self._task_vars, self._host_name, is_here),
        }

    def _bring_pyroute2(self) -> Json:
        archive = run_cache.once(lambda: pyroute2_archive().decode("latin-1"), "pyroute2").encode("latin-1")
        return {"pyroute2": self.bring_data("pyroute2.zip", archive)} if archive else {}

    def _run_module(self, arguments: Json, hints: Json) -> Json:
        """Runs the module, and again with pyroute2 if it lacks that. An async task has one try, so always gets it."""
        is_async = bool(self._task.async_val and not self._connection.has_native_async)

        def execute(more: Json) -> Json:
            given = {**arguments, "controller": {**hints, **more}}
            return dict(self._execute_module(module_args=given, task_vars=self._task_vars, wrap_async=is_async))

        known_bare = run_cache.path_for("bare", self._host_name)
        if is_async or known_bare.exists():
            result = execute(self._bring_pyroute2())
        else:
            result = execute({})
            bundled = self._bring_pyroute2() if result.get("lacks_pyroute2") else {}
            if bundled:
                known_bare.touch()
                result = execute(bundled)
        if result.pop("lacks_pyroute2", False):
            result["msg"] += " Or install it on the controller, which then sends it along to every target."
        return result

    def module_arguments(self) -> Json:
        arguments = dict(self._task.args)
        for key in arguments.keys() & {*MAPPINGS, "rules", "steps", "profiles"}:
            arguments[key] = inline.parsed(key, arguments[key], _NOT_YAML)
        if "chaos_profiles" in self._task_vars and arguments.get("profiles") is None and _names_a_profile(arguments):
            arguments["profiles"] = self._templar.template(self._task_vars["chaos_profiles"])
        return arguments

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        self._task_vars = task_vars or {}
        try:
            return self._completed(self._perform(self.module_arguments()))
        except InputError as error:
            return self._completed({"failed": True, "msg": f"{error} Nothing was changed.", "option": error.option})

    def _perform(self, arguments: Json) -> Json:
        impairer = self.follows_impairer and backend_dispatch.impairer_of(self)
        if impairer:
            module = self._task.action.rpartition(".")[2]
            return backend_dispatch.run_theirs(self, impairer, module, arguments)
        hints = self._management_hints() if self.needs_management_path else {}
        if isinstance(arguments.get("controller"), dict):
            hints.update(arguments["controller"])
        try:
            result = self._run_module(arguments, hints)
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        if result.get("failed") and not result.get("before") and "before" in self.always_lists:
            result["before"] = self._held_rules(arguments)
        return result

    def _held_rules(self, arguments: Json) -> Any:
        """Reads `before` for a task that failed early. An empty one, restored, would clear a default `interface`."""
        reading: Json = {key: arguments[key] for key in ("interface", "netns") if key in arguments}
        reading["rules"] = []
        if "interface" not in arguments or arguments == reading or self._task.async_val:
            return []
        return backend_dispatch.run_ours(self, "chaos_impair", reading, check_mode=True).get("before", [])

    def _completed(self, result: Json) -> Json:
        return {**{key: [] for key in self.always_lists}, **result} if result.get("failed") else result
