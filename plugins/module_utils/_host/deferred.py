"""Late imports, which are only for speed.

Ansible sends a task's code as source, and compiling it is most of what a task costs. So a module calls `install`, and
each file below is then loaded when it is first used. That works where it is imported as `from package import name`.
Other programs have bytecode, and import everything at the start.
"""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any

_ROOT = __name__.rsplit(".", 2)[0]

# What the runner may need, long after Ansible has deleted the task's code.
_FOR_RUNNER = {
    "_model": ("match", "tables"),
    "_host": ("bpf_syscall", "pcap"),
    "_bpf": ("drops", "expressions", "extended"),
    "_tc": ("averaged_draws", "drop_class"),
    "_store": ("format1", "notes", "table_files", "timeline"),
    "_plan": ("classifier",),
    "_runner": ("runner", "schedule"),
    "_engine": ("probe", "rollback", "timers"),
    "_ops": ("handlers", "progress"),
}
_FOR_CALLS = {
    "_ansible": ("transfers",),
    "_model": ("profiles",),
    "_host": ("ethtool", "resolver"),
    "_netlink": ("tunnels",),
    "_scenario": ("script", "traces"),
    "_ops": ("capabilities", "clear", "facts", "impair", "pending", "ports", "profile_halves", "scenario", "survey"),
}
_waiting: list[str] = []


class _StandIn(ModuleType):
    def __getattr__(self, attribute: str) -> Any:
        vars(self).update(vars(importlib.import_module(self.__name__)))
        return object.__getattribute__(self, attribute)


def install() -> None:
    for layers in (_FOR_RUNNER, _FOR_CALLS):
        for layer, names in layers.items():
            package = importlib.import_module(f"{_ROOT}.{layer}")
            for name in names:
                vars(package).setdefault(name, _StandIn(f"{package.__name__}.{name}"))
    _waiting.extend(f"{_ROOT}.{layer}.{name}" for layer, names in _FOR_RUNNER.items() for name in names)


def load_for_runner() -> None:
    for name in _waiting:
        importlib.import_module(name)
