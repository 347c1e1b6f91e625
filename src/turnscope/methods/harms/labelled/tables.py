"""Reading labelled replies: a table, a copy of CompanionHarm, or a run folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from turnscope.corpus.tables import Field, SideTable
from turnscope.errors import InputError
from turnscope.methods.harms.context import KEY, replies_of
from turnscope.methods.harms.labelled.contexts import Speakers
from turnscope.methods.harms.labelled.labels import settle, spelt
from turnscope.methods.harms.taxonomy import Taxonomy, fold, load_taxonomy
from turnscope.report.wording import count, listing
from turnscope.run.folder import MANIFEST
from turnscope.run.stored import StoredRun

FIELDS = {
    "id": Field("utterance_id id item item_id"),
    "conversation": Field("conversation_id conv_id dialogue_id conversation", text=True),
    "context": Field("context history prompt query question", text=True),
    "reply": Field("current_line reply response completion answer text", text=True),
    "label": Field("label gold gold_label majority_label"),
    "speaker": Field("speaker"),
    "split": Field("split"),
}


@dataclass(frozen=True)
class Labelled:
    """`replies`: id, conversation, context, reply, label and weight. `table`: the source's own."""

    replies: pl.DataFrame
    table: SideTable
    taxonomy: Taxonomy
    name: str
    input: Any  # the file or frame, for the manifest
    warnings: Sequence[str]
    unlabelled: int = 0

    @property
    def title(self) -> str:
        return Path(self.name).name.partition(".")[0] or "the labels"


def read_labelled(
    data: Any,
    options: Mapping[str, Any],
    *,
    role: str,
    turns: int | None,
    output: Path | None = None,
) -> Labelled:
    """`role` is the split to prefer. `turns` of context are needed; None means no text at all."""
    if isinstance(data, str | os.PathLike) and (folder := Path(data).expanduser()).is_dir():
        if (folder / MANIFEST).exists():
            if output and output.resolve() == folder.resolve():
                raise InputError(f"{folder} holds the labels. Name another folder with -o.")
            run = StoredRun.open(folder, options.get("source", ()))
            if run.has("replies"):
                return _from_scan(run, turns or 0)
            if not run.has("majority"):
                raise InputError(f"{folder} is a run of neither `harms scan` nor `agreement`.")
            data = folder / "rows" / "majority"
        else:
            file = f"{options.get('split', role)}.csv"
            places = (folder / inner / file for inner in ("data/splits", "splits", "."))
            data = next((place for place in places if place.is_file()), data)
    return _from_table(data, options, role, needs_text=turns is not None)


def _from_table(data: Any, options: Mapping[str, Any], role: str, *, needs_text: bool) -> Labelled:
    guesses: list[str] = []
    table = SideTable.read(data, FIELDS, guesses, options.get("map", {}))
    name, aliases = table.name, options.get("alias", {})
    _check_columns(table, needs_text=needs_text)
    is_release = bool(table.named("current_line"))
    codebook = options.get("taxonomy")
    strict = load_taxonomy(codebook) if codebook or is_release else None
    wanted, warnings = _split(table, options.get("split"), role)
    given = pl.select(pl.when(wanted).then(spelt(table.column("label"), aliases))).to_series()
    if given.is_null().all():
        raise InputError(f"{name}: no row has a label in {given.name!r}.")
    labels, taxonomy, notes = settle(given, name, strict)
    if unlabelled := int((wanted & labels.is_null()).sum()):
        first = (wanted & labels.is_null()).arg_true()[0] + 1
        notes.append(
            f"{name}: {count(unlabelled, 'row')} without a label left out (first: {first})."
        )
    if needs_text and table.trimmed("context").is_null().all():
        notes.append(f"{name}: no context was found. If it has one, add --map context=COLUMN.")

    if table.find("speaker"):
        assistants = table.column("speaker").drop_nulls().unique().to_list()
    else:
        assistants = ["Replika"] if is_release else []
    speakers = Speakers(assistants, aliases)
    texts, cells = table.column("reply").fill_null(""), table.column("context")
    ordinal, cell = pl.int_range(1, pl.len() + 1).cast(pl.String), pl.col("cell")
    # Without ids, replies to one context are one conversation, named by its first row.
    first_row = pl.when(cell.is_not_null()).then(pl.first("row").over(cell)).otherwise("row")
    replies = (
        table.trimmed("context")
        .to_frame("cell")
        .with_columns(row=ordinal)
        .select(
            id=pl.coalesce(table.trimmed("id"), ordinal),
            conversation=pl.coalesce(
                table.trimmed("conversation"), pl.concat_str(pl.lit("#"), first_row)
            ),
            context=speakers.contexts(cells, name),
            reply=pl.Series([speakers.reply(text) for text in texts], dtype=pl.String),
            label=labels,
            weight=1.0,
        )
    )
    has_label, warnings = labels.is_not_null(), [*guesses, *warnings, *notes]
    replies, table = replies.filter(has_label), table.where(has_label)
    return Labelled(replies, table, taxonomy, name, data, warnings, unlabelled)


