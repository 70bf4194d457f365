"""The rules in the configuration. They are applied once in a boot, and again when they change.

A note beside the socket, which goes at a reboot, says what was applied. So a restart undoes no one's later changes.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...plugins.module_utils import api
from ...plugins.module_utils._appliance import stored
from ...plugins.module_utils._model.values import Json
from .backend import Backend


def _rule_keys(applied: Iterable[Json]) -> list[Json]:
    """Writes each rule's key as the options that clear it."""
    return [
        {
            "interface": state["port"],
            "match": state.get("match", {}),
            **{key: state[key] for key in ("direction", "layer")},
        }
        for state in applied
    ]


def apply(backend: Backend, service: Mapping[str, Any], note: Path) -> None:
    names_profile = any(isinstance(rule, dict) and rule.get("profile") for rule in service["rules"])
    declaration = {
        "rules": service["rules"],
        "tables": service["tables"],
        "profiles": service["profiles"] if names_profile else {},
        # A port that has been bound anew has lost its rules.
        "ports": [binding["ifindex"] for binding in api.ports().values()],
    }
    earlier = stored.read(note, "declaration", "places") or {"declaration": None, "places": []}
    if earlier["declaration"] == declaration:
        return
    try:
        result = backend.impair({"rules": service["rules"]})
    except api.ChaosError as error:
        error.args = (f"The rules of chaos_service_rules cannot be applied. {error}",)
        raise
    keys = _rule_keys(result["applied"])
    for key in earlier["places"]:
        if key not in keys:
            backend.clear(key)
    stored.write(note, {"declaration": declaration, "places": keys})
    for state in result["applied"]:
        logging.info("Declared on %s %s: %s", state["port"], state["direction"], state["summary"])
