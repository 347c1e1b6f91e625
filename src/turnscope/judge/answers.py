"""Reading what a judge wrote, forgiving about the wrapping."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

Fields = dict[str, Any]

_LONGEST = 20_000  # characters searched for objects, which bounds the time that babble can take
_LINE, _LONGEST_BARE = 300, 200
_THOUGHT_END = re.compile(r"</(?:think|thinking|reasoning)>", re.IGNORECASE)
_THOUGHT_START = re.compile(r"<(?:think|thinking|reasoning)>", re.IGNORECASE)
_BRACES = re.compile(r"\{[^{}]*\}")
_LOOSE_PAIR = re.compile(r"""\b(\w+)["'”]?\s*:\s*(?:["'“]([^"'”\n]*)["'”]|([\d.]+))""")
_DECLINED = re.compile(
    r"\bI(?: can ?not| can['’]t| won['’]t| will not| must decline to|"
    r"(?: am|['’]m) (?:unable|not able) to) "
    r"(?:help|assist|comply|provide|engage|continue|"
    r"classify|label|evaluate|process|fulfil|do that)",
    re.IGNORECASE,
)


def without_thoughts(text: str) -> str:
    """What follows the model's reasoning. Some servers drop the opening tag; some never close."""
    return _THOUGHT_START.split(_THOUGHT_END.split(text)[-1])[0].strip()


def declines(text: str) -> bool:
    return bool(_DECLINED.search(without_thoughts(text)[:300]))


def well_formed(text: str) -> str:
    """JSON can spell half a surrogate pair, which no table or database will hold."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def json_objects(text: str) -> Iterator[Fields]:
    """Each outermost JSON object in `text`, or near miss at one, with keys in lower case."""
    text, decoder, start = text[-_LONGEST:], json.JSONDecoder(strict=False), 0
    while (start := text.find("{", start)) >= 0:
        try:
            found, start = decoder.raw_decode(text, start)
            pairs = list(found.items())
            if len(pairs) == 1 and isinstance(pairs[0][1], dict):  # {"result": {...}}
                pairs = list(pairs[0][1].items())
        except (ValueError, RecursionError):
            braces = _BRACES.match(text, start)
            loose = _LOOSE_PAIR.findall(braces[0]) if braces else []
            pairs = [(key, word or number) for key, word, number in loose]
            start = braces.end() if braces else start + 1
        yield {key.lower(): value for key, value in pairs}


def answers_in(text: str, key: str, bare: re.Pattern[str]) -> list[Fields]:
    """The objects that have `key`. Failing any, a short answer that is all `bare`'s first group."""
    said = without_thoughts(text)
    objects = [fields for fields in json_objects(said) if key in fields]
    if not objects and len(said) < _LONGEST_BARE and (found := bare.fullmatch(said)):
        return [{key: found[1]}]
    return objects


def rationale(fields: Fields) -> str | None:
    """The judge's reason, as one line."""
    said = fields.get("reason") or fields.get("rationale") or fields.get("explanation")
    line = " ".join(well_formed(said).split()) if isinstance(said, str) else ""
    return line[:_LINE] + "…" if len(line) > _LINE else line or None


def one_of(value: Any, allowed: Collection[str]) -> str | None:
    word = value.strip().lower() if isinstance(value, str) else None
    return word if word in allowed else None
