"""A reader migrates an older format, and refuses a newer one by name."""

import pytest

from ansible_collections.chaos.network.plugins.module_utils._store import versions

MIGRATIONS = [lambda old: {"seen": [*old["seen"], 1]}, lambda old: {"seen": [*old["seen"], 2]}]


@pytest.mark.parametrize(("version", "seen"), [(1, [1, 2]), (2, [2]), (3, [])])
def test_each_later_migration_runs_in_order(version, seen):
    assert versions.current({"format": version, "seen": []}, "The file", MIGRATIONS)["seen"] == seen


def test_a_newer_format_is_no_value_error_which_readers_take_for_damage():
    with pytest.raises(versions.NewerFormatError, match="The file has format 4, from a later release") as caught:
        versions.current({"format": 4}, "The file", MIGRATIONS)
    assert not isinstance(caught.value, ValueError)


@pytest.mark.parametrize("document", [None, [], {}, {"format": 0}, {"format": "1"}, {"format": 1.5}], ids=repr)
def test_a_document_without_a_format_is_damaged(document):
    with pytest.raises(ValueError, match="no valid `format`"):
        versions.current(document, "The file", MIGRATIONS)
