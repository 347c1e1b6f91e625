"""Plain lists of messages in Parquet, which Polars decodes in half of Arrow's time.

It unpacks faster, checks the UTF-8 as it goes, and leaves the text in the unpacked pages. It has
no way to leave out a field or to stream a row group, so all else stays with Arrow.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from turnscope.corpus.containers.base import Wanted

LEAST_BYTES = 4 << 20  # of a column; for less, a second reader does not pay
_MOSTLY = 0.8
_PLAIN = (pa.string(), pa.large_string(), pa.bool_(), pa.int32(), pa.int64(), pa.null())


def message_columns(
    path: Path, reader: pq.ParquetFile, groups: Sequence[int], wanted: Wanted
) -> Iterator[tuple[str, pa.Array]]:
    """The wanted columns that suit Polars, in these adjacent row groups. Texts are views."""
    footer, schema = reader.metadata, reader.schema_arrow
    for name, keys in wanted.items():
        if keys is None or schema.names.count(name) != 1:
            continue
        fields = _plain_fields(schema.field(name).type, keys)
        if not fields or not _is_worth_it(footer, groups, name, fields):
            continue
        start = sum(footer.row_group(place).num_rows for place in range(groups[0]))
        count = sum(footer.row_group(place).num_rows for place in groups)
        try:
            table = pl.scan_parquet(path, glob=False, hive_partitioning=False).slice(start, count)
            lists = table.select(pl.nth(schema.names.index(name))).collect().to_series()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            continue  # Arrow says what is wrong, or which records are
        if len(lists) == count:
            cells = lists.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
            yield name, _with_fields(cells, fields)


def _plain_fields(kind: pa.DataType, keys: frozenset[str]) -> list[str]:
    """The wanted fields of a list of objects, if both readers give each the same values."""
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    if not is_list or not pa.types.is_struct(kind.value_type):
        return []
    fields = [field for field in kind.value_type if field.name.lower() in keys]
    is_plain = all(
        field.type in _PLAIN or (pa.types.is_timestamp(field.type) and field.type.unit != "ns")
        for field in fields
    )
    return [field.name for field in fields] if is_plain else []


def _is_worth_it(
    footer: pq.FileMetaData, groups: Sequence[int], name: str, fields: Sequence[str]
) -> bool:
    whole = used = 0
    for group in map(footer.row_group, groups):
        for leaf in map(group.column, range(group.num_columns)):
            if leaf.path_in_schema.startswith(f"{name}."):
                whole += leaf.total_uncompressed_size
                if leaf.path_in_schema.split(".")[name.count(".") + 3 :] in ([f] for f in fields):
                    used += leaf.total_uncompressed_size
    return used >= max(LEAST_BYTES, _MOSTLY * whole)


def _with_fields(lists: pa.Array, names: Sequence[str]) -> pa.Array:
    items = lists.values
    fields = [items.field(name) for name in names]
    kept = pa.StructArray.from_arrays(fields, names, mask=items.is_null())
    return pa.LargeListArray.from_arrays(lists.offsets, kept, mask=lists.is_null())
