"""Which capabilities this thread has."""

from __future__ import annotations

import re
from pathlib import Path

from .._model.errors import UnsupportedError

NET_ADMIN, SYS_ADMIN, BPF = 12, 21, 39
# The role chaos_setcap installs this interpreter, which has our capabilities and which only one group can run.
PRIVATE_PYTHON = "/opt/chaos/setcap/bin/python3"


def has_capability(number: int) -> bool:
    found = re.search(rb"CapEff:\s*([0-9a-f]+)", Path("/proc/thread-self/status").read_bytes())
    return bool(found and int(found[1], 16) >> number & 1)


def lacks_net_admin() -> UnsupportedError:
    return UnsupportedError(
        "Changing an interface needs CAP_NET_ADMIN. Use `become: true`, join the group of the role chaos_setcap, "
        "or give a container `--cap-add NET_ADMIN`."
    )
