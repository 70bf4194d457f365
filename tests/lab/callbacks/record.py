"""An Ansible callback that appends each task's result to the file named by CHAOS_LAB_RECORD, as a line of JSON."""

import json
import os
import time
from typing import Any

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "record"

    _started = 0.0

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self._started = time.monotonic()

    def v2_runner_on_ok(self, result: Any) -> None:
        self._record(result, failed=False)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._record(result, failed=True)

    def _record(self, result: Any, failed: bool) -> None:
        seconds = time.monotonic() - self._started
        outcome = {"name": result.task.name, "failed": failed, "seconds": seconds, "result": result.result}
        with open(os.environ["CHAOS_LAB_RECORD"], "a", encoding="utf-8") as record:
            print(json.dumps(outcome, default=str), file=record)
