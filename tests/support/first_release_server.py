"""Calls the first release for first_release.py: a line of JSON in, and a line of JSON out.

Its argument is where that release is unpacked. The names below are that release's, whatever becomes of the checkout's.
"""

import ctypes
import importlib
import json
import os
import struct
import sys
from pathlib import Path

_PR_SET_KEEPCAPS = 8
_CAPABILITY_VERSION_3 = 0x20080522
_NET_ADMIN = 1 << 12
_CLONE_NEWNET = 0x40000000


def _module(name):
    module = importlib.import_module(f"ansible_collections.chaos.network.plugins.{name}")
    assert Path(module.__file__).is_relative_to(sys.argv[1])
    return module


def enter(path):
    with open(path) as namespace:
        assert ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET) == 0


def become(user_id):
    """Goes on as a user who has only CAP_NET_ADMIN."""
    libc = ctypes.CDLL(None)
    assert libc.prctl(_PR_SET_KEEPCAPS, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    os.setgroups([])
    os.setgid(user_id)
    os.setuid(user_id)
    header = ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITY_VERSION_3, 0))
    assert libc.capset(header, struct.pack("=6I", _NET_ADMIN, _NET_ADMIN, 0, 0, 0, 0)) == 0


def build_bridge(ports, mtu):
    return _module("module_utils._appliance.bridge").build(ports, mtu, False, _module("module_utils.api").Controller())


def service_configuration(rules, profiles):
    (content,) = _module("plugin_utils.service_files").service_files(rules, {}, profiles).values()
    return content.decode()


def install(role, texts):
    installing = _module("module_utils._appliance.installing")
    wanted = {Path(path): installing.File(text.encode()) for path, text in texts.items()}
    installation = installing.Installation(role)
    installation.write(wanted, installation.changes(wanted), lambda _path: None)


def main():
    sys.path.insert(0, sys.argv[1])
    api = _module("module_utils.api")
    functions = {each.__name__: each for each in (enter, become, build_bridge, service_configuration, install)}
    for line in sys.stdin:
        name, arguments, options = json.loads(line)
        if "onward" in options:
            options["controller"] = api.Controller(onward=options.pop("onward"))
        print(json.dumps((functions.get(name) or getattr(api, name))(*arguments, **options)), flush=True)


if __name__ == "__main__":
    main()
