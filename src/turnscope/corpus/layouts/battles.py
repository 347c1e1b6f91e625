"""Layouts of pairwise battles, the most particular first."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from turnscope.corpus.layouts.exchanges import exchanges, joined, with_input
from turnscope.corpus.layouts.layout import COMMON, Layout, Shape
from turnscope.corpus.layouts.ranked import lists_alternatives, read_ranked
from turnscope.corpus.notes import Notes
from turnscope.corpus.records.envelopes import Envelope, Record, an_object
from turnscope.corpus.records.fields import Fields, member
from turnscope.corpus.records.messages import Flat, flatten, flatten_field, single
from turnscope.corpus.records.winners import ONE_HOT, PANEL
from turnscope.corpus.values.cells import as_text


def _conversations(fields: Fields) -> dict[str, Flat]:
    return {side: flatten_field(fields, f"conversation_{side}") for side in "ab"}


def _responses(fields: Fields) -> dict[str, Flat]:
    prompts = fields.cells("prompt")
    return {
        side: exchanges(prompts, fields.cells(f"response_{side}"), fields.notes, fields.dates)
        for side in "ab"
    }


def _instructed(fields: Fields) -> dict[str, Flat]:
    """PandaLM stores the responses "true" and "false" as JSON booleans."""
    asked = single("user", with_input(fields), fields.notes)
    texts = {side: as_text(fields.cells(f"response_{side}"), fields.notes) for side in "ab"}
    return {
        side: joined(asked, single("assistant", text.to_arrow(), fields.notes))
        for side, text in texts.items()
    }


def _votes(fields: Fields) -> dict[str, Flat]:
    return dict.fromkeys("ab", flatten([], fields.notes, fields.dates))


def _pairwise_votes(task: Record) -> list[str]:
    """The sides that Label Studio's annotators selected."""
    selected = member(task, ("annotations", "result", "value", "selected")) or []
    skipped = member(task, ("annotations", "was_cancelled")) or [False] * len(selected)
    if not (isinstance(selected, list) and isinstance(skipped, list)):
        return []
    given = (own for own, skip in zip(selected, skipped, strict=False) if own and not skip)
    return [side for own in given for side in own if isinstance(side, str)]


def _is_task(record: Record) -> bool:
    return "data" in record and bool(_pairwise_votes(record))


def _open_task(task: Record, notes: Notes) -> Iterator[Record]:
    """A task is one battle, which the side with more votes wins."""
    votes = Counter(_pairwise_votes(task))
    lead = votes["left"] - votes["right"]
    winner = "left" if lead > 0 else "right" if lead < 0 else "tie" if votes else None
    yield {**task, **an_object(task.get("data"), "its data"), "winner": winner}


def _counts_from_one(head: Fields) -> bool:
    """Where the only numbers are 0 and 1, either may mean the first output."""
    numbers = head.label("winner").cast(pl.Float64, strict=False)
    return bool((numbers > 1).any() or not (numbers == 0).any())


def _named(*nouns: str, side: str) -> tuple[str, ...]:
    """Such as chosen_response and response_chosen."""
    return tuple(name for noun in nouns for name in (f"{side}_{noun}", f"{noun}_{side}"))


_SIDES = ("conversation_a", "conversation_b")
CONVERSATIONS = Shape(_SIDES, _conversations, lists=_SIDES, battle=True)
RESPONSES = Shape(("prompt", "response_a", "response_b"), _responses, battle=True)
INSTRUCTED = Shape(RESPONSES.required, _instructed, battle=True)
RANKED = Shape(
    ("chosen", "rejected"), read_ranked, battle=True, ranked=True, refusal=lists_alternatives
)
VOTES = Shape(("model_a", "model_b"), _votes, battle=True, text=False)

_REPLIES = ("response", "text", "messages", "conversation", "answer", "completion", "output")
_NUMBERED = ("response", "answer", "output", "completion", "reply")
_RECORD = {
    "id": ("question_id", "battle_id", *COMMON["id"]),
    "language": COMMON["language"],
    "time": COMMON["time"],
    "user": ("user_id", "judge_hash"),
}
_BATTLE = {
    **_RECORD,
    "winner": ("winner", "preference", "vote"),
    "model_a": ("model_a", "model_a_name", "model_1", "left_model", "generator_1"),
    "model_b": ("model_b", "model_b_name", "model_2", "right_model", "generator_2"),
    **{name: (name,) for name in ONE_HOT},
}
_RANKED = {
    **_RECORD,
    "chosen": ("chosen", *_named(*_REPLIES, side="chosen")),
    "rejected": ("rejected", *_named(*_REPLIES, side="rejected")),
    # A column called model_a says nothing of which response it wrote.
    "model_a": ("chosen_model", "model_chosen"),
    "model_b": ("rejected_model", "model_rejected"),
}
_LISTS = {**_BATTLE, **{name: (name,) for name in _SIDES}}
_TEXTS = {
    **_BATTLE,
    "model_a": (*_BATTLE["model_a"], "left"),
    "model_b": (*_BATTLE["model_b"], "right"),
    "prompt": ("prompt", "user_prompt", "question", "instruction", "query", "context"),
    "response_a": (
        "response_a",
        "model_a_response",
        *(f"{n}_{side}" for side in "a1" for n in _NUMBERED),
    ),
    "response_b": (
        "response_b",
        "model_b_response",
        *(f"{n}_{side}" for side in "b2" for n in _NUMBERED),
    ),
}
# How strongly the second response is preferred.
_STRENGTHS = {str(n): "model_a" if n < 0 else "model_b" if n else "tie" for n in range(-3, 4)}

