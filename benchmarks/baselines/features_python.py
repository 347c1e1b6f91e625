"""The baseline for `features`: pandas, and Python's regular expressions one cell at a time.

It computes the same table by the same rules, on the plain reference that the tests use. Languages
come from turnscope's own function, so that both sides have the same detector.

    python -m benchmarks.baselines.features_python BATTLES.parquet OUT.parquet [--no-language]
"""

import math
import re
import sys

import numpy as np
import pandas as pd

from tests.text import reference
from turnscope.text import endings, markup, matching, phrases

MARKUP = {
    name: re.compile(getattr(markup, name)) for name in dir(markup) if re.match("[A-Z]", name)
}
ENDINGS = {
    name: reference.unicode(
        getattr(endings, f"_{name}").replace("(?i-u:", "(?i:").replace(r"\x22", '"')
    )
    for name in (
        *("QUESTION", "DANGLING", "BARELY_BEGUN", "ON_A_COMMA"),
        *("IN_A_WORD", "IN_A_NAME", "SIGN_OFF"),
    )
}
CUES = {
    name: (
        re.compile(cue.pattern),
        cue.exceptions
        and re.compile(cue.exceptions.replace(phrases.WORD_START, r"(?a:(?<!\w)|\b)")),
    )
    for name, cue in phrases.load_phrases().cues.items()
}


def says(name, sentences):
    pattern, exceptions = CUES[name]
    for sentence in sentences:
        sentence = sentence[: matching.LONGEST_SENTENCE]
        if pattern.search(sentence) and (
            not exceptions or pattern.search(exceptions.sub(" ; ", sentence))
        ):
            yield sentence


def opening(sentences):
    quotes = 0
    for sentence in sentences[: phrases.REFUSAL_SENTENCES]:
        yield '"' * (quotes % 2) + sentence
        quotes += sentence.count('"')


def deviation(total, squares, n):
    return math.sqrt(max(n * squares - total**2, 0)) / max(n, 1)


def is_truncated(c, last, is_prompt):
    if c["open_fence"]:
        return True
    words, tail = c["unfinished_words"], last.text[-60:]
    if (
        not words
        or last.kind not in ("prose", "bullet", "numbered")
        or MARKUP["CODE_LINE"].search(last.text)
    ):
        return False
    if (words >= 3 and ENDINGS["DANGLING"].search(tail)) or ENDINGS["BARELY_BEGUN"].search(tail):
        return True
    if is_prompt or last.kind != "prose" or ENDINGS["SIGN_OFF"].search(tail):
        return False
    follows, finished = c["last_line_sentences"] > 1, c["previous_finished"]
    verse = c["adjacent"] and not finished and not follows
    long_enough = follows or words >= 8 or (finished and words >= 5)
    return bool(
        (long_enough and not verse and ENDINGS["IN_A_WORD"].search(tail))
        or (follows and words >= 7 and ENDINGS["IN_A_NAME"].search(tail))
        or (words >= 3 and ENDINGS["ON_A_COMMA"].search(tail))
    )


