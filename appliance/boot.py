"""chaos-bridge: builds the bridge again from its stored configuration. Its unit runs this at boot."""

from __future__ import annotations

import argparse
import sys
import time
from pathlib import Path
from typing import Any

from ..plugins.module_utils._appliance import bridge, port_choice, stored
from ..plugins.module_utils._engine.sessions import Session, Sessions
from ..plugins.module_utils._model.errors import ChaosError
from ..plugins.module_utils._netlink.links import Link

_UDEV = Path("/run/udev")
_POLL_S = 0.2


def _has_its_name(link: Link) -> bool:
    """udev cannot rename a device that is up, so it goes first."""
    return not (_UDEV / "control").exists() or (_UDEV / "data" / f"n{link.index}").exists()


def _wait_for(session: Session, entries: dict[str, Any], patience_s: float) -> port_choice.Chosen:
    give_up = time.monotonic() + patience_s
    while True:
        chosen = port_choice.recognise(session, entries)
        missing = [port for port in entries if port not in chosen]
        late = time.monotonic() > give_up
        if not missing and (late or all(map(_has_its_name, chosen.values()))):
            return chosen
        if late:
            entry = entries[missing[0]]
            raise ChaosError(
                f"{missing[0]} ({entry['bdf'] or entry['interface']}) is not there. "
                "Put it back, or run the role chaos_bridge with other ports."
            )
        time.sleep(_POLL_S)


def main() -> int:
    parser = argparse.ArgumentParser(prog="chaos-bridge", description=f"Build the bridge in {stored.BRIDGE}.")
    parser.add_argument("--wait", type=float, default=60, metavar="SECONDS", help="for its ports (default: 60)")
    patience_s = parser.parse_args().wait
    try:
        configuration = stored.read(stored.BRIDGE, "ports", "mtu")
        if not configuration:
            raise ChaosError(f"{stored.BRIDGE} does not exist. Run the role chaos_bridge.")
        with Sessions() as sessions:
            session = sessions.open(None)
            bridge.rebuild(session, _wait_for(session, configuration["ports"], patience_s), configuration["mtu"])
    except ChaosError as error:
        print(f"chaos-bridge: {error}", file=sys.stderr)
        return 1
    return 0
