"""What a judge's run cost and what it left undone, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from turnscope.judge.losses import REFUSALS
from turnscope.report.wording import count, listing

REMEDIES = {
    "no_label": "answered with something else (--keep-text stores it)",
    "token_limit": "used up the token limit before answering (raise --max-tokens, or lower "
    "--reasoning-effort)",
    "too_long": "too long for the model (lower --context)",
    "prompt_cut": "cut short by the server before the model read them (enlarge its context window, "
    "as OLLAMA_CONTEXT_LENGTH does, or lower --context)",
    "timeout": "timed out (raise --timeout or lower --concurrency)",
    "rate_limited": "rate limited (lower --concurrency)",
    "rejected": "rejected by the server (--keep-text stores its words)",
    "server_error": "met a server error",
    "connection": "lost the connection",
    "provider_refused": "refused by the provider",
    "model_declined": "declined by the model",
    "budget": "not sent (--max-calls or --max-cost was reached)",
    "outage": "not sent (the server kept failing)",
    "stopped": "not sent (the run stopped early, since its calls gave nothing)",
}


def causes(lost: Mapping[str, int]) -> str:
    """Such as "3 timed out (raise --timeout) and 1 refused by the provider." """
    ranked = sorted(lost.items(), key=lambda item: (-item[1], item[0]))
    parts = [f"{n:,} {REMEDIES.get(reason, reason.replace('_', ' '))}" for reason, n in ranked]
    text = f"{listing(parts, len(parts))}."
    if lost.keys() & REFUSALS:
        text += " A refusal is stored, and is sent again only with --ask-again."
    return text


def usage_warnings(usage: Mapping[str, Any]) -> Iterator[str]:
    if outdated := usage.get("outdated"):
        yield _outdated(outdated)
    if overspent := usage.get("overspent"):
        yield (
            f"The run passed --max-cost by {overspent:,.4f}: calls under way cost more than any "
            "before them, as when --max-tokens does not bind thinking. Lower --concurrency or "
            "--reasoning-effort."
        )


def _outdated(answers: int) -> str:
    return (
        f"{count(answers, 'stored answer')} came from an earlier wording of the prompt (an older "
        "codebook, or without --reasons), and cost nothing to use. To pay for new ones, add "
        "--ask-again."
    )


def plan_in_words(plan: Mapping[str, Any], items: str) -> list[str]:
    """`items` is what was counted, such as "20 replies"."""
    cost = "Add --price-in and --price-out for the cost."
    if plan["cost"] is not None:
        cost = (
            f"Cost: about {plan['cost']:,.4f}, or {plan['cost_at_token_limit']:,.4f} if every "
            "answer ran to --max-tokens, as a model that thinks first may."
        )
    sentence = (
        f"Dry run: nothing was sent. {count(plan['calls'], 'call')} for {items}, with about "
        f"{plan['tokens_in']:,} tokens in and {plan['tokens_out']:,} out, before retries. {cost}"
    )
    return [sentence, _outdated(plan["outdated"])] if plan["outdated"] else [sentence]
