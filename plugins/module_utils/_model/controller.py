"""What only the controller knows of the management path."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Controller(NamedTuple):
    """The machine that runs Ansible, as it bears on this host.

    `ssh_port` is set where it connects by SSH, and `is_here` where this host is the controller.
    `onward` has the hosts that it reaches from or through this one, by name or address, with their SSH ports.
    """

    ssh_port: int | None = None
    is_here: bool = False
    onward: Mapping[str, Sequence[int]] = {}


UNKNOWN = Controller()
