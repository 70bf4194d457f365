"""Loading pyroute2 leaves no trace, and says what to do where it cannot work."""

import importlib.metadata
import sys

import pytest

from ansible_collections.chaos.network.plugins.module_utils._model.errors import MissingLibraryError, UnsupportedError
from ansible_collections.chaos.network.plugins.module_utils._netlink import library

load = library.load.__wrapped__


def loaded():
    return [name for name in sys.modules if name.partition(".")[0] == "pyroute2"]


@pytest.fixture(autouse=True)
def not_yet_imported(monkeypatch):
    for name in loaded():
        monkeypatch.delitem(sys.modules, name)


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(version, netlink=""):
        files = {
            "__init__": "raise SystemExit",
            "netlink/__init__": netlink,
            "config/version": f"__version__ = {version!r}",
            **{f"netlink/rtnl/{name}msg": "" for name in ("tc", "ifinf", "rt", "ifaddr", "nd")},
        }
        for name, source in files.items():
            path = tmp_path / "pyroute2" / f"{name}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source)
        monkeypatch.syspath_prepend(tmp_path)

    return write


def test_the_installed_library_loads_and_is_forgotten_again():
    version, modules = load()
    assert (modules["pyroute2.netlink"].NLM_F_REQUEST, version) == (1, importlib.metadata.version("pyroute2"))
    assert loaded() == []


@pytest.mark.parametrize("version", ["0.7.2", "0.7.12", "0.10.0"])
def test_versions_compare_as_numbers(install, version):
    install(version)
    assert load().version == version


def test_an_old_library_is_named_with_its_path(install, tmp_path):
    install("0.7.1")
    with pytest.raises(MissingLibraryError, match=f"0.7.1 in {tmp_path}/pyroute2 is too old: 0.7.2 .*pip install"):
        load()


def test_a_broken_library_gives_its_own_error(install):
    install("0.9.1", netlink="import a_module_that_is_gone")
    with pytest.raises(MissingLibraryError, match=r"does not load .*a_module_that_is_gone"):
        load()
    assert loaded() == []


def test_a_missing_library_names_the_interpreter_and_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyroute2", None)
    with pytest.raises(MissingLibraryError, match=f"not installed for {sys.executable}.*python3-pyroute2"):
        load()


def test_another_system_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(UnsupportedError, match=r"darwin.*Aim at a Linux host"):
        load()
