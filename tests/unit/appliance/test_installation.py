"""The roles' files: what the controller accepts, and how they come and go on a target."""

import json
import zipfile

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._appliance import installer, stored
from ansible_collections.chaos.network.plugins.module_utils._appliance.installer import File, Installation
from ansible_collections.chaos.network.plugins.module_utils._model.ports import check_order
from ansible_collections.chaos.network.plugins.plugin_utils import wheels
from ansible_collections.chaos.network.plugins.plugin_utils.service_files import service_files


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "opt").mkdir()
    monkeypatch.setattr(installer, "HOME", tmp_path / "opt" / "chaos")
    return tmp_path


def install(wanted):
    installation = Installation("service")
    changes = installation.changes(wanted)
    installation.write(wanted, changes, lambda _path: None)
    return set(changes)


def test_files_are_written_repaired_dropped_and_removed(root):
    program, unit, table = root / "opt/chaos/service/lib/a.py", root / "etc/units/a.service", root / "var/chaos/a"
    wanted = {program: File(b"1"), unit: File(b"2", 0o750), table: File(b"3")}
    assert install(wanted) == set(wanted)
    assert install(wanted) == set()

    program.write_bytes(b"edited")
    unit.chmod(0o777)
    del wanted[table]
    assert install(wanted) == {program, unit, table}
    assert (program.read_bytes(), unit.stat().st_mode & 0o777, table.parent.exists()) == (b"1", 0o750, False)

    (root / "etc/theirs").touch()
    Installation("service").remove()
    assert sorted(str(path.relative_to(root)) for path in root.rglob("*")) == ["etc", "etc/theirs", "opt"]


def test_someone_elses_command_and_a_directory_that_others_can_write_are_refused(root):
    (root / "chaos").write_text("another tool")
    with pytest.raises(api.RefusedError, match="someone else installed it"):
        install({root / "chaos": File(b"ours")})

    (root / "opt").chmod(0o777)
    with pytest.raises(api.RefusedError, match=r"other than root can change .*/opt,"):
        installer.check_only_root_writes(installer.HOME)


@pytest.mark.parametrize(
    ("rules", "name", "text", "message"),
    [
        ([{"interface": "eth0", "delay": 1}], "a", "1", r"rules\[0\].interface: 'eth0'"),
        ([{"interface": "port1", "profile": "nope"}], "a", "1", "is no profile"),
        ([], "../a", "1", "cannot name a table"),
        ([], "Normal", "1", "cannot name a table"),
        ([], "a", "1 2 x", "line 1"),
    ],
)
def test_the_controller_refuses_bad_rules_and_tables(tmp_path, rules, name, text, message):
    (tmp_path / "table").write_text(text)
    with pytest.raises(api.InputError, match=message):
        service_files(rules, {name: tmp_path / "table"}, {})


def test_the_configuration_changes_with_a_table_only_if_a_rule_uses_it(tmp_path):
    def configuration(used, unused):
        (tmp_path / "used").write_text(used)
        (tmp_path / "unused").write_text(unused)
        rules = [{"interface": "port1", "jitter": 1, "distribution": "used"}]
        return service_files(rules, {path.name: path for path in tmp_path.iterdir()}, {})[str(stored.SERVICE)]

    assert configuration("1", "1") == configuration("1", "2") != configuration("2", "2")


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "cannot be read"), ("[]", "`format`"), ('{"format": 1}', "`ports`"), ('{"format": 2}', "later release")],
)
def test_a_damaged_or_later_configuration_is_named(tmp_path, text, message):
    (tmp_path / "file").write_text(text)
    with pytest.raises(api.ChaosError, match=message):
        stored.read(tmp_path / "file", "ports")


def test_keys_that_a_later_release_adds_are_passed_over(tmp_path):
    (tmp_path / "file").write_text(json.dumps({"format": 1, "ports": {}, "new": 1}))
    assert stored.read(tmp_path / "file", "ports") == {"ports": {}}


def test_a_wheel_with_another_hash_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    zipfile.ZipFile(tmp_path / "tool-1-py3-none-any.whl", "w").close()
    (tmp_path / "pins").write_text(f"tool==1 --hash=sha256:{'0' * 64}\n")
    with pytest.raises(api.UnsupportedError, match=r"lacks tool==1 .* Run `pip download"):
        wheels.fetch(tmp_path / "pins", tmp_path)


def test_pci_addresses_sort_as_numbers_and_only_where_both_ports_have_one():
    def check(first, second):
        check_order({"port1": {"interface": "a", "bdf": first}, "port2": {"interface": "b", "bdf": second}})

    for pair in (("ffff:00:00.0", "10000:00:00.0"), ("0000:03:00.0", None), (None, None), ("0000:03:00.0",) * 2):
        check(*pair)
    with pytest.raises(api.RefusedError, match="Swap them"):
        check("0000:03:00.1", "0000:03:00.0")