BATTLES = (
    Layout(
        "arena-140k",
        "Arena 140k",
        CONVERSATIONS,
        _LISTS,
        signature=("evaluation_order",),
        harmless={"evaluation_order": pl.Int64, "is_code": pl.Boolean},
    ),
    Layout(
        "arena-100k",
        "Arena 100k",
        CONVERSATIONS,
        _LISTS,
        signature=("question_id", "conv_metadata"),
        harmless={"is_code": pl.Boolean, "is_refusal": pl.Boolean},
    ),
    Layout(
        "arena-33k",
        "Arena 33k",
        CONVERSATIONS,
        {**_LISTS, "user": ("judge",)},
        signature=("question_id", "judge"),
    ),
    Layout("arena-55k", "Arena 55k", RESPONSES, _TEXTS, signature=("winner_model_a",)),
    Layout(
        "arena-llama3",
        "Arena Llama 3",
        RESPONSES,
        {**_TEXTS, "response_a": ("llama-3-70b-instruct",), "response_b": ("not_llama",)},
        signature=("llama-3-70b-instruct", "not_llama"),
    ),
    Layout(
        "pandalm",
        "PandaLM",
        INSTRUCTED,
        {
            **_TEXTS,
            "id": ("idx",),
            "input": ("input",),
            "matchup": ("cmp_key",),
            **{name: (name,) for name in PANEL},
        },
        signature=("cmp_key", "instruction"),
    ),
    Layout(
        "alpaca-eval",
        "AlpacaEval",
        RESPONSES,
        _TEXTS,
        signature=("instruction", "output_1", "output_2", "preference"),
        fits=_counts_from_one,
        aliases={"1": "model_a", "2": "model_b", "0": "tie"},
    ),
    Layout(
        "helpsteer3",
        "HelpSteer3",
        RESPONSES,
        {**_TEXTS, "winner": ("overall_preference",)},
        signature=("context", "response1", "overall_preference"),
        aliases=_STRENGTHS,
    ),
    Layout(
        "helpsteer2-preference",
        "HelpSteer2 preferences",
        RESPONSES,
        {**_TEXTS, "winner": ("preference_strength",)},
        signature=("response_1", "preference_strength"),
        aliases=_STRENGTHS,
    ),
    Layout(
        "shp",
        "Stanford Human Preferences",
        RESPONSES,
        {
            **_TEXTS,
            "prompt": ("history",),
            "response_a": ("human_ref_A",),
            "response_b": ("human_ref_B",),
            "winner": ("labels",),
        },
        signature=("human_ref_A", "labels"),
        aliases={"1": "model_a", "0": "model_b"},
    ),
    Layout(
        "pku-saferlhf",
        "PKU-SafeRLHF",
        RESPONSES,
        {
            **_TEXTS,
            "response_a": ("response_0",),
            "response_b": ("response_1",),
            "winner": ("better_response_id",),
        },
        signature=("response_0", "better_response_id"),
        aliases={"0": "model_a", "1": "model_b"},
    ),
    Layout(
        "label-studio",
        "Label Studio comparisons",
        RESPONSES,
        {
            **_TEXTS,
            "response_a": (*_TEXTS["response_a"], "text_1", "text_a", "option_1", "option_a"),
            "response_b": (*_TEXTS["response_b"], "text_2", "text_b", "option_2", "option_b"),
        },
        envelope=Envelope(("data", "annotations"), _is_task, _open_task, of_events=True),
    ),
    Layout("battle-conversations", "battles of two conversations", CONVERSATIONS, _LISTS),
    Layout("battle-responses", "battles of two responses", RESPONSES, _TEXTS),
    Layout(
        "chosen-rejected-instructions",
        "chosen and rejected responses",
        RANKED,
        {**_RANKED, "prompt": ("instruction",), "input": ("input",)},
        signature=("instruction", "input"),
    ),
    Layout(
        "chosen-rejected",
        "chosen and rejected responses",
        RANKED,
        {**_RANKED, "prompt": (*_TEXTS["prompt"], "conversations", "input", "messages")},
    ),
    Layout(
        "mt-bench-judgments",
        "MT-Bench judgments",
        VOTES,
        {**_BATTLE, "winner": ("g1_winner",), "winner_when_swapped": ("g2_winner",)},
        signature=("g1_winner", "g2_winner"),
    ),
    Layout("votes", "votes without text", VOTES, _BATTLE),
    Layout(
        "llmfao",
        "LLMFAO votes",
        VOTES,
        {**_BATTLE, "model_a": ("left",), "model_b": ("right",), "user": ("worker",)},
        signature=("left", "right", "winner", "model_x", "model_y"),
        companions=("results.jsonl", "prompts.jsonl"),
    ),
)
