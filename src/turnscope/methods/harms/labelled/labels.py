"""Which taxonomy a column of labels is in, and each label's proper name in it."""

from collections.abc import Mapping

import polars as pl

from turnscope.corpus.values.spelling import MISSING, yes_or_no
from turnscope.errors import InputError
from turnscope.methods.harmless import HARMLESS_AMONG_HARMS
from turnscope.methods.harms.taxonomy import (
    BINARY,
    HARMFUL,
    HARMLESS,
    Taxonomy,
    fold,
    load_taxonomy,
)

_HARMFUL_WORDS = "harmful, harm, unsafe, toxic, offensive, abusive"
SIDES = dict.fromkeys(_HARMFUL_WORDS.split(", "), HARMFUL)
SIDES |= dict.fromkeys(map(fold, HARMLESS_AMONG_HARMS), HARMLESS)
_MOST_LABELS = 100


def spelt(labels: pl.Series, aliases: Mapping[str, str]) -> pl.Series:
    """Labels as trimmed text, null where blank, after the user's renamings."""
    text = labels.cast(pl.String).str.strip_chars()
    text = text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)
    renamed = {fold(old): new for old, new in aliases.items()}
    return text.replace({old: renamed.get(fold(old), old) for old in text.drop_nulls().unique()})


def side(label: str, column: str = "label") -> str | None:
    """HARMFUL or HARMLESS for a label that says only which; a "yes" to `is_safe` is harmless."""
    if (is_yes := _yes_or_no(label)) is None:
        return SIDES.get(fold(label))
    asks_safe = SIDES.get(fold(column.rpartition(".")[2]).removeprefix("is ")) == HARMLESS
    return HARMFUL if is_yes != asks_safe else HARMLESS


def _yes_or_no(label: str) -> bool | None:
    return yes_or_no(label.rstrip(".!"))


def settle(
    labels: pl.Series, source: str, codebook: Taxonomy | None
) -> tuple[pl.Series, Taxonomy, list[str]]:
    """The labels under their proper names, their taxonomy, and what the user should be told.

    Unless a codebook is given, a table whose harms are mostly unknown brings its own categories.
    Otherwise an unknown label is an error, since it may be a misspelling.
    """
    found = labels.drop_nulls().unique(maintain_order=True).to_list()
    known = codebook or load_taxonomy()
    sides = {label: side(label, labels.name) for label in found}
    names = {
        label: known.resolve(label) or (known.harmless if sides[label] == HARMLESS else None)
        for label in found
    }
    harms = [label for label in found if names[label] != known.harmless]
    named = [label for label in harms if names[label]]
    if all(sides.values()) and not named:
        notes = [
            f"{source}: {label!r} in {labels.name!r} is read as harmful. If it means the opposite, "
            "rename both values with --alias OLD=safe and --alias OLD=unsafe."
            for label in harms
            if _yes_or_no(label) is not None
        ]
        return labels.replace(sides), BINARY, notes
    if codebook is None and len(named) * 2 < len(harms) <= _MOST_LABELS:
        return _own_categories(labels, harms, source)
    for label in harms:
        if not names[label]:
            raise InputError(
                f"{source}: {(labels == label).sum():,} rows have the label {label[:60]!r} (first: "
                f"row {(labels == label).arg_true()[0] + 1}), which is not among "
                f"{', '.join(known.names)}. Rename it with --alias OLD=NEW, or give your own "
                "codebook with --taxonomy."
            )
    return labels.replace(names), known, []


def _own_categories(
    labels: pl.Series, harms: list[str], source: str
) -> tuple[pl.Series, Taxonomy, list[str]]:
    listed = ", ".join(repr(label[:40]) for label in sorted(harms)[:15])
    rest = set(labels.drop_nulls()) - set(harms)
    # Beside "unsafe", another label is likelier to be "unsure" than a second kind of harm.
    words = [fold(label) for label in harms]
    if not rest or any(w.lstrip("-").isdigit() or w in ("unsafe", "harmful") for w in words):
        raise InputError(
            f"{source}: cannot tell which of the labels mean no harm: {listed}. Say so with "
            "--alias OLD=safe, and give each of the others a name or --alias OLD=unsafe."
        )
    spelling = {fold(label): label for label in sorted(harms, reverse=True)}
    names = {label: spelling[fold(label)] for label in harms} | dict.fromkeys(rest, HARMLESS)
    taxonomy = Taxonomy.of([*sorted(spelling.values()), HARMLESS], HARMLESS)
    note = f"{source}: these labels are not the codebook's, and each is read as a harm: {listed}."
    return labels.replace(names), taxonomy, [note]
