"""An Ansible callback that holds the run before one host's task, until a test lets it go on.

CHAOS_LAB_GATE is a directory. If that has a file `TASK@HOST`, this removes it, and waits for the file `open`.
"""

import os
import time
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase

_PATIENCE_S = 120


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "gate"

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        directory = os.environ.get("CHAOS_LAB_GATE")
        if directory and f"{task.name}@{host.name}" in os.listdir(directory):
            Path(directory, f"{task.name}@{host.name}").unlink()
            give_up = time.monotonic() + _PATIENCE_S
            while not Path(directory, "open").exists() and time.monotonic() < give_up:
                time.sleep(0.01)
