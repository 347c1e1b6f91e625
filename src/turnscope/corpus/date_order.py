"""Whether 01/02/2024 has the day first. It is settled for a file before any shard is read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from turnscope.corpus.canonical import Decoding, unplaced_batch
from turnscope.corpus.containers import base
from turnscope.corpus.containers.base import Container, Rows
from turnscope.corpus.containers.loads import load_together
from turnscope.corpus.inputs import Input
from turnscope.corpus.layouts.mapping import ColumnMap, column_names
from turnscope.corpus.options import DATE_ORDERS
from turnscope.corpus.sources.files import SMALL, File
from turnscope.corpus.values.times import EITHER, SURVEY


def with_orders(inputs: Sequence[Input], options: Mapping[str, Any]) -> list[Input]:
    """Each with the order that it shows. Only a file that opens with such dates is searched.

    Small files are searched together, and one by one only if the corpus has both orders.
    """
    dated = {} if options.get("dates") else {n: i for n, i in enumerate(inputs) if i.has_dates}
    pools: dict[object, list[int]] = {}
    for n, item in dated.items():
        if isinstance(item.source, File) and item.source.size <= SMALL:
            pools.setdefault((item.columns.layout.name, *item.columns.fields.items()), []).append(n)
    shown: dict[int, set[str]] = {}
    for pool in (pool for pool in pools.values() if len(pool) > 1):
        shown |= dict.fromkeys(pool, _shown_by_all([dated[n] for n in pool], options))
    pooled = list(shown)
    shown |= {n: _shown_by(item, options) for n, item in dated.items() if n not in shown}
    if set().union(*shown.values()).issuperset(DATE_ORDERS):
        shown |= {n: _shown_by(dated[n], options) for n in pooled}
    return [
        replace(item, columns=replace(item.columns, dates=order))
        if (order := _only(shown.get(n, set())))
        else item
        for n, item in enumerate(inputs)
    ]


def _shown_by(item: Input, options: Mapping[str, Any]) -> set[str]:
    """By the first dates that tell."""
    head, columns = item.container.head(), item.columns
    shown = _shown(Rows.from_objects(head, dict.fromkeys(column_names(head))), columns, options)
    if shown != {EITHER}:
        return shown
    later = (_shown(rows, columns, options) for rows in _parts(item.container, columns, options))
    return next((orders for orders in later if orders - {EITHER}), shown)


def _shown_by_all(alike: Sequence[Input], options: Mapping[str, Any]) -> set[str]:
    columns, shown, loads, size = alike[0].columns, set[str](), [], 0
    wanted = columns.wanted()
    for chunk in (chunk for item in alike for chunk in item.container.chunks(wanted)):
        loads.append(chunk.load)
        if (size := size + chunk.size) >= base.CHUNK_BYTES:
            shown |= _shown(load_together(loads), columns, options)
            loads, size = [], 0
    return shown | _shown(load_together(loads), columns, options) if loads else shown


def agreed(maps: Sequence[ColumnMap]) -> list[ColumnMap]:
    """A file that shows no order, such as one day's, takes that of the others if they agree."""
    usual = _only({columns.dates for columns in maps})
    return [replace(c, dates=usual) if usual and not c.dates else c for c in maps]


def _only(orders: set[Any]) -> str | None:
    found = [order for order in DATE_ORDERS if order in orders]
    return found[0] if len(found) == 1 else None


def _parts(container: Container, columns: ColumnMap, options: Mapping[str, Any]) -> Iterator[Rows]:
    left = None if columns.layout.shape.regroup else options.get("limit")
    for chunk in container.chunks(columns.wanted()):
        yield chunk.load()
        if left is not None and (left := left - len(chunk.numbers)) <= 0:
            return


def _shown(rows: Rows, columns: ColumnMap, options: Mapping[str, Any]) -> set[str]:
    decoding = replace(Decoding.of(columns, options, seed=0), dates=SURVEY)
    return {order for kind, order in +unplaced_batch(rows, decoding).notes if kind == SURVEY}