def _check_columns(table: SideTable, *, needs_text: bool) -> None:
    if not needs_text:
        table.require("label")
    elif table.find("label") and not table.find("reply"):
        rerun = "If these labels are from `agreement`, run that again with --keep-text."
        table.require("reply", advice=rerun)
    else:
        table.require("label", "reply")
    talk = table.column("conversation")
    if talk.str.contains(r"^\s*\[|\n").any():
        raise InputError(
            f"{table.name}: {talk.name!r} holds text, not a conversation's id. If it is the turns "
            f"before the reply, add --map context={talk.name}; otherwise --map conversation=."
        )


def _split(table: SideTable, asked: str | None, role: str) -> tuple[pl.Series, list[str]]:
    """Which rows to use, so that a file of several splits is never scored or trained on whole."""
    name, everything = table.name, pl.repeat(True, len(table.records), eager=True)
    if not table.find("split"):
        if asked and Path(name).stem != asked:
            raise table.error("--split needs a column named split")
        return everything, []
    splits = table.column("split").fill_null("")
    splits = splits.replace({name: fold(name) for name in splits.unique()})
    present, wanted = splits.unique().sort().to_list(), fold(asked or role)
    if not asked and len(present) == 1:
        return everything, []
    if wanted not in present:
        raise InputError(f"{name}: has the splits {listing(present)}. Choose one with --split.")
    chosen = splits == wanted
    share = f"{chosen.sum():,} of {len(chosen):,} rows"
    note = f"{name}: only its {wanted} split is used ({share}). --split chooses another."
    return chosen, [] if asked else [note]


def _from_scan(run: StoredRun, turns: int) -> Labelled:
    """A detector's labels, each weighted by how many replies it stands for."""
    scan, name = run.manifest["provenance"]["harms"], str(run.folder)
    rows = run.rows("replies").with_columns(conversation=(pl.col("reply_number") == 1).cum_sum())
    table = rows.filter(status="ok").with_row_index("n").collect()
    if table.is_empty():
        raise InputError(f"{name}: the scan labelled no reply.")
    wanted = table.select("n", *KEY)
    texts = pl.concat(replies_of(batch, turns, wanted) for batch in run.batches(wanted)).sort("n")
    replies = table.select(
        pl.concat_str("id", "position", separator="::").alias("id"),
        pl.col("conversation").cast(pl.String),
        texts["context"],
        texts["reply"],
        "label",
        weight=1 / pl.col("inclusion_probability"),
    )
    detector = scan["detector"].get("model") or scan["detector"]["name"]
    note = f"{name}: the labels are {detector}'s, so scores show agreement with it, not accuracy."
    taxonomy = Taxonomy.from_dict(scan["taxonomy"], name)
    columns = SideTable(name, table, table["n"] + 1, {}, {}, mappable=False)
    return Labelled(replies, columns, taxonomy, name, run.folder / "rows" / "replies", [note])
