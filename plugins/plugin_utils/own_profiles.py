"""Handing the variable `chaos_profiles` to a task that names a profile."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any


def _names_one(arguments: Mapping[str, Any]) -> bool:
    lists = (arguments.get(key) for key in ("rules", "steps"))
    items = (item for listed in lists if isinstance(listed, list) for item in listed)
    return any(isinstance(item, Mapping) and item.get("profile") is not None for item in (arguments, *items))


def added(arguments: Mapping[str, Any], profiles: Callable[[], Any]) -> dict[str, Any]:
    needed = arguments.get("profiles") is None and _names_one(arguments)
    return {**arguments, "profiles": profiles()} if needed else dict(arguments)
