"""Imports go only down the layers, and names mean one thing. Every import statement counts, wherever it stands."""

import ast
import collections
import graphlib
import importlib

import pytest

from ansible_collections.chaos.network.plugins.module_utils._host import deferred
from tests.lab.cache import CHECKOUT

CORE = "plugins.module_utils"
LAYERS = [
    *("_ansible", "_appliance", "api", "_ops", "_scenario", "_engine", "_runner"),
    *("_plan", "_store", "_tc", "_bpf", "_netlink", "_host", "_model"),
]
NAMED_BY_ANSIBLE = {"ActionModule", "FilterModule", "ModuleDocFragment", "TestModule"}

TREES = {
    ".".join(path.relative_to(CHECKOUT).with_suffix("").parts): ast.parse(path.read_text())
    for directory in ("plugins", "appliance")
    for path in sorted((CHECKOUT / directory).rglob("*.py"))
}


def imports(file, tree):
    """Yields each module that is imported, and whether it is imported as `from package import module`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name.removeprefix("ansible_collections.chaos.network."), False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parts = [*(file.split(".")[: -node.level] if node.level else ()), *filter(None, [node.module])]
            source = ".".join(parts).removeprefix("ansible_collections.chaos.network.")
            for alias in node.names:
                is_file = f"{source}.{alias.name}" in TREES
                yield f"{source}.{alias.name}" if is_file else source, is_file


IMPORTS = {file: set(imports(file, tree)) for file, tree in TREES.items()}
OURS = {file: {name for name, _whole in found if name in TREES} for file, found in IMPORTS.items()}


def listed(layers):
    return {f"{CORE}.{layer}.{name}" for layer, names in layers.items() for name in names}


FOR_RUNNER = listed(deferred._FOR_RUNNER)
DEFERRED = FOR_RUNNER | listed(deferred._FOR_CALLS)


def depth(file):
    """Whatever is outside module_utils stands above all its layers."""
    return LAYERS.index(file.split(".")[2]) if file.startswith(f"{CORE}.") else -1


def loaded_with(*files):
    """The files that are loaded at once where `deferred` is installed, each with one that imports it."""
    found, waiting = dict.fromkeys(files), list(files)
    for file in waiting:
        for name, whole in sorted(IMPORTS[file]):
            if name in TREES and name not in found and not (whole and name in DEFERRED):
                found[name] = file
                waiting.append(name)
    return found


def test_every_layer_is_listed_and_every_import_of_ours_is_a_file():
    assert {file.split(".")[2] for file in TREES if file.startswith(f"{CORE}.")} == set(LAYERS)
    named = {name for found in IMPORTS.values() for name, _whole in found}
    assert {name for name in named if name.startswith(("plugins.", "appliance."))} <= TREES.keys()


def test_no_file_imports_a_layer_above_its_own():
    assert [(file, name) for file, names in OURS.items() for name in names if depth(name) < depth(file)] == []


def test_no_files_import_each_other():
    graphlib.TopologicalSorter(OURS).prepare()


def test_only_these_imports_are_inside_functions():
    functions = (
        (file, node)
        for file, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    )
    assert {(file, name) for file, function in functions for name, _whole in imports(file, function)} == {
        (f"{CORE}._ansible.task", "ansible.module_utils.common.respawn"),
        ("appliance.command.monitor", "appliance.command.screen"),
    }


def test_no_two_classes_share_a_name():
    files = collections.defaultdict(list)
    for file, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef) and node.name not in NAMED_BY_ANSIBLE:
                files[node.name].append(file)
    assert {name: found for name, found in files.items() if len(found) > 1} == {}


@pytest.mark.parametrize("file", [file for file in TREES if file.startswith("plugins.")])
def test_every_plugin_loads(file):
    assert importlib.import_module(f"ansible_collections.chaos.network.{file}")


def test_every_deferred_name_is_a_file():
    assert DEFERRED - TREES.keys() == set()


@pytest.mark.parametrize("module", ["chaos_impair", "chaos_clear", "chaos_facts", "chaos_change"])
def test_no_import_of_a_name_loads_a_deferred_file_at_the_start(module):
    assert {name: by for name, by in loaded_with(f"plugins.modules.{module}").items() if name in DEFERRED} == {}


def test_the_runner_has_what_its_handlers_import_before_the_code_is_deleted():
    loaded = loaded_with(f"{CORE}.api", *FOR_RUNNER)
    assert OURS[f"{CORE}._ops.handlers"] <= loaded.keys()
    playing = (f"{CORE}._ops.{name}" for name in ("handlers", "player", "format1_jobs"))
    assert {(file, name) for file in playing for name in OURS[file] - loaded.keys()} == set()
