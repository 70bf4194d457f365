"""An operator's table is found by its name, and by the id that the kernel holds."""

import os

import pytest

from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.module_utils._store import table_files


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(table_files, "DIRECTORY", str(tmp_path))
    (tmp_path / "lte.table").write_text("-1 0 1\n", encoding="utf-8-sig")
    return tmp_path / "lte.table"


@pytest.mark.parametrize("name", ["lte", "pareto"])
@pytest.mark.usefixtures("path")
def test_a_name_and_its_id_find_one_table(name):
    table = table_files.by_name(name)
    assert (table_files.by_id(table.id), table_files.name_of(table.id)) == (table, name)


def test_an_edited_table_keeps_its_name_and_a_deleted_one_says_so(path):
    table = table_files.by_name("lte")
    assert list(table.entries) == [-1, 0, 1]
    path.write_text("-2 0 2\n")
    assert (table_files.by_id(table.id), table_files.name_of(table.id)) == (None, "lte")
    path.unlink()
    assert table_files.name_of(table.id).startswith("missing-")


def test_an_unknown_name_lists_those_that_exist(path):
    with pytest.raises(InputError, match=f"'dsl' needs {path.parent}/dsl.table.*paretonormal, lte"):
        table_files.by_name("dsl")


def test_a_huge_file_or_a_pipe_is_refused_unread(path):
    os.truncate(path, table_files.MAX_FILE_BYTES + 1)
    os.mkfifo(path.with_stem("pipe"))
    for name in ("lte", "pipe"):
        with pytest.raises(InputError, match="not a file of at most 4 MiB"):
            table_files.by_name(name)