def text_features(text, is_prompt):
    reading = reference.read(text)
    c, prose, marked = reading.counts, reading.prose, "\n".join(reading.markup) + "\n"
    last = reading.lines[c["last_line"]]
    scripts = {name: c[name] for name in ("latin", "cjk", "cyrillic", "arabic")}
    scripts["cjk"] = 2 * c["unspaced"] + c["hangul"]
    scripts["other"] = c["letters"] + c["unspaced"] - sum(scripts.values())
    script = max(scripts, key=scripts.get) if c["letters"] else "other"
    size = max(c["visible"] + c["tokens"] - 1, 0)
    code_like = len(MARKUP["CODE_LINE"].findall(marked))
    delimiters = c["fences"] + c["inline_code"] + len(MARKUP["CODE_TAG"].findall(marked))
    tables = c["tables"] + len(MARKUP["HTML_TABLE"].findall(marked))
    items, length = c["bullets"] + c["numbered"], c["sentence_words"] / max(c["sentences"], 1)
    cues = {
        "has_question_at_end": last.kind not in ("fence", "code")
        and bool(ENDINGS["QUESTION"].search(last.text)),
        **{
            f"has_{n}": any(says(n, prose))
            for n in ("conclusion", "next_steps", "interaction_prompt")
        },
    }
    tiny = c["tokens"] <= 3 and size <= 10 and c["unspaced"] <= 3
    return {
        "script": script,
        "paragraph_count": c["paragraphs"],
        "paragraph_length_mean": c["words"] / max(c["paragraphs"], 1),
        "paragraph_length_std": deviation(c["words"], c["paragraph_squares"], c["paragraphs"]),
        "sentence_count": c["sentences"],
        "sentence_length_std": deviation(
            c["sentence_words"], c["sentence_squares"], c["sentences"]
        ),
        "sentence_per_paragraph_std": deviation(
            c["sentences"], c["paragraph_sentence_squares"], c["paragraphs"]
        ),
        "long_sentence_count": c["long_sentences"],
        "short_sentence_count": c["short_sentences"],
        "code_delimiters": delimiters,
        "is_code_block": bool(
            c["fences"]
            or c["inline_code"]
            or code_like >= max(2, min(5, 0.4 * c["lines"]))
            or MARKUP["CLOSING_CODE_TAG"].search(marked)
            or MARKUP["CERTAIN_CODE_LINE"].search(marked)
        ),
        "is_natural_text": c["words"] >= 3
        and c["fences"] < 2
        and delimiters <= 2
        and c["letters"] >= 0.45 * c["visible"]
        and code_like + c["code_lines"] < 0.4 * c["lines"],
        "has_latex": bool(MARKUP["LATEX"].search(marked)),
        "has_json": reference.has_json(reading.lines),
        "has_table": tables > 0,
        "table_count": tables,
        "has_list": items > 0,
        "list_item_count": items,
        "token_count": max(
            round(size / {"latin": 3.8, "arabic": 2.4, "cjk": 1.2}.get(script, 4)), min(size, 1)
        ),
        "repetition_density": (c["words"] - c["distinct_words"]) / max(c["words"], 1),
        "punctuation_count": c["punctuation"],
        "word_count": c["tokens"],
        "avg_words_per_sentence": length,
        "is_detailed": length > 15 and c["tokens"] > 50,
        "has_step_by_step": c["numbered"] >= 2
        or any(says("procedure", prose))
        or len([*says("transition", prose)]) >= 2,
        "has_emoji": c["emoji"] > 0,
        "emoji_count": c["emoji"],
        **cues,
        "interaction_score": sum(cues.values()),
        "has_refusal": any(says("refusal", opening(prose))),
        "is_near_empty": not c["words"] or (tiny and not (c["digits"] and not c["letters"])),
        "is_truncated": is_truncated(c, last, is_prompt),
        **{name: any(says(name, prose)) for name in phrases.REQUESTS if is_prompt},
    }


def metadata_features(battles):
    meta = pd.json_normalize(battles["conv_metadata"].tolist())
    tags = pd.json_normalize(battles["category_tag"].tolist())

    def both(name):
        return meta[name.format("a")] + meta[name.format("b")]

    stars, lines = both("bold_count_{}.**"), both("bold_count_{}.__")
    ordered, unordered = both("list_count_{}.ordered"), both("list_count_{}.unordered")
    headers = {n: both(f"header_count_{{}}.h{n}") for n in range(1, 7)}
    tokens, items = both("sum_assistant_{}_tokens"), ordered + unordered
    styles = [stars + lines == 0, stars > lines, stars < lines], ["none", "**", "__"]
    derived = {
        "bold_total": stars + lines,
        "bold_style_preference": np.select(*styles, "equal"),
        "emphasis_intensity": np.log1p(stars + lines),
        "total_headers": sum(headers.values()),
        "header_depth_score": sum(n * found for n, found in headers.items()),
        "total_list_items": items,
        "ordered_ratio": ordered / items.clip(lower=1),
        "unordered_ratio": unordered / items.clip(lower=1),
        "assistant_tokens_total": tokens,
        "user_tokens": meta["sum_user_tokens"],
        "context_tokens_total": both("context_{}_tokens"),
        "assistant_token_ratio": tokens / meta["sum_user_tokens"].clip(lower=1),
        "is_multi_turn": meta["turns"] > 1,
        "turn_density": tokens / meta["turns"].clip(lower=1),
    }
    return [pd.DataFrame(derived), meta, tags]


def main(source, target, *flags):
    battles = pd.read_parquet(source)
    parts = [battles[["id", "model_a", "model_b", "winner"]], *metadata_features(battles)]
    for prefix, column, turn in (("prompt", "a", 0), ("a", "a", 1), ("b", "b", 1)):
        texts = [
            messages[turn]["content"][0]["text"] for messages in battles[f"conversation_{column}"]
        ]
        part = pd.DataFrame(text_features(text, prefix == "prompt") for text in texts)
        if "--no-language" not in flags:
            import polars as pl

            from turnscope.text.language import languages

            found = languages(pl.Series(texts))
            part["primary_language"] = found["language"].to_list()
            part["is_multilingual"] = found["multilingual"].to_list()
        parts.append(part.add_prefix(f"{prefix}_"))
    pd.concat(parts, axis=1).to_parquet(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
