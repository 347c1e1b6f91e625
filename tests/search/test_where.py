"""The filter language, against plain Python."""

from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnscope import InputError
from turnscope.report.selection import all_of, equals
from turnscope.search import where
from turnscope.search.operands import Operand

ROWS = pl.DataFrame(
    {
        "n": [0, 1, 2, 3],
        "chat": [0, 0, 1, 1],
        "model": ["v1", "v2", "it's", None],
        "version": ["2", "2.0", "beta", "10"],
        "id": ["9007199254740993", "9007199254740992", "3", "4"],
        "kept": ["true", "False", None, "true"],
        "corrects": [True, False, None, True],
        "cbii": [0.1, 0.5, 0.9, None],
        "my column": [1, 0, 0, 2],
        "time": [datetime(2025, 2, 28, 23), datetime(2025, 3, 1), datetime(2025, 3, 31, 9), None],
    }
)


def chosen(text, rows=ROWS):
    columns = {n: Operand(n, pl.col(n), rows[n]) for n in where.column_names(text)}
    return rows.filter(where.condition(text, columns, "chat"))["n"].to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", [0, 1, 2, 3]),
        ("corrects and model == 'v1'", [0]),
        ('corrects AND model = "v1"', [0]),
        ("corrects & model == ‘v1’", [0]),
        ("not corrects", [1]),  # missing is not no
        ("corrects == false", [1]),
        ("corrects == 'yes'", [0, 3]),
        ("corrects == 'N'", [1]),  # as in every other column of yes and no
        ("corrects is null", [2]),
        ("model is not None", [0, 1, 2]),
        ("model != 'v1'", [1, 2]),
        ("model == 'it''s'", [2]),
        ("model in ['v1', \"it's\",]", [0, 2]),
        ("model not in ('v1')", [1, 2]),
        ("model in ()", []),
        ("model contains 'V'", [0, 1]),
        ("n == 0 or n == 1 and n == 2", [0]),
        ("(n == 0 or n == 1) and not n == 0", [1]),
        ("0.1 < cbii <= .9", [1, 2]),
        ("cbii between 0.1 and 0.5 and n > 0", [1]),
        ("cbii > -1e3", [0, 1, 2]),
        ("n - 1 > 2 * cbii - 1", [2]),
        ("`my column`", [0, 3]),
        ("version == 2", [0, 1]),
        ("version != 2", [2, 3]),
        ("version > 9", [3]),
        ("id == 9007199254740993", [0]),
        ("kept", [0, 3]),
        ("kept == false", [1]),
        ("time == '2025-03'", [1, 2]),
        ("time <= '2025-03-31'", [0, 1, 2]),
        ("time > '2025-02-28'", [1, 2]),
        ("time >= '2025-03-01T01:00+02:00'", [0, 1, 2]),
        ("any(model == 'v2')", [0, 1]),
        ("not any(model == 'v2')", [2, 3]),
    ],
)
def test_a_condition_chooses_what_it_says(text, expected):
    assert chosen(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model == 'v1", "quote is not closed"),
        ("model ==", "expected a column or a value at the end"),
        ("corrects model", "before model"),
        ("model", "not yes or no"),
        ("'model' == 'v1'", "takes no quotes"),
        ("cbii > 'high'", "holds numbers"),
        ("model > 3", "holds no numbers"),
        ("time > 2025-03-01", "quotes"),
        ("time > 'March'", "holds times"),
        ("corrects == 'maybe'", "true or false"),
        ("(" * 500 + "n" + ")" * 500, "too deeply"),
        ("n.__class__()", None),
    ],
)
def test_a_mistake_is_named(text, message):
    rows = ROWS.with_columns(pl.col("n").alias("n.__class__"))
    with pytest.raises(InputError, match=message):
        chosen(text, rows)


@given(st.text(min_size=1, max_size=8), st.lists(st.text(max_size=8) | st.none(), min_size=1))
def test_any_name_and_value_can_be_quoted(name, values):
    column = f"x{name}"
    rows = pl.DataFrame({"n": range(len(values)), column: pl.Series(values, dtype=pl.String)})
    for wanted in (values[0], values[:2]):
        among = wanted if isinstance(wanted, list) else [wanted]
        expected = [n for n, value in enumerate(values) if value in among]
        assert chosen(all_of("n >= 0 or n < 0", equals(column, wanted)), rows) == expected


@given(st.lists(st.sampled_from([*"()[],'`-*<=", *ROWS.columns, "and", "not", "in", "1", "is"])))
def test_nonsense_gives_a_message_or_an_answer(words):
    text = " ".join(words)
    try:
        if set(where.column_names(text)) <= set(ROWS.columns):
            assert set(chosen(text)) <= {0, 1, 2, 3}
    except InputError as error:
        assert str(error).startswith("--where: ")


def test_a_filter_falls_into_the_parts_that_can_be_dropped():
    text = "a between 1 and 2 and (b or c) AND d == 'x and y'"
    assert where.conjuncts(text) == ["a between 1 and 2", "(b or c)", "d == 'x and y'"]
    assert where.conjuncts("a and b or c") == ["a and b or c"]
    assert where.conjuncts(" ") == []
