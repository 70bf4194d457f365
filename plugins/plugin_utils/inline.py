"""Mappings and lists in key=value arguments and extra variables, where Ansible leaves every value as text."""

from __future__ import annotations

from typing import Any

import yaml

from ..module_utils._model.errors import about


def parsed(name: str, value: Any, problem: str) -> Any:
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        return yaml.safe_load(str(value))
    except (yaml.YAMLError, ValueError, RecursionError):
        raise about(name, f": {value[:80]!r} {problem}", value) from None
