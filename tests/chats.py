"""Small logs for tests."""

import json

import polars as pl

REPLY = "Here is a reply that is long enough to count."


def chat(*prompts, **fields):
    """A conversation in which each prompt gets a reply."""
    pairs = ([("user", prompt), ("assistant", REPLY)] for prompt in prompts)
    return said(*(message for pair in pairs for message in pair), **fields)


def dialogue(*texts):
    """Messages that alternate, the user's first."""
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def conversation(id, *texts, **fields):
    return {"id": id, "messages": dialogue(*texts), **fields}


def said(*messages, **fields):
    return {**fields, "messages": [{"role": role, "content": text} for role, text in messages]}


def battle(*prompts, **fields):
    messages = chat(*prompts)["messages"]
    sides = {"conversation_a": messages, "conversation_b": messages}
    return {"model_a": "x", "model_b": "y", "winner": "tie", **sides, **fields}


def varied(count, **fields):
    """Conversations of one to four turns with a mix of markers."""
    prompts = ["write a poem", "fix it please", "thank you so much", "write it better", "and then?"]
    return [
        chat(*(prompts[(n * 7 + turn * n // 3) % 5] for turn in range(1 + n % 4)), **fields)
        for n in range(count)
    ]


def write_jsonl(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def read_rows(run, name):
    return pl.read_parquet(run / "rows" / name / "*.parquet")


def contents(folder):
    """Every finished file of a folder, by name."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".partial" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
