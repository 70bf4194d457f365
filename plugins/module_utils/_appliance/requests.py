"""Keeping a request to chaosd on the two ports. All else in it is for the one validator to judge."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._model import values
from .._model.errors import about
from .._model.ports import PORTS

read_port = values.choice(*PORTS)


def _confined(prefix: str, options: Any) -> Any:
    if not isinstance(options, Mapping):
        return options
    if options.get("netns") is not None:
        raise about(f"{prefix}netns", ": an appliance impairs only port1 and port2. Leave it out.", options["netns"])
    if options.get("interface") is None:
        return options
    path = f"{prefix}interface"
    ports = [values.read(path, name, read_port) for name in values.read(path, options["interface"], values.items)]
    return {**options, "interface": ports}


def on_ports(options: Mapping[str, Any], profiles: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Confines a request to the ports, and adds the appliance's `profiles` unless it brings its own."""
    confined = dict(_confined("", options))
    if isinstance(confined.get("rules"), list):
        confined["rules"] = [_confined(f"rules[{number}].", rule) for number, rule in enumerate(confined["rules"])]
    return {"profiles": profiles, **confined} if profiles else confined
