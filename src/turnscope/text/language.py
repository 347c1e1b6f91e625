"""Which language a text is written in, and whether in more than one.

CLD2 does the detecting. It is slow, and weak on short texts and on Latin names among other scripts.
So letters and words settle the plain cases first, and a short text's commonest words have a say.
"""

import polars as pl

from turnscope.text import detectors
from turnscope.text.language_codes import UNKNOWN, normalise
from turnscope.text.writing_systems import cut_chunks, plain_languages

MIN_SHARE = 0.05
# One chunk may be a quotation or a mistake, so alone it must cover more.
MIN_SHARE_ALONE = 0.15
# With no more of its words in doubt, an English text is mainly English, or English alone.
_MAINLY, _ALONE = 0.2, 0.05

# What the detector should not see.
_FENCED = r"(?s:````.*?(?:````+|$)|```.*?(?:```|$)|~~~.*?(?:~~~|$))|`[^`\n]+`"
# No search runs past a second opening mark, or unclosed ones would take quadratic time.
_MATHEMATICS = (
    r"\$\$[^$]*\$\$|\\\[(?:[^\\]|\\[^\[\]])*\\\]|\\\((?:[^\\\n]|\\[^()])*\\\)"
    r"|\$[^ \n$0-9][^$\n]*\$|\\[A-Za-z]+"
)
_ADDRESS_OR_TAG = r"(?:https?://|www\.)[!-~]+|</?[A-Za-z][^<>\n]*>"
_CONTROL = r"[\p{Cc}\p{Noncharacter_Code_Point}--\n]+"  # CLD2 raises an error on these
# Losing a line of prose costs the detector little, so this is bolder than `is_code_block`.
_UNFENCED = (
    r"(?m)^ *(?:[ -~]*[;{}]|[A-Za-z_][A-Za-z0-9_.\[\]]*(?: ?[-+:]?=|\()[ -~]*|//[ -~]*"
    r"|(?:import|def|class|return|#include) [!-~]+(?: [!-~]+){0,2}|from [!-~]+ import [ -~]+"
    r"|(?:if|for|while|elif|def) [ -~]*[(\[=_][ -~]*:) *$"
)
_NAME_OR_BINARY = r"[A-Za-z0-9]+(?:_[A-Za-z0-9_]+|[0-9][A-Za-z+/]+[0-9][A-Za-z0-9+/=]*)"
# A text with none of these signs holds none of the above.
_SIGNS = (
    r"[`$\\<_=\p{Cc}\p{Noncharacter_Code_Point}--\n]|~~~|://|www\.|[0-9][A-Za-z+/]+[0-9]"
    r"|(?m:[;{}] *$|^ *(?://|(?:import|def|class|return|#include|from) |[A-Za-z0-9.\[\]]+\("
    r"|(?:if|for|while|elif) .*: *$))"
)
_SNIPPET = 200  # bytes


def detect(texts: pl.Series) -> pl.Series:
    """The primary language of each text: an ISO 639-1 code, or "unknown"."""
    if texts.is_empty():
        return texts.cast(pl.String)
    return _identify(prose_only(texts), _MAINLY)["language"].alias(texts.name)


def languages(texts: pl.Series) -> pl.DataFrame:
    """Each text's `language`, whether it is `multilingual`, and its `weight`: bytes of prose."""
    prose = prose_only(texts)
    found = _identify(prose, _ALONE)
    suspects = found["mixed"].arg_true()
    if len(suspects):
        primary = found["language"].gather(suspects)
        suspects = suspects.gather(_in_two_languages(prose.gather(suspects), primary))
    return found.select(
        "language",
        multilingual=pl.row_index().is_in(suspects.implode()),
        weight=prose.str.len_bytes().cast(pl.Int64) * (found["language"] != UNKNOWN),
    )


def prose_only(texts: pl.Series) -> pl.Series:
    """Each text without its code, mathematics and addresses."""
    texts = texts.fill_null("")
    marked = texts.str.contains(_SIGNS).arg_true()
    return texts.scatter(marked, _stripped(texts.gather(marked))) if len(marked) else texts


def _stripped(texts: pl.Series) -> pl.Series:
    prose = _without(texts, _FENCED)
    # A short snippet keeps its words even if they all stand between backticks.
    emptied = (prose.str.strip_chars().str.len_bytes() < 3) & (texts.str.len_bytes() <= _SNIPPET)
    if emptied.any():
        prose.scatter(emptied.arg_true(), _without(texts.filter(emptied), r"```[a-z]*\r?\n|`"))
    # Apart, each pattern keeps a small automaton, and most can skip ahead to a rare character.
    for pattern in (_MATHEMATICS, _ADDRESS_OR_TAG, _CONTROL, _UNFENCED, _NAME_OR_BINARY):
        prose = _without(prose, pattern)
    return prose


def _without(texts: pl.Series, pattern: str) -> pl.Series:
    return texts.str.replace_all(pattern, " ")


def _identify(prose: pl.Series, most_doubt: float, guess: bool = True) -> pl.DataFrame:
    """`language`, and `mixed`: whether there is any sign of a second one."""
    plain = plain_languages(prose, most_doubt=most_doubt)
    ask = detectors.asking()
    answers = [ask(text, guess) if text else ("un", False) for text in plain["ask"].to_list()]
    codes = normalise(pl.Series([code for code, _ in answers], dtype=pl.String))
    seconds = pl.Series([second for _, second in answers], dtype=pl.Boolean)
    return plain.select(pl.col("language").fill_null(codes), pl.col("mixed") | seconds)


def _in_two_languages(prose: pl.Series, primary: pl.Series) -> pl.Series:
    """The positions of the texts whose chunks, weighted by size, vote for two languages or more."""
    chunks = cut_chunks(prose)
    language, words, share = pl.col("language"), pl.col("words"), pl.col("share")
    # Japanese has short stretches without kana.
    own = primary.gather(chunks["text"])
    doubtful = ((language == "zh") & (own == "ja") & (words < 10)) | (language == UNKNOWN)
    votes = (
        chunks.with_columns(_identify(chunks["chunk"], _ALONE, guess=False)["language"])
        .with_columns(share=words / words.sum().over("text"))
        .filter(~doubtful)
        .group_by("text", "language")
        .agg(share.sum(), pl.len())
        .filter(share >= pl.when(pl.col("len") > 1).then(MIN_SHARE).otherwise(MIN_SHARE_ALONE))
    )
    return votes.filter(pl.col("text").is_duplicated())["text"].unique()
