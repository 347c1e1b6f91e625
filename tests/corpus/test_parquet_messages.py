"""Polars decodes plain lists of messages, and must give what Arrow does."""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.corpus.reading import load, message
from turnscope.corpus.containers import base, parquet, parquet_messages
from turnscope.corpus.logs import read

WHEN = datetime(2024, 5, 1, 12, tzinfo=UTC)


def chat(n):
    reply = message("assistant", None if n % 7 == 0 else f"Réponse {n} " * 9, timestamp=WHEN)
    asked = message("user", f"Question {n} " * (900 if n == 5 else 9), turn_id=n, timestamp=None)
    return {3: None, 4: [], 8: [asked, None]}.get(n, [asked, reply])


def saved(path, **options):
    table = pa.table({"id": range(40), "messages": list(map(chat, range(40)))})
    pq.write_table(table, path, row_group_size=9, use_dictionary=False, **options)
    return path


def by_both(monkeypatch, path, **options):
    for least in (0, 1 << 40):
        monkeypatch.setattr(parquet_messages, "LEAST_BYTES", least)
        found = load(path, **options)
        yield found.rows.to_dicts(), found.turns, found.notes


@pytest.fixture(autouse=True)
def several_chunks(monkeypatch):
    monkeypatch.setattr(base, "CHUNK_RECORDS", 20)
    monkeypatch.setattr(parquet, "SMALL", 0)
    monkeypatch.setattr(parquet_messages, "_MOSTLY", 0.5)


def test_it_is_used_and_leaves_out_other_fields(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_messages, "LEAST_BYTES", 0)
    [item] = read(saved(tmp_path / "a [1].parquet")).inputs
    for chunk in item.container.chunks(item.columns.wanted()):
        kind = chunk.load().columns["messages"].type.value_type
        assert sorted(field.name for field in kind) == ["content", "role", "timestamp"]
        assert kind.field("content").type == pa.string_view()


@pytest.mark.parametrize("options", [{}, {"limit": 25}, {"sample": 11}, {"max_record": "4k"}])
def test_both_readers_agree(options, tmp_path, monkeypatch):
    quick, plain = by_both(monkeypatch, saved(tmp_path / "a.parquet"), **options)
    assert quick == plain


@pytest.mark.parametrize(
    "how", [{"use_compliant_nested_type": False}, {"store_schema": False, "compression": "zstd"}]
)
def test_however_it_was_written(how, tmp_path, monkeypatch):
    quick, plain = by_both(monkeypatch, saved(tmp_path / "a.parquet", **how))
    assert quick == plain


def test_text_that_is_not_utf8_costs_only_its_record(tmp_path, monkeypatch):
    path = saved(tmp_path / "a.parquet", compression="none", write_statistics=False)
    path.write_bytes(path.read_bytes().replace(b"Question 37", b"Question \xff\xff"))
    quick, plain = by_both(monkeypatch, path)
    assert quick == plain
    assert "UTF-8" in quick[0][37]["fault"]
    assert quick[0][36]["fault"] is None


def test_a_small_file_reads_as_a_large_one(tmp_path, monkeypatch):
    path = saved(tmp_path / "a.parquet")
    large = load(path, max_record="4k")
    monkeypatch.setattr(parquet, "SMALL", 1 << 20)
    monkeypatch.setattr(base, "CHUNK_RECORDS", 100)
    small = load(path, max_record="4k")
    assert small.turns == large.turns
    assert small.rows.drop("row").equals(large.rows.drop("row"))
