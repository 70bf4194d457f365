"""The two ports of an appliance.

A binding is two altnames of an interface: `port1`, for people and tools, and `chaos-port1`, which tells it from an
interface that only happens to be called port1. That is a stored format.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .errors import RefusedError

PORT1, PORT2 = PORTS = ("port1", "port2")
BINDINGS = {port: f"chaos-{port}" for port in PORTS}


def check_order(ports: Mapping[str, Mapping[str, Any]]) -> None:
    """Refuses ports that are not in PCI order. Those with no PCI address, or one between them, may have either."""
    first, second = (ports[port] for port in PORTS)
    if first["bdf"] and second["bdf"] and _numbers(first["bdf"]) > _numbers(second["bdf"]):
        raise RefusedError(
            f"port1 ({first['interface']}, {first['bdf']}) must sort below port2 ({second['interface']}, "
            f"{second['bdf']}) by PCI address. Swap them in chaos_bridge_ports."
        )


def _numbers(bdf: str) -> list[int]:
    return [int(part, 16) for part in re.split("[:.]", bdf)]
