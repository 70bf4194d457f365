"""An impairer that knows only rates, and sets them with tc."""

import json


def rates(module):
    """The rate of each interface in bits a second, or 0."""
    qdiscs = json.loads(module.run_command(["tc", "-j", "qdisc", "show"], check_rc=True)[1])
    return {qdisc["dev"]: 8 * qdisc["options"].get("rate", 0) for qdisc in qdiscs if qdisc.get("root")}


def shape(module, wanted):
    held = rates(module)
    changes = {name: rate for name, rate in wanted.items() if held[name] != rate}
    for name, rate in () if module.check_mode else changes.items():
        bucket = ["handle", "ac:", "tbf", "rate", f"{rate}bit", "burst", "32k", "limit", "64k"] if rate else []
        module.run_command(
            ["tc", "qdisc", "replace" if rate else "delete", "dev", name, "root", *bucket], check_rc=True
        )
    before = [{"interface": name, "rate": f"{held[name] // 10**6}mbit"} for name in wanted]
    module.exit_json(changed=bool(changes), before=before, applied=[], divergences=[])
