"""The two ports of an appliance.

A binding is two altnames of an interface: `port1`, for people and tools, and `chaos-port1`, which tells it from an
interface that only happens to be called port1. That is a stored format.
"""

from __future__ import annotations

PORT1, PORT2 = PORTS = ("port1", "port2")
MARKS = {port: f"chaos-{port}" for port in PORTS}
