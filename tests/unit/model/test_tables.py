"""The built-in distribution tables, and the text of an operator's own."""

import hashlib
import struct

import pytest

from ansible_collections.chaos.network.plugins.module_utils._model import tables
from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.module_utils._model.impairment import DISTRIBUTIONS


def parse(text, name="lte"):
    return tables.parse(name, "lte.table", text)


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("normal", "ea496767068d0be9eb46cb69ee90470105525b9090a6d479dadf04db0f3d44a5"),
        ("pareto", "bb133e76721f7df4fd75dd647aad368fa8e9eaf9b9797fc8d208dde5f9ffbd2a"),
        ("paretonormal", "ca372e5f4871aa11f38e71c82bd18e074e068f0704291e8a859ebd1aaee2f9f1"),
    ],
)
def test_built_in_tables_equal_those_of_iproute2(name, digest):
    assert hashlib.sha256(struct.pack("<4096h", *tables.built_in(name).entries)).hexdigest() == digest


@pytest.mark.parametrize(
    "text",
    [
        "# A comment\n -32768 0\n 7 32767\n",
        "-32768\r\n0\r\n\r\n+7\r\n32767",
        "Measured on 4 March\n\n-32768\t0 # low\n7\t32767\n",
        "-32768, 0, 7, 32767,",
        "-32768,0,7,32767",
        '"-32768";"0";;"7.0";"32767"',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert list(parse(text).entries) == [-32768, 0, 7, 32767]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no numbers"),
        ("# only\nwords\n", "holds no numbers"),
        ("1 2\n32768", "line 2: '32768'"),
        ("1 2\nthree", "line 2: 'three'"),
        ("1.5", "line 1: '1.5'"),
        ("1,234", "line 1: '1,234'"),
        ("NaN 1 2 3\n4 5", "line 1: 'NaN'"),
    ],
)
def test_a_wrong_table_is_refused_by_line(text, message):
    with pytest.raises(InputError, match=f"lte.table.*{message}"):
        parse(text)


def test_a_table_too_long_for_the_kernel_keeps_its_quantiles():
    table = parse(" ".join(map(str, range(16383, -16385, -1))))
    assert (table.written_entries, list(table.entries)) == (32768, list(range(-16383, 16384, 2)))


def test_an_id_tells_an_edited_table_from_another_one():
    first, edited = parse("1 2 3"), parse("1 2 4")
    assert first.id == parse("1\n2\n3\n").id != edited.id
    assert tables.is_named(edited.id, "lte")
    assert not any(tables.is_named(other, "lte") for other in (parse("1 2 3", "dsl").id, *DISTRIBUTIONS.values()))
