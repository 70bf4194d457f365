"""What `tc` shows of the classes and filters that carry out `drop`."""

import json


def classes(namespace, device="eth0"):
    """The ids of the inner classes, each of which is the parent of a sink."""
    rows = [line.split() for line in namespace.run("tc", "class", "show", "dev", device).splitlines()]
    return [row[row.index("parent") + 1] for row in rows if row[1:2] == ["htb"] and "parent" in row]


def filters(namespace, device="eth0"):
    """The options of the only gate's filters, by priority."""
    (gate,) = classes(namespace, device)
    shown = json.loads(namespace.run("tc", "-j", "filter", "show", "dev", device, "parent", gate))
    return {entry["pref"]: entry["options"] for entry in shown if "options" in entry}


def window_origin_ns(namespace, device="eth0"):
    """On the boot-time clock. It ends the name of the window's filter."""
    (name,) = (item["bpf_name"] for item in filters(namespace, device).values() if "window" in item.get("bpf_name", ""))
    return json.loads(name.partition(" ")[2])[-1]
