#!/usr/bin/python
# Copyright: the chaos.network maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: chaos_files
short_description: Install or remove the files of one appliance role
version_added: 0.1.0
description:
  - A step of the roles C(chaos_bridge), C(chaos_setcap) and C(chaos_service). Use those.
  - The controller packs the role's programs, libraries and files in one bundle, so the target needs no internet, pip
    or venv. Files that an earlier run installed and this one does not are removed.
attributes:
  check_mode:
    description: Predicts the changes, and makes none on the target.
    support: full
  diff_mode:
    description: Shows the files outside the role's own directory.
    support: full
  platform:
    description: The systems that the module can manage.
    support: N/A
    platforms: [linux]
options:
  name:
    description: The role, whose own directory is C(/opt/chaos/NAME).
    type: str
    choices: [bridge, setcap, service]
    required: true
  state:
    description: Whether its files are there.
    type: str
    choices: [present, absent]
    default: present
  files:
    description: The text of each file, by its path.
    type: dict
  commands:
    description: The program that each command starts, by its path.
    type: dict
    default: {}
  interpreter_group:
    description: Install the interpreter with capabilities, for this group.
    type: str
  requirements:
    description: A file on the controller that pins each library to a version and to the hash of its wheel.
    type: path
  wheels:
    description: The directory on the controller that has those wheels. Missing ones are fetched with pip.
    type: path
  service:
    description: The C(rules), C(tables) and C(profiles) of chaosd, which the controller checks first.
    type: dict
  bundle:
    description: The bundle's C(path) and C(sha256). The action plugin fills this in, so leave it out.
    type: dict
author:
  - The chaos.network maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Remove whatever chaos_setcap installed
  chaos.network.chaos_files:
    name: setcap
    state: absent
"""

RETURN = r"""
others:
  description: The other roles whose files are on this host.
  returned: success
  type: list
  elements: str
"""

import grp
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._ansible.transfers import checked
from ..module_utils._appliance import installer, programs
from ..module_utils._model.errors import ChaosError
from ..module_utils._model.values import invalid

_NAMES = ["bridge", "setcap", "service"]


def _group_id(name: str, check_mode: bool) -> int:
    try:
        return grp.getgrnam(name).gr_gid
    except KeyError:
        if check_mode:
            return -1
        raise invalid("interpreter_group", name, "is no group on this host. Add it first.") from None


def install(module: AnsibleModule, installation: installer.Installation) -> dict[str, Any]:
    home, group, commands = installation.home, module.params["interpreter_group"], module.params["commands"]
    installer.check_only_root_writes(home)
    library = programs.site_packages(home) if group else home / "lib"
    wanted = {
        **programs.unpacked(checked("The bundle", **module.params["bundle"]), library),
        **programs.launchers(commands, library),
        **(programs.interpreter(home, _group_id(group, module.check_mode)) if group else {}),
    }
    changes = installation.changes(wanted)
    result = {"changed": bool(changes), "diff": list(installation.diffs(changes)) if module._diff else []}
    if changes and not module.check_mode:
        installation.write(wanted, changes, lambda path: module.set_default_selinux_context(path, False))
        programs.prepare(commands, library, bool(group))
    return result


def remove(module: AnsibleModule, installation: installer.Installation) -> dict[str, Any]:
    changed = installation.home.exists()
    result = {"changed": changed, "diff": list(installation.diffs(installation.changes({}))) if module._diff else []}
    if changed and not module.check_mode:
        installation.remove()
    return result


def main() -> None:
    spec = {
        "name": {"type": "str", "choices": _NAMES, "required": True},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "commands": {"type": "dict", "default": {}},
        "interpreter_group": {"type": "str"},
        **{key: {"type": "path"} for key in ("requirements", "wheels")},
        **{key: {"type": "dict"} for key in ("files", "service", "bundle")},
    }
    module = AnsibleModule(spec, supports_check_mode=True, required_if=[("state", "present", ["bundle"])])
    name, act = module.params["name"], install if module.params["state"] == "present" else remove
    try:
        result = act(module, installer.Installation(name))
    except ChaosError as error:
        module.fail_json(str(error), exception=None)
    except OSError as error:
        module.fail_json(f"{error.filename}: {error.strerror}. Use `become`, and check the disk.", exception=None)
    module.exit_json(**result, others=[one for one in _NAMES if one != name and (installer.HOME / one).exists()])


if __name__ == "__main__":
    main()
