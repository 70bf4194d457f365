"""Brings a trace or a long list of steps to the target as a file, and gives all hosts one `start_at`."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

from ansible.errors import AnsibleError

from ..module_utils._model.values import Json, invalid, read, text
from ..module_utils._scenario import script
from ..plugin_utils import run_cache
from ..plugin_utils.action import ChaosAction

# A module's arguments go to the target's log.
_MOST_INLINE_BYTES = 8192


class ActionModule(ChaosAction):
    always_lists = (*ChaosAction.always_lists, "scenarios")

    def _shared_start(self, offset: str) -> str:
        """Turns an offset into one time for all hosts, fixed by the first. Each pass of a loop or handler gets one."""
        batch = list(self._task_vars.get("ansible_play_batch", ()))
        with run_cache.path_for("visits", self._task._uuid, self._task_vars["inventory_hostname"]).open("ab") as visits:
            visits.write(b".")
            key = ("start_at", self._task._uuid, batch, visits.tell(), offset)
        return f"{run_cache.once(lambda: read('start_at', offset, script.wall_clock_ns), *key)}ns"

    def _bring_trace(self, name: str) -> Json:
        try:
            found = self._find_needle("files", name)
        except AnsibleError:
            raise invalid("trace", name, "is not on the controller. Give its path, or put it in files/.") from None
        local = self._loader.get_real_file(found) if Path(found).is_file() else found
        with script.opened("trace", local) as file:
            digest = hashlib.sha256()
            while block := file.read(1 << 20):
                digest.update(block)
        path = self.bring("trace", lambda remote: self._transfer_file(local, remote))
        return {"option": "trace", "path": path, "sha256": digest.hexdigest()}

    def _prepared(self, arguments: Json) -> Json:
        if str(arguments.get("start_at")).lstrip().startswith("+"):
            arguments = {**arguments, "start_at": self._shared_start(arguments["start_at"])}
        if arguments.get("trace") is not None and arguments.get("steps") is None:
            return {**arguments, "brought": self._bring_trace(read("trace", arguments["trace"], text))}
        steps = json.dumps(arguments.get("steps"), default=str).encode()
        if len(steps) <= _MOST_INLINE_BYTES:
            return arguments
        return {**arguments, "steps": None, "brought": {"option": "steps", **self.bring_data("steps", steps)}}

    def _run_module(self, arguments: Json, hints: Json) -> Json:
        return super()._run_module(self._prepared(arguments), hints)
