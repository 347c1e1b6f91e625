"""Responses that are stored apart from the votes on them, one for each prompt and model."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from turnscope.corpus.batch import ROLE, Batch
from turnscope.corpus.logs import Logs
from turnscope.corpus.sources.files import File
from turnscope.corpus.tables import Field, SideTable, read_table
from turnscope.errors import InputError
from turnscope.methods.preference.columns import PROMPT_COLUMNS
from turnscope.text.words import NOT_SPACE

_FIELDS = {
    "prompt": Field(" ".join(PROMPT_COLUMNS), text=True),
    "model": Field("name model_name model"),
    "response": Field("response result output answer completion text", text=True),
}


def read_responses(source: Any, warnings: list[str]) -> pl.DataFrame:
    """prompt, model, text and question: the prompt again, where it is text rather than an id."""
    table = SideTable.read(source, _FIELDS, warnings, role="--responses")
    table.require(*_FIELDS)
    prompt, text = table.trimmed("prompt"), table.column("response").fill_null("")
    question = (
        prompt if prompt.str.contains(r"[^\w-]|[^\x00-\x7f]").any() else prompt.clear(len(text))
    )
    # The votes may know a model by its name or by its id.
    by_name = []
    for column in table.usual("model"):
        model = table.frame[column].str.strip_chars()
        rows = pl.DataFrame({"prompt": prompt, "model": model, "text": text, "question": question})
        by_name.append(rows.with_columns(record=table.records).drop_nulls(["prompt", "model"]))
    responses = pl.concat(by_name).filter(pl.struct("prompt", "model", "text").is_first_distinct())
    second = responses.filter(~pl.struct("prompt", "model").is_first_distinct())
    if len(second):
        raise InputError(
            f"{table.name}, record {second['record'][0]}: a second, different response of "
            f'"{second["model"][0]}" to one prompt, so a vote could mean either.'
        )
    return responses.drop("record")


def published_files(logs: Logs) -> list[Path]:
    """LLMFAO keeps its responses, and then its prompts, in files beside the votes."""
    beside = (
        [item.source.path.with_name(name) for name in item.columns.layout.companions]
        for item in logs.inputs
        if isinstance(item.source, File) and isinstance(item.source.path, Path)
    )
    paths = next(filter(None, beside), None)
    return paths if paths and paths[0].is_file() else []


def read_files(paths: Sequence[Path], warnings: list[str]) -> pl.DataFrame:
    """The responses, and perhaps a table of the prompts that they name by id."""
    responses = read_responses(paths[0], warnings)
    if len(paths) > 1 and paths[1].is_file():
        prompts = read_table(paths[1], warnings)
        if {"id", "text"} <= set(prompts.columns):
            texts = dict(prompts.select("id", "text").iter_rows())
            question = pl.col("prompt").replace_strict(texts, default=None)
            return responses.with_columns(question=question)
    return responses


def digest(responses: pl.DataFrame) -> str:
    return hashlib.sha256(responses.write_csv().encode()).hexdigest()


def with_responses(batch: Batch, prompts: pl.Series, responses: pl.DataFrame) -> Batch:
    """The votes with their text, where both responses are known."""
    votes = batch.records.with_columns(prompt=prompts)
    sides = pl.concat(
        votes.select("row", "prompt", side=pl.lit(side), model=f"model_{side}") for side in "ab"
    )
    found = sides.join(responses, on=["prompt", "model"]).filter(pl.len().over("row") == 2)
    messages = pl.concat(
        found.select("row", "side", role=pl.lit(role, ROLE), text=column).drop_nulls()
        for role, column in (("user", "question"), ("assistant", "text"))
    ).with_columns(blank=~pl.col("text").str.contains(NOT_SPACE))
    messages = pl.concat([batch.messages, messages], how="diagonal")
    return replace(batch, messages=messages.sort("row", "side", maintain_order=True))
