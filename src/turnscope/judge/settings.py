"""What the user decides about a judge."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from turnscope.errors import InputError
from turnscope.options import Options, each_of, option

PROMPTS = ("zero-shot", "one-shot", "codebook")
BUDGET = "Judge's budget"
CONTEXT_TURNS = 8
# Fields of a request that turnscope sets itself, and what to use in their place.
_OWN_FIELDS = {
    "model": "--model",
    "max_tokens": "--max-tokens",
    "max_completion_tokens": "--max-tokens",
    **dict.fromkeys(("messages", "stream", "n")),
}


class _Fields(Mapping[str, Any]):
    """A mapping that can be hashed, as a Judge can, and whose values are never printed."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values))

    def __repr__(self) -> str:
        return "{" + ", ".join(f"{name!r}: ..." for name in self._values) + "}"


def _headers(given: Any) -> _Fields:
    """From a mapping, or from lines of NAME: VALUE. No message repeats one: it may be a secret."""
    lines = [f"{k}:{v}" for k, v in given.items()] if isinstance(given, Mapping) else each_of(given)
    pairs = [re.fullmatch(r"\s*([\w-]+)\s*[:=]\s*(\S.*?)\s*", str(x), re.ASCII) for x in lines]
    if not all(pairs):
        raise InputError("--header takes a name and a value, such as 'api-key: $AZURE_KEY'.")
    return _Fields({pair[1].lower(): pair[2] for pair in pairs if pair})


def _body(given: Any) -> _Fields:
    try:
        text = given if isinstance(given, str) else json.dumps(dict(given), allow_nan=False)
        fields = json.loads(text)
    except (TypeError, ValueError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError("""--extra-body takes a JSON object, such as '{"seed": 1}'.""")
    for name in sorted(fields.keys() & _OWN_FIELDS.keys()):
        remedy = f"Use {_OWN_FIELDS[name]}." if _OWN_FIELDS[name] else "Leave it out."
        raise InputError(f"--extra-body may not set {name}. {remedy}")
    return _Fields(fields)


@dataclass(frozen=True)
class Judge(Options):
    """A model behind an OpenAI-compatible endpoint, and the terms on which it is asked.

    The key is read from the environment variable `api_key_env`. Prices are per million tokens,
    in any currency, and `max_cost` is in the same one. Retries count towards `max_calls`.
    """

    heading = "Judge"
    OF_HARMS = ("prompt", "detail")

    model: str
    base_url: str
    prompt: str = option("codebook", "How harm is asked about.", choices=PROMPTS, flags=())
    detail: bool = option(False, "Also severity, role, a quotation and the user's reaction.")
    reasons: bool = option(False, "Also a one-line reason, which `explain` shows.")
    redact: bool = option(False, "First mask e-mail addresses, phone numbers and the like.")
    allow_remote: bool = option(False, "Agree to send text to another machine.")
    api_key_env: str = option("OPENAI_API_KEY", "The key's variable.", "NAME")
    headers: Mapping[str, str] = option(
        (),
        "A further header. A value of $NAME is read from the environment.",
        "'NAME: VALUE'",
        several="repeated",
        parse=_headers,
        flags=("--header",),
        recorded=False,
    )
    reasoning_effort: str | None = option(
        None, "How long a reasoning model thinks, such as none or low.", "LEVEL"
    )
    extra_body: Mapping[str, Any] = option(
        (), "Further fields of each request.", "JSON", parse=_body, recorded=False
    )
    temperature: float = option(0.0, "Of the sampling.", "T", least=0)
    max_tokens: int = option(1024, "The longest answer, thinking included.", "N", least=1)
    concurrency: int = option(8, "Calls at once.", "N", least=1)
    timeout: float = option(60.0, "For one call.", "SECONDS", above=0)
    retries: int = option(4, "Further tries for one reply.", "N", least=0)
    max_calls: int | None = option(
        None, "Stop after N calls, retries included.", "N", least=0, heading=BUDGET
    )
    max_cost: float | None = option(
        None, "Stop before spending more.", "AMOUNT", least=0, heading=BUDGET
    )
    ask_again: bool = option(
        False,
        "Pay again for refusals, and for answers stored under an earlier wording.",
        heading=BUDGET,
    )
    price_in: float | None = option(
        None, "Per million tokens sent.", "PRICE", least=0, heading=BUDGET
    )
    price_out: float | None = option(
        None, "Per million tokens received.", "PRICE", least=0, heading=BUDGET
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.model or not self.base_url:
            raise InputError(
                "A judge needs --model NAME and --base-url URL, such as http://127.0.0.1:8000/v1."
            )
        if self.api_key_env not in os.environ and not re.fullmatch(
            r"[A-Z_][A-Z0-9_]*", self.api_key_env
        ):
            # It may well be the key itself, which must reach neither the screen nor a manifest.
            raise InputError(
                "--api-key-env takes the name of an environment variable, not the key."
            )
        if (self.price_in is None) != (self.price_out is None):
            raise InputError("Give both --price-in and --price-out, per million tokens.")
        if self.max_cost is not None and self.price_in is None:
            raise InputError("--max-cost needs --price-in and --price-out, per million tokens.")

    @property
    def further_fields(self) -> dict[str, Any]:
        """What the user adds to each request."""
        effort = {"reasoning_effort": self.reasoning_effort} if self.reasoning_effort else {}
        return {**self.extra_body, **effort}

    def cost(self, tokens_in: int, tokens_out: int) -> float | None:
        if self.price_in is None or self.price_out is None:
            return None
        return (tokens_in * self.price_in + tokens_out * self.price_out) / 1e6
