"""The columnar shortcuts give what reading value by value gives."""

import csv
import io
import json
from unittest.mock import patch

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnscope.corpus.containers import base
from turnscope.corpus.containers.csv import Csv, Dialect
from turnscope.corpus.containers.csv_blocks import quick_chunks
from turnscope.corpus.containers.json_blocks import guess_schema, parse_block, parse_lists
from turnscope.corpus.sources.files import File
from turnscope.corpus.values.cells import as_list

CELLS = st.lists(st.sampled_from(["a", "é", "NA", '"', ",", " ", "\n", "\r\n", "\r"]), max_size=3)
ROWS = st.lists(st.tuples(st.integers(0, 9), CELLS.map("".join), CELLS.map("".join)), max_size=30)
# Rows that only the careful reader may judge.
ODD = (
    *(b"", b"\n", b" , ,\n", b"id,text,more\n", b"1,2\n", b"1,2,3,4\n", b'1,5" disk,x\n'),
    *(b'1,"a"b,c\n', b'1,"open,c\n', b"1,\xff,c\n", b"\xef\xbb\xbf1,b,c\n", b"1,b,c\r"),
)
WANTED = {"id": None, "text": None}


def records(chunks):
    found = []
    for chunk in chunks:
        rows = chunk.load()
        errors = map(rows.errors.get, range(rows.count))
        columns = (as_list(rows.column(name)) for name in WANTED)
        found += zip(chunk.numbers.tolist(), errors, *columns, strict=True)
    return found


def written(rows, ending="\n"):
    text = io.StringIO()
    csv.writer(text, lineterminator=ending).writerows(rows)
    return text.getvalue().encode()


@settings(max_examples=200)
@given(ROWS, st.sampled_from(ODD), ROWS, st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_quick_csv_equals_careful_csv(tmp_path_factory, before, odd, after, ending, is_cut):
    path = tmp_path_factory.getbasetemp() / "rows.csv"
    start = written([("id", "text", "more"), (0, "é", "a"), *before], ending)
    path.write_bytes((start + odd + written(after, ending))[: -1 if is_cut else None])
    file = File("rows.csv", path)

    def careful():
        with Csv(file, Dialect())._open() as (_, grid):
            yield from grid.chunks(WANTED, int)

    with patch.multiple(base, CHUNK_BYTES=64, CHUNK_RECORDS=4):
        quick = quick_chunks(file, "utf-8", ",", ["id", "text", "more"], WANTED, careful())
        assert records(quick) == records(careful())


def test_a_regular_csv_never_needs_the_careful_reader(tmp_path):
    (tmp_path / "a.csv").write_bytes(b',id,text\r\n0,007,"NA, ""b""\nc"\r\n1,8,')
    names = ["column 1", "id", "text"]
    chunks = quick_chunks(File("a.csv", tmp_path / "a.csv"), None, ",", names, WANTED, [])
    assert records(chunks) == [(1, None, "007", 'NA, "b"\nc'), (2, None, "8", None)]


def test_a_torn_line_or_a_late_column_leaves_a_block_in_arrow():
    wanted = {"id": None, "toxic": None}
    schema = guess_schema([{"id": "a", "toxic": None}], wanted)
    rows = parse_block(b'{"id":"a"}\n{"id":"b\n\n{"id":"c","toxic":true}\n', 3, schema, wanted)
    assert rows.columns["id"].to_pylist() == ["a", None, "c"]
    assert rows.columns["toxic"].to_pylist() == [None, None, True]
    assert list(rows.errors) == [1]


def test_a_value_of_another_type_is_kept_beside_a_torn_line():
    lines = [b'{"id":"a"}'] * 200 + [b'{"id":7}', b'{"id"']
    rows = parse_block(b"\n".join(lines[:1] + lines[-2:] + lines[1:-2]), 202, None, {"id": None})
    assert as_list(rows.columns["id"]) == ["a", 7, None, *["a"] * 199]


def test_cells_of_json_become_one_column():
    cells = [json.dumps([{"role": "user", "x": 1}], indent=1), None, "[]"]
    parsed = parse_lists(pa.array(cells), frozenset({"role"}))
    assert parsed.to_pylist() == [[{"role": "user"}], [], []]


@pytest.mark.parametrize("odd", ["[{'role': 'user'}]", "text", '[{"role": 1}]', "[[]", "[1]"])
def test_one_odd_cell_leaves_the_column_to_be_read_value_by_value(odd):
    cells = ['[{"role": "user"}]'] * 200
    assert parse_lists(pa.array([*cells[:1], odd, *cells]), frozenset({"role"})) is None


@pytest.mark.parametrize("key", ["isMeta", "ROLE", "rolE", "mes", r"m\u0065s", r"caf\u00e9"])
def test_a_key_far_into_a_block_is_not_dropped(key):
    wanted = {"m": frozenset({"role", "ismeta", "mes", "café"})}
    plain, late = '{"m": [{"role": "a"}]}\n', f'{{"m": [{{"{key}": "b"}}]}}'
    schema = guess_schema([json.loads(plain)], wanted)
    rows = parse_block((plain * 999 + late).encode(), 1000, schema, wanted)
    [message] = as_list(rows.columns["m"])[-1]
    assert [{k: v for k, v in message.items() if v}] == json.loads(late)["m"]


def test_blocks_keep_one_type_whichever_usual_keys_they_have():
    keys = frozenset({"role", "content"})
    cells = ('[{"role": "user"}]', '[{"content": "q"}]', '[{"other": 1}, null]')
    columns = [parse_lists(pa.array([cell]), keys) for cell in cells]
    assert pa.concat_arrays(columns).to_pylist() == [
        [{"content": None, "role": "user"}],
        [{"content": "q", "role": None}],
        [{"content": None, "role": None}, None],
    ]
