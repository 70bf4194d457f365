from __future__ import annotations

from pathlib import Path

from ansible.errors import AnsibleActionFail

from ..module_utils._model.errors import ChaosError
from ..module_utils._model.values import Json
from ..plugin_utils import bundle, wheels
from ..plugin_utils.action import TransferAction
from ..plugin_utils.service_files import service_files

_ON_CONTROLLER = ("files", "requirements", "wheels", "service")


class ActionModule(TransferAction):
    """Packs the bundle, and sends it along with the module."""

    def _pack(self, arguments: Json) -> bytes:
        files = {path: str(text).encode() for path, text in (arguments.get("files") or {}).items()}
        service = arguments.get("service")
        if service:
            named = (service.get("tables") or {}).items()
            tables = {str(name): Path(self._find_needle("files", str(path))) for name, path in named}
            files.update(service_files(service.get("rules") or [], tables, service.get("profiles") or {}))
        libraries = []
        if arguments.get("requirements"):
            libraries = wheels.fetch(Path(arguments["requirements"]), Path(arguments["wheels"]).expanduser())
        return bundle.pack(files, libraries, with_our_code=bool(arguments.get("commands")))

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        arguments = {key: value for key, value in self._task.args.items() if key not in _ON_CONTROLLER}
        try:
            if arguments.get("state") != "absent":
                arguments["bundle"] = self.bring_data("bundle.zip", self._pack(self._task.args))
            return dict(self._execute_module(module_args=arguments, task_vars=task_vars))
        except ChaosError as error:
            raise AnsibleActionFail(str(error)) from None
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
