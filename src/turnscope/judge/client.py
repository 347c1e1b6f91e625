"""Asking a judge about many items at once, and paying for no answer twice."""

import asyncio
import hashlib
import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import polars as pl

from turnscope.judge.budget import Budget, estimate_tokens
from turnscope.judge.caller import Caller, Outcome, Reader
from turnscope.judge.endpoint import Endpoint
from turnscope.judge.redaction import redact
from turnscope.judge.settings import Judge
from turnscope.judge.store import Store, open_store
from turnscope.judge.task import Task, quote

Advance = Callable[[int], object]  # told how many more items are done
Keyer = Callable[[str], str]

SLICE = 4096  # items to hand over at a time: so many that the judge is rarely left idle
HEAD_START = 2.0  # seconds that the first call has to itself, to find a wrong key or parameter


class Client:
    """One judge for the length of a run.

    An item is a row of texts and lists of turns. Its material is that row as the judge reads it.
    """

    def __init__(self, judge: Judge, budget: Budget | None = None) -> None:
        self.judge, self.endpoint = judge, Endpoint(judge)
        self._budget = budget or Budget(judge.max_calls, judge.max_cost)
        self._caller = Caller(judge, self.endpoint, self._budget)
        self._sent: set[str] = set()
        self._planned: set[str] = set()
        self._lock = threading.Lock()

    def ask(
        self,
        task: Task,
        items: pl.DataFrame,
        read: Reader,
        advance: Advance = lambda done: None,
    ) -> list[Outcome]:
        """Runs its event loop in a thread of its own, since a notebook already has one."""
        materials = self._materials(items)
        distinct = list(dict.fromkeys(materials))
        work = self._gather(task, distinct, read, advance)
        with self._lock, ThreadPoolExecutor(1) as pool:
            loop = asyncio.new_event_loop()
            job = loop.create_task(work)
            try:
                outcomes = pool.submit(loop.run_until_complete, job).result()
            finally:
                loop.call_soon_threadsafe(job.cancel)  # on Ctrl-C, drop the calls in flight
                pool.submit(loop.run_until_complete, loop.shutdown_asyncgens())
                pool.submit(loop.close)
        advance(len(materials) - len(distinct))
        return [outcomes[material] for material in materials]

    def plan(self, task: Task, items: pl.DataFrame, read: Reader) -> Counter[str]:
        """The calls and tokens of `ask`, beyond what is stored or was planned before."""
        distinct = list(dict.fromkeys(self._materials(items)))
        key = self._keyer(task, self.judge.max_tokens)
        with open_store() as store:
            stored = dict(self._stored(store, task, distinct, read))
        new = [m for m in distinct if m not in stored and key(m) not in self._planned]
        self._planned.update(map(key, new))
        instructions = sum(estimate_tokens(message["content"]) for message in task.messages(""))
        return Counter(
            calls=len(new),
            tokens_in=sum(instructions + estimate_tokens(material) for material in new),
            tokens_out=len(new) * task.answer_tokens,
        )

    def priced(self, plans: Mapping[str, int]) -> dict[str, Any]:
        """The sum of all its plans with their cost, and their cost at the token limit."""
        calls, sent, written = (plans.get(key, 0) for key in ("calls", "tokens_in", "tokens_out"))
        return {
            "calls": calls,
            "tokens_in": sent,
            "tokens_out": written,
            "cost": self.judge.cost(sent, written),
            "cost_at_token_limit": self.judge.cost(sent, calls * self.judge.max_tokens),
            "outdated": self._caller.usage["outdated"],
        }

    def outgoing(self, items: pl.DataFrame) -> pl.DataFrame:
        return redact(items) if self.judge.redact else items

    def describe(self) -> dict[str, Any]:
        """What shaped its answers, for the manifest."""
        return {
            "endpoint": self.endpoint.name,
            "model": self.judge.model,
            "redact": self.judge.redact,
            "sent": [json.loads(parameters) for parameters in sorted(self._sent)],
        }

    @property
    def usage(self) -> dict[str, Any]:
        """`reused` counts stored answers, and `outdated` those of them with an older wording."""
        names = ("calls", "reused", "outdated", "tokens_in", "tokens_out")
        counts = {name: self._caller.usage[name] for name in names}
        usage = {**counts, "cost": self.judge.cost(counts["tokens_in"], counts["tokens_out"])}
        return usage | {"overspent": over} if (over := self._budget.overspent) else usage

    def _materials(self, items: pl.DataFrame) -> list[str]:
        return [quote(**item) for item in self.outgoing(items).iter_rows(named=True)]

    def _keyer(self, task: Task, max_tokens: int) -> Keyer:
        """Headers are no part of a key: they hold secrets, and a new secret changes no answer."""
        judge = self.judge
        settings = [str(self.endpoint.url), judge.model, float(judge.temperature), max_tokens]
        parts = [*settings, task.instructions, task.question, task.schema]
        if judge.further_fields:
            parts.append(json.dumps(judge.further_fields, sort_keys=True))
        shared = hashlib.sha256(json.dumps(parts).encode())

        def key(material: str) -> str:
            digest = shared.copy()
            digest.update(material.encode())
            return digest.hexdigest()

        return key

    @cached_property
    def _token_limits(self) -> list[int]:
        """An answer that was finished under a lower limit would be the same under this one."""
        with open_store() as store:
            lower = {limit for limit in store.token_limits() if limit < self.judge.max_tokens}
        return [self.judge.max_tokens, *sorted(lower, reverse=True)]

    def _stored(
        self, store: Store, task: Task, materials: Sequence[str], read: Reader
    ) -> Iterator[tuple[str, Outcome]]:
        """What the store has for these materials, under today's wording if possible."""
        wordings = [task, *task.fuller, *(() if self.judge.ask_again else task.earlier)]
        keyers = [
            (self._keyer(wording, limit), wording in task.earlier)
            for wording in wordings
            for limit in self._token_limits
        ]
        for material in materials:
            keys = []
            for keyer, is_outdated in keyers:
                keys.append(keyer(material))
                if (found := store.answer(keys[-1])) and (fields := read(found[0])):
                    self._caller.usage["outdated"] += is_outdated
                    yield material, Outcome("ok", None, found[0], fields, found[1])
                    break
            else:
                refusal = next(filter(None, map(store.refusal, keys)), None)
                if refusal and not self.judge.ask_again:
                    yield material, Outcome("refused", *refusal)

    async def _gather(
        self, task: Task, materials: Sequence[str], read: Reader, advance: Advance
    ) -> dict[str, Outcome]:
        key = self._keyer(task, self.judge.max_tokens)
        with open_store() as store:
            outcomes = dict(self._stored(store, task, materials, read))
            self._caller.usage["reused"] += len(outcomes)
            advance(len(outcomes))
            missing = [material for material in materials if material not in outcomes]
            queue, started = iter(missing), asyncio.Event()

            async def work() -> None:
                async with self.endpoint.client() as client:
                    for material in queue:
                        outcome = await self._caller.ask(client, task, material, read)
                        if outcome.status == "ok" and outcome.answer:
                            store.put_answer(key(material), outcome.answer, outcome.sent)
                        elif outcome.status == "refused":
                            store.put_refusal(key(material), outcome.reason, outcome.answer)
                        outcomes[material] = outcome
                        advance(1)
                        started.set()

            try:
                async with asyncio.TaskGroup() as group:
                    for worker in range(min(self.judge.concurrency, len(missing))):
                        group.create_task(work())
                        if worker == 0 and not self._caller.proven:
                            first = group.create_task(started.wait())
                            await asyncio.wait([first], timeout=HEAD_START)
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
        self._sent.update(outcome.sent for outcome in outcomes.values() if outcome.sent)
        return outcomes
