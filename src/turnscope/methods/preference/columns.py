"""What a source's own columns add to a battle: style counts, tallies and covariates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from turnscope.corpus.batch import Batch
from turnscope.corpus.inputs import Input
from turnscope.corpus.layouts.mapping import find_column
from turnscope.corpus.logs import Logs
from turnscope.corpus.notes import Notes
from turnscope.corpus.values.cells import as_label
from turnscope.corpus.values.spelling import as_floats, is_blank
from turnscope.errors import InputError
from turnscope.methods.features.metadata import source_metadata
from turnscope.methods.preference.contrasts import covariate_column, covariate_name
from turnscope.methods.preference.votes import VOTE

PROMPT_COLUMNS = ("prompt", "prompt_id", "question_id", "user_prompt", "question")
TALLIES = {"model_a": "wins_a", "model_b": "wins_b", "tie": "ties"}
VOTER_COLUMNS = tuple(
    f"{who}{suffix}"
    for who in (
        "annotator",
        "worker",
        "rater",
        "voter",
        "labeler",
        "labeller",
        "reviewer",
        "judge",
        "user",
    )
    for suffix in ("_id", "", "_name")
)
_REPEATS = ("count", "votes", "n_votes", "num_votes", "vote_count", "n")
_COUNT_STEMS = {
    "token_count": ("token_count", "tokens", "num_tokens", "n_tokens", "length", "len"),
    "header_count": ("header_count", "headers"),
    "list_item_count": ("list_item_count", "list_count", "list_items", "lists"),
    "bold_count": ("bold_count", "bold"),
}
_METADATA = {
    "token_count": "dataset_{}_tokens",
    "header_count": "dataset_{}_header_h.",
    "list_item_count": "dataset_{}_list_.*",
    "bold_count": "(dataset_{0}_bold|{0}_underscores)",
}
_SIDED = (
    ("a_{}", "b_{}"),
    ("{}_a", "{}_b"),
    ("response_a_{}", "response_b_{}"),
    ("model_a_{}", "model_b_{}"),
    ("chosen_{}", "rejected_{}"),
    ("{}_chosen", "{}_rejected"),
    ("sum_assistant_a_{}", "sum_assistant_b_{}"),
)


def sided(*stems: str) -> Iterator[tuple[str, str]]:
    """The names that a pair of columns, one for each side, may have."""
    return ((a.format(stem), b.format(stem)) for stem in stems for a, b in _SIDED)


def find_pair(source: pl.DataFrame, *stems: str) -> tuple[str, str] | None:
    return next((pair for pair in sided(*stems) if set(pair) <= set(source.columns)), None)


def has_column_or_pair(item: Input, name: str) -> bool:
    choices = [(name,), *sided(name)]
    return any(all(find_column(column, item.names) for column in choice) for choice in choices)


def is_by_outcome(pair: tuple[str, str], stem: str) -> bool:
    """Whether the two columns are those of the chosen and the rejected side, not of A and B."""
    return pair[0] in (f"chosen_{stem}", f"{stem}_chosen")


def covariate_columns(covariates: Sequence[str]) -> list[str]:
    return [*covariates, *(column for pair in sided(*covariates) for column in pair)]


def vote_columns() -> list[str]:
    """All that a file of votes without text may have to offer."""
    stems = (stem for stems in _COUNT_STEMS.values() for stem in stems)
    counts = [column for pair in sided(*stems) for column in pair]
    tallies = [column for pair in sided("wins") for column in pair]
    return ["conv_metadata", *PROMPT_COLUMNS, *_REPEATS, *counts, *tallies, "ties"]


def require_covariates(logs: Logs, covariates: Sequence[str]) -> None:
    for name in covariates:
        if not any(has_column_or_pair(item, name) for item in logs.inputs):
            found = dict.fromkeys(column for item in logs.inputs for column in item.names)
            raise InputError(
                f'--covariate: no input has a column "{name}", nor a pair such as "{name}_a" and '
                f'"{name}_b". The columns: {", ".join(found)}.'
            )


def covariates(batch: Batch, names: Sequence[str]) -> Iterator[pl.Series]:
    """Each as A minus B. A single column is taken to hold that difference already."""
    for name in names:
        sign = 1 - 2 * batch.records["swapped"].fill_null(False).cast(pl.Float64)
        difference = sign.clear(len(sign))
        if name in batch.source.columns:
            difference = _numbers(batch, name, f" To compare groups, use --by {name}.")
        elif pair := find_pair(batch.source, name):
            difference = _numbers(batch, pair[0]) - _numbers(batch, pair[1])
            if is_by_outcome(pair, name):
                sign = batch.records.select(VOTE).to_series()
        yield (sign * difference).alias(covariate_column(covariate_name(name)))


def voters(batch: Batch, taken: Sequence[str]) -> pl.Series:
    """Who cast each vote, from a column that the layout does not take for the user."""
    for name in VOTER_COLUMNS:
        if name in batch.source.columns and name not in taken:
            return as_label(batch.source[name].to_arrow(), Notes())
    return pl.Series(dtype=pl.String).clear(len(batch.records))


def style_counts(batch: Batch) -> Iterator[pl.Series]:
    """The style features of votes without text, from `conv_metadata` or columns of their own."""
    for column, stems in _COUNT_STEMS.items():
        if pair := find_pair(batch.source, *stems):
            for side, name in zip("ab", pair, strict=True):
                yield _counts(batch, name).alias(f"{side}_{column}")
        elif "conv_metadata" in batch.source.columns:
            for side in "ab":
                parts = pl.col(f"^{_METADATA[column].format(side)}$")
                total = pl.when(pl.any_horizontal(parts.is_not_null())).then(
                    pl.sum_horizontal(parts)
                )
                yield source_metadata(batch).select(total.alias(f"{side}_{column}")).to_series()


def tallies(batch: Batch) -> list[pl.Series]:
    """`repeats` where a row stands for several equal votes, or else a count for each outcome."""
    if (wins := find_pair(batch.source, "wins")) and batch.records["winner_given"].is_null().all():
        columns = dict(zip(TALLIES.values(), [*wins, "ties"], strict=True))
    else:
        columns = {"repeats": next((name for name in _REPEATS if name in batch.source.columns), "")}
    return [
        _counts(batch, source, whole=True).alias(name)
        for name, source in columns.items()
        if source in batch.source.columns
    ]


def _counts(batch: Batch, column: str, *, whole: bool = False) -> pl.Series:
    """A cell that splits its count by kind, such as {"h1": 2, "h2": 1}, gives the sum."""
    cells = batch.source[column]
    if isinstance(cells.dtype, pl.Struct):
        cells = cells.struct.json_encode()
    if cells.dtype == pl.String and cells.str.starts_with("{").any():
        kinds = cells.str.extract_all(r":\s*\d+").list.eval(pl.element().str.extract(r"(\d+)"))
        return kinds.cast(pl.List(pl.Float64)).list.sum().set(cells == "null", None)
    counts = _numbers(batch, column)
    _refuse(batch, column, (counts < 0) | (whole & (counts != counts.floor())), "a count.")
    return counts


def _numbers(batch: Batch, column: str, advice: str = "") -> pl.Series:
    numbers, unreadable = as_numbers(batch.source[column])
    _refuse(batch, column, unreadable, f"a number.{advice}")
    return numbers


def as_numbers(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The finite numbers in a column of any type, and where it holds something else."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        numbers = cells.cast(pl.Float64).fill_nan(None)
        given = numbers.is_not_null()
    elif cells.dtype.is_nested():
        numbers, given = pl.Series(dtype=pl.Float64).clear(len(cells)), cells.is_not_null()
    else:
        text = cells.cast(pl.String).str.strip_chars().str.to_lowercase()
        numbers, given = as_floats(text.replace(["true", "false"], ["1", "0"])), ~is_blank(text)
    is_finite = numbers.is_finite().fill_null(False)
    return numbers.set(~is_finite, None), given & ~is_finite


def _refuse(batch: Batch, column: str, wrong: pl.Series, expected: str) -> None:
    if wrong.any():
        file, record = batch.records.filter(wrong).select("file", "record").row(0)
        raise InputError(f'{file}, record {record}: "{column}" does not hold {expected}')
