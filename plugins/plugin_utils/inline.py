"""Mappings and lists in key=value arguments, where Ansible leaves every value as text."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import yaml
from ansible.errors import AnsibleActionFail

from ..module_utils._model.request import MAPPINGS

_STRUCTURED = (*MAPPINGS, "rules", "steps", "profiles")


def _parsed(key: str, value: Any) -> Any:
    if key not in _STRUCTURED or not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        return yaml.safe_load(str(value))
    except (yaml.YAMLError, ValueError, RecursionError):
        raise AnsibleActionFail(
            f"{key}: {value[:80]!r} is neither YAML nor JSON. Quote it whole, as in match='{{port: 80}}'."
        ) from None


def expanded(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _parsed(key, value) for key, value in arguments.items()}
